package org.apache.spark.sql.ochre.dml

import scala.util.Using

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.{Inner, LeftOuter, QueryPlan}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, MergeIntoTable, Project}
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.Plans
import org.apache.spark.sql.ochre.catalog.OchreTable
import org.apache.spark.sql.ochre.commands.OchreCommand
import org.apache.spark.sql.ochre.core.{Packed, Settings, Transaction}
import org.apache.spark.sql.ochre.read.QueryScope
import org.apache.spark.sql.ochre.write._

/** A statement that Spark's analyzer is to leave alone until its command runs. */
final case class HeldMerge(statement: MergeIntoTable)

final case class MergeCommand(target: DmlTarget, merge: HeldMerge) extends OchreCommand {
  override val output: Seq[Attribute] = OchreCommand.columns(
    "num_affected_rows long, num_updated_rows long, num_deleted_rows long, num_inserted_rows long")

  override def innerChildren: Seq[QueryPlan[_]] = Seq(merge.statement.sourceTable)

  override protected def summary: String =
    s"${target.table.name} ON ${merge.statement.mergeCondition}"

  override protected def execute(spark: SparkSession): Seq[Row] = Using.Manager { use =>
    val query = Plans.analyze(spark, merge.statement.sourceTable)
    val evolves = merge.statement.withSchemaEvolution ||
      Settings.deltaFlag(spark.sessionState.conf, "schema.autoMerge.enabled", default = false)
    val clauses = new MergeClauses(spark, merge.statement, target, query, evolves)
    // A second run reuses the source, which is wrong if that was read from the table that changed.
    val mayRerun = !OchreTable.isReadBy(query, target.table.store)
    var source = Option.empty[MaterializedSource]
    val counts = Statements.run(spark, target, clauses.forHistory, mayRerun) {
      (transaction, watch) =>
        if (evolves) {
          clauses.takenFromSource.foreach(s =>
            transaction.stage(
              "evolveSchema",
              "assigned" -> TableWrite.schemaJson(s),
              "dependencies" -> Dependencies.of(transaction)))
        }
        source = source.orElse(Some(use(new MaterializedSource(transaction, query))))
        new MergeRun(transaction, target, clauses, source.get, evolves).run(watch)
    }
    if (counts.isEmpty) Jobs.drainBatches(query)
    counts.toSeq.map { counts =>
      import counts.{deleted, inserted, updated}
      Row(updated + deleted + inserted, updated, deleted, inserted)
    }
  }.get
}

/** One pass over the target's matching rows, then the inserts from the source rows that had none. */
private final class MergeRun(
    transaction: Transaction,
    target: DmlTarget,
    clauses: MergeClauses,
    source: MaterializedSource,
    evolves: Boolean) {
  private val table = Target.of(transaction)
  private val builder = new RowBuilder(transaction.spark, table)
  private val assignments =
    new Assignments(transaction.spark, table, builder, evolves, acceptsOtherNames = target.isView)
  private val changing = clauses.matched ++ clauses.bySource

  def run(watch: Stopwatch): Outcome = {
    val sourceMillis = watch.lap()
    // Rows that no key matches matter only to NOT MATCHED BY SOURCE.
    val bound =
      if (clauses.bySource.isEmpty) KeyPruning.bind(transaction, target, source, clauses.on)
      else target.bind(transaction)
    val changes = new RowChanges(transaction, table, bound)
    val insertValues = clauses.notMatched.zipWithIndex.map { case (clause, at) =>
      at -> assignments.inserted(
        clauses.assigned(clause, table.definition),
        (at, clauses.notMatched.length))
    }
    val marks = findMatches(changes, bound)
    val scanMillis = watch.lap()
    val hasInserts = insertValues.nonEmpty && marks.matchedSources.getLongCardinality < source.rows
    val (updated, deleted) = (marks.count(Fate.Updated), marks.count(Fate.Deleted))
    val inserted =
      if (hasInserts) insert(insertValues, marks, recordsChanges = updated + deleted > 0) else Nil
    changes.takeOut(marks)
    val counts = Counts(
      source = source.rows,
      inserted = inserted.map(_._2).sum,
      updated = updated,
      deleted = deleted,
      unmatchedUpdated = marks.unmatchedCounts(Fate.Updated),
      unmatchedDeleted = marks.unmatchedCounts(Fate.Deleted),
      sourceMillis = sourceMillis,
      scanMillis = scanMillis,
      rewriteMillis = watch.lap())
    Outcome(counts, marks.written ++ inserted.flatMap(_._1), builder.generated)
  }

  /** The position of the first clause whose condition holds, counted from `first`; or -1. */
  private def firstThatApplies(of: Seq[Clause], first: Int): Expression = {
    val branches = of.zipWithIndex.map { case (clause, at) =>
      clause.condition.getOrElse(Literal.TrueLiteral) -> Literal(first + at)
    }
    if (branches.isEmpty) Literal(-1) else CaseWhen(branches, Literal(-1))
  }

  private def findMatches(changes: RowChanges, bound: BoundTarget): RowMarks = {
    val joined =
      source.joinedTo(bound.plan, if (clauses.bySource.isEmpty) Inner else LeftOuter, clauses.on)
    val number = joined.output.last
    val chosen = If(
      IsNull(number),
      firstThatApplies(clauses.bySource, clauses.matched.length),
      firstThatApplies(clauses.matched, 0))
    val withAction = Project(joined.output :+ Alias(chosen, "__ochre_action")(), joined)
    val action = withAction.output.last
    val rows = Filter(Or(IsNotNull(number), GreaterThanOrEqual(action, Literal(0))), withAction)
    val fates = changing.zipWithIndex.map { case (clause, at) =>
      EqualTo(action, Literal(at)) -> Literal(
        if (clause.action == "delete") Fate.Deleted else Fate.Updated)
    }
    val updates = changing.zipWithIndex.collect {
      case (clause, at) if clause.action == "update" =>
        at -> assignments.updated(
          clauses.assigned(clause, table.definition),
          bound,
          keepsMissingFields = clause.isStar)
    }
    val newValues = Option.when(updates.nonEmpty)(builder -> Assignments.choose(action, updates))
    val fate = if (fates.isEmpty) Literal(Fate.Kept) else CaseWhen(fates, Literal(Fate.Kept))
    // Deleting a row twice is as clear as deleting it once.
    val onlyDeletes =
      clauses.matched.map(clause => (clause.action, clause.condition)) == Seq(("delete", None))
    changes.find(
      changes.plan(rows, fate, number, newValues),
      refusesRepeats = clauses.matched.nonEmpty && !onlyDeletes)
  }

  /** Each task's files, and how many rows it wrote. */
  private def insert(
      values: Seq[(Int, Seq[ColumnValue])],
      marks: RowMarks,
      recordsChanges: Boolean): Seq[(Option[Packed], Long)] = {
    val unmatched = source.without(marks.matchedSources)
    val withAction = Project(
      unmatched.output :+ Alias(firstThatApplies(clauses.notMatched, 0), "__ochre_action")(),
      unmatched)
    val action = withAction.output.last
    val rows = builder.build(
      Filter(GreaterThanOrEqual(action, Literal(0)), withAction),
      Assignments.choose(action, values))
    val (forTasks, hasFeed) =
      (table.forTasks(transaction), table.definition.hasChangeFeed && recordsChanges)
    Jobs.run(QueryScope.plan(transaction, rows)) { partition =>
      Using.resource(new FileSink(forTasks, "inserted", hasFeed)) { sink =>
        partition.foreach(sink.write)
        (sink.finish(), sink.rows)
      }
    }
  }
}
