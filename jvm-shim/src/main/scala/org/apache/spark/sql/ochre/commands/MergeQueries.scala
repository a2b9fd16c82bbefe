package org.apache.spark.sql.ochre.commands

import scala.collection.compat._

import dev.ochre.wire

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.{Inner, LeftOuter}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.ochre.bridge.{FastPath, Wire}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.write.{
  Assignments,
  BoundTarget,
  ColumnValue,
  DmlTarget,
  Gathering,
  Jobs,
  JoiningStatement,
  RowBuilder,
  RowChanges,
  Target
}

/** One pass over the target's matching rows, then the inserts from the source rows that had none. */
private final class MergeQueries(
    spark: SparkSession,
    target: DmlTarget,
    clauses: MergeClauses,
    override protected val sourceQuery: LogicalPlan,
    evolves: Boolean)
    extends JoiningStatement(spark, target.table.store, "MERGE") {
  private val changing = clauses.matched ++ clauses.bySource

  override protected def join: (DmlTarget, Expression) = (target, clauses.on)

  override def nameAssignedColumns(request: wire.Empty): wire.Texts =
    wire.Texts(changing.flatMap(clauses.assigned(_, attempt.base.get.definition)).map(_.path.head))

  override protected def search: Option[LogicalPlan] = Some(concerned(boundTarget)._1)

  /** The target's rows that match or that a clause applies to, with the number of the source's row and the clause's position. */
  private def concerned(bound: BoundTarget): (LogicalPlan, Attribute, Attribute) = {
    val joined =
      source.get.joinedTo(
        bound.plan,
        if (clauses.bySource.isEmpty) Inner else LeftOuter,
        clauses.on)
    val number = joined.output.last
    val chosen = If(
      IsNull(number),
      firstThatApplies(clauses.bySource, clauses.matched.length),
      firstThatApplies(clauses.matched, 0))
    val withAction = Project(joined.output :+ Alias(chosen, "__ochre_action")(), joined)
    val action = withAction.output.last
    (
      Filter(Or(IsNotNull(number), GreaterThanOrEqual(action, Literal(0))), withAction),
      number,
      action)
  }

  override protected def findRows(step: wire.FindStep): wire.Found = {
    val bound = boundTarget
    val changes = new RowChanges(attempt, step, bound)
    val (table, builder) = (changes.target.definition, new RowBuilder(spark, changes.target))
    val assignments = assignmentsFor(changes.target, builder)
    // Worked out now too, so that a wrong clause fails the statement even if no row needs it.
    inserted(changes.target, assignments)
    val (rows, number, action) = concerned(bound)
    val fates = changing.zipWithIndex.map { case (clause, at) =>
      EqualTo(action, Literal(at)) -> Literal(
        if (clause.action.isDelete) wire.Fate.Deleted.value else wire.Fate.Updated.value)
    }
    val updates = changing.zipWithIndex.collect {
      case (clause, at) if clause.action.isUpdate =>
        at -> assignments.updated(
          clauses.assigned(clause, table),
          bound,
          keepsMissingFields = clause.isStar)
    }
    val newValues = Option.when(updates.nonEmpty)(builder -> Assignments.choose(action, updates))
    val fate =
      if (fates.isEmpty) Literal(wire.Fate.Kept.value)
      else CaseWhen(fates, Literal(wire.Fate.Kept.value))
    changes.find(rows, fate, number, newValues)
  }

  override protected def insertRows(step: wire.InsertStep): wire.Inserted = {
    val table = new Target(step.rows)
    val builder = new RowBuilder(spark, table)
    val unmatched =
      FastPath.DriverPositions.attempt(spark.sessionState.conf)(step.matchedSources) match {
        case Some(matched) => source.get.without(Wire.bitmap(matched))
        case None => source.get.unmatchedBy(boundTarget.plan, clauses.on)
      }
    val withAction = Project(
      unmatched.output :+ Alias(firstThatApplies(clauses.notMatched, 0), "__ochre_action")(),
      unmatched)
    val action = withAction.output.last
    val values = Assignments.choose(action, inserted(table, assignmentsFor(table, builder)))
    val rows = Filter(GreaterThanOrEqual(action, Literal(0)), withAction)
    val isOneTask = source.get.tasks == 1 && unmatched.children.isEmpty
    val gathered =
      if (table.gathersPartitions && !isOneTask)
        Gathering.intoFiles(rows, builder.partitionKeys(values))
      else rows
    Jobs.insert(attempt, table, builder.build(gathered, values), builder)
  }

  private def assignmentsFor(table: Target, builder: RowBuilder) =
    new Assignments(spark, table, builder, evolves, acceptsOtherNames = target.isView)

  /** The values of each INSERT clause, by its position. */
  private def inserted(table: Target, assignments: Assignments): Seq[(Int, Seq[ColumnValue])] =
    clauses.notMatched.zipWithIndex.map { case (clause, at) =>
      at -> assignments.inserted(
        clauses.assigned(clause, table.definition),
        (at, clauses.notMatched.length))
    }

  /** The position of the first clause whose condition holds, counted from `first`; or -1. */
  private def firstThatApplies(of: Seq[Clause], first: Int): Expression = {
    val branches = of.zipWithIndex.map { case (clause, at) =>
      clause.condition.getOrElse(Literal.TrueLiteral) -> Literal(first + at)
    }
    if (branches.isEmpty) Literal(-1) else CaseWhen(branches, Literal(-1))
  }

}
