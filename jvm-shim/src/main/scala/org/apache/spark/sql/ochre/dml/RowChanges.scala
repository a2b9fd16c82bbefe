package org.apache.spark.sql.ochre.dml

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.execution.QueryExecution
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.core.{Core, FastPath, FileFilter, Packed, Transaction}
import org.apache.spark.sql.ochre.read.{OchreScan, QueryScope}
import org.apache.spark.sql.ochre.write._
import org.apache.spark.sql.types.LongType

/** How many rows a delete took, or -1 if the log does not say, and whether it went row by row. */
final case class Deletion(rows: Long, rewritesFiles: Boolean, scanMillis: Long = 0)

/**
 * The two passes of a change to rows. One query finds the rows and writes their new versions. The
 * core then takes the old ones out of their files.
 */
final class RowChanges(transaction: Transaction, target: Target, bound: BoundTarget) {
  private val spark = transaction.spark

  /**
   * The query of the first pass.
   *
   * @param fate
   *   one of `Fate` for each row of `rows`
   * @param source
   *   the number of the source row that matched it, if any
   * @param newValues
   *   for updated rows
   */
  def plan(
      rows: LogicalPlan,
      fate: Expression,
      source: Expression = Literal(null, LongType),
      newValues: Option[(RowBuilder, Seq[ColumnValue])] = None): QueryExecution = {
    val facts = Seq(
      Alias(fate, "__ochre_fate")(),
      bound.file,
      bound.position,
      Alias(source, "__ochre_match")())
    val query = newValues.fold(Project(facts, rows)) { case (builder, values) =>
      val carried = facts.map(_.toAttribute)
      val isUpdated = EqualTo(carried.head, Literal(Fate.Updated))
      val withFacts = Project(rows.output :+ facts.head :+ facts.last, rows)
      val built =
        builder.build(withFacts, values, carried = carried ++ bound.rowId, isWritten = isUpdated)
      // A struct inside a row is laid out as a row is, so it goes to the core without another copy.
      val columns = target.definition.schema.map(field => UnresolvedAttribute.quoted(field.name)) ++
        bound.rowId.toSeq.flatMap(id => Seq(id, Literal(null, LongType)))
      val newRow = CreateNamedStruct(columns.zipWithIndex.flatMap { case (column, at) =>
        Seq(Literal(s"_$at"), column)
      })
      Project(carried :+ Alias(newRow, "__ochre_row")(), built)
    }
    QueryScope.plan(transaction, query)
  }

  /** Runs the first pass. With `refusesRepeats`, a row that comes twice is an error. */
  def find(query: QueryExecution, refusesRepeats: Boolean = false): RowMarks = {
    val (forTasks, table) = (target.forTasks(transaction), target.definition)
    val (width, hasFeed) =
      (table.schema.length + table.rowTrackingColumns.length, table.hasChangeFeed)
    val found = Jobs.run(query) { rows =>
      val marks = new RowMarks(refusesRepeats)
      Using.resource(new FileSink(forTasks, "updated", hasFeed)) { sink =>
        rows.foreach { row =>
          val fate = row.getInt(0)
          if (row.isNullAt(3)) marks.unmatchedCounts(fate) += 1
          else marks.matchedSources.addLong(row.getLong(3))
          marks.mark(row.getLong(1), row.getLong(2), fate)
          if (fate == Fate.Updated) sink.write(row.getStruct(4, width))
        }
        marks.written = sink.finish().toSeq
      }
      marks
    }
    found.foldLeft(new RowMarks(refusesRepeats))(_ addAll _)
  }

  /** Runs the second pass, and stages what it did. */
  def takeOut(marks: RowMarks): Unit = {
    val context = spark.sparkContext
    val planned = transaction.stage(
      "planRowChanges",
      "marks" -> marks.forCore,
      "parallelism" -> context.defaultParallelism)
    val tasks = planned.tree.asScala.toSeq
    val packed = tasks.map(_.get("packed").asText())
    val isLight = tasks.forall(_.get("isLight").asBoolean())
    val forTasks = target.forTasks(transaction, readsRows = !isLight)
    val run = (task: String) =>
      Core.call("task", "changeRows", "target" -> forTasks, "task" -> Packed(task)).packed
    val results =
      if (isLight) packed.map(run)
      else
        Errors.unwrapping(
          Jobs.onEachPartition(Jobs.spread(context, packed))(task => run(task.next())))
    transaction.stage("stageRowChanges", "results" -> results)
  }

  /** Deletes the rows of a query over the target. Where those are whole files, it reads no data. */
  def delete(rows: LogicalPlan): Deletion = {
    val query = plan(rows, Literal(Fate.Deleted))
    FastPath.WholeFiles.attempt(spark.sessionState.conf)(wholeFiles(query.optimizedPlan)) match {
      case Some(filter) =>
        val count = transaction.stage("removeFiles", "filter" -> filter).optional
        Deletion(count.fold(-1L)(_.tree.asLong()), rewritesFiles = false)
      case None =>
        val watch = new Stopwatch
        val marks = find(query)
        val scanMillis = watch.lap()
        takeOut(marks)
        Deletion(
          marks.count(Fate.Deleted),
          rewritesFiles = marks.count(Fate.Deleted) > 0,
          scanMillis)
    }
  }

  def deleteWhere(condition: Expression): Deletion = delete(Filter(condition, bound.plan))

  private def wholeFiles(optimized: LogicalPlan): Option[FileFilter] = optimized match {
    case Project(_, child) => wholeFiles(child)
    case relation: DataSourceV2ScanRelation =>
      Some(relation.scan).collect { case scan: OchreScan => scan.wholeFileFilter }.flatten
    case _ => None
  }
}
