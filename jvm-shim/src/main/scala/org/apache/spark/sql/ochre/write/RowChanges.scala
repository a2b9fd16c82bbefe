package org.apache.spark.sql.ochre.write

import scala.collection.compat._
import scala.util.Using

import dev.ochre.wire

import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.execution.QueryExecution
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation
import org.apache.spark.sql.ochre.bridge.{Core, FastPath}
import org.apache.spark.sql.ochre.read.{OchreScan, QueryScope}
import org.apache.spark.sql.ochre.table.{Attempt, FileFilter}
import org.apache.spark.sql.types.LongType

/** The query that finds the rows to change and gives their new versions, whole or as patches. The core then changes their files. */
final class RowChanges(attempt: Attempt, step: wire.FindStep, bound: BoundTarget) {
  val target: Target = new Target(step.updates)

  private val spark = attempt.spark

  /**
   * Finds `rows`, which are some of the target's.
   *
   * @param fate
   *   the number of a `wire.Fate` for each row of `rows`
   * @param source
   *   the number of the source row that matched it, if any
   * @param newValues
   *   for updated rows
   */
  def find(
      rows: LogicalPlan,
      fate: Expression,
      source: Expression = RowChanges.NoSource,
      newValues: Option[(RowBuilder, Seq[ColumnValue])] = None): wire.Found = {
    val writesFiles = target.patching.forall(_.takesWholeRows)
    val partitions =
      newValues.filter(_ => target.gathersPartitions && writesFiles).map { case (builder, values) =>
        val isUpdated = EqualTo(fate, Literal(wire.Fate.Updated.value))
        builder.partitionKeys(values).map(key => CaseWhen(Seq(isUpdated -> key)))
      }
    val plain = plan(rows, fate, source, newValues)
    run(gathered(rows, plain, partitions).fold(plain)(plan(_, fate, source, newValues)))
  }

  /**
   * Each task reports on each file whose rows it got, and writes a file for each partition. This keeps those counts from
   * being multiplied by the tasks. None if `plain` does that already.
   */
  private def gathered(
      rows: LogicalPlan,
      plain: QueryExecution,
      partitions: Option[Seq[Expression]]): Option[LogicalPlan] = {
    val tasks = Gathering.tasksOfSearch(plain.sparkPlan)
    // The files of a partition are numbered in a row, so these groups divide few partitions.
    val group = ShiftRight(bound.file, Literal(RowChanges.GroupBits))
    partitions match {
      case Some(keys) => Option.when(tasks.forall(_ > 1))(Gathering.intoFiles(rows, keys :+ group))
      case None =>
        val mayBeMany = tasks.isEmpty && Gathering.tasksAfterShuffle(plain) > RowChanges.FewTasks
        Option.when(mayBeMany)(Gathering.by(rows, Seq(bound.file)))
    }
  }

  /** Each row is its file, its position, its new values, its fate and its source row. */
  private def plan(
      rows: LogicalPlan,
      fate: Expression,
      source: Expression,
      newValues: Option[(RowBuilder, Seq[ColumnValue])]): QueryExecution = {
    val (place, facts) = (
      Seq(bound.file, bound.position),
      Seq(Alias(fate, "__ochre_fate")(), Alias(source, "__ochre_match")()))
    val query =
      newValues.fold(Project((place :+ Alias(Literal(0), "__ochre_row")()) ++ facts, rows)) {
        case (builder, values) =>
          val Seq(found, matched) = facts.map(_.toAttribute): @unchecked
          val isUpdated = EqualTo(found, Literal(wire.Fate.Updated.value))
          val oldPartition = target.patching
            .filter(_.takesWholeRows)
            .toSeq
            .flatMap(_ => target.definition.partitionColumns)
            .map(name => name -> bound.old(name))
          val carried = place ++ Seq(found, matched) ++ bound.rowId ++ oldPartition.map(_._2)
          val built = builder.build(
            Project(rows.output ++ facts, rows),
            values,
            carried = carried,
            isWritten = isUpdated,
            surelyRead = givenColumns(values).head)
          // A struct inside a row is laid out as a row is, so it goes to the core without another copy.
          val columns = givenColumns(values).map(at =>
            UnresolvedAttribute.quoted(target.definition.schema(at).name)) ++ givenRowId
          val newRow = CreateNamedStruct(columns.zipWithIndex.flatMap { case (column, at) =>
            Seq(Literal(s"_$at"), column)
          })
          val stays = oldPartition.map { case (name, old) =>
            EqualNullSafe(UnresolvedAttribute.quoted(name), old)
          }
          val settled = target.patching.fold[Expression](found)(_ =>
            If(stays.foldLeft[Expression](isUpdated)(And), Literal(wire.Fate.Patched.value), found))
          Project(
            place ++ Seq(Alias(newRow, "__ochre_row")(), Alias(settled, "__ochre_fate")(), matched),
            built)
      }
    QueryScope.plan(attempt, query)
  }

  /** The positions of the columns whose new values the core gets. */
  private def givenColumns(values: Seq[ColumnValue]): Seq[Int] = {
    val columns =
      target.patching.filterNot(_.takesWholeRows).fold[Seq[Int]](values.indices)(_.columns)
    require(
      values.indices.diff(columns).forall(!values(_).isEverGiven),
      "A patch lacks a column that is assigned.")
    columns
  }

  private def givenRowId: Option[Attribute] =
    bound.rowId.filter(_ => target.patching.forall(_.takesWholeRows))

  private def run(query: QueryExecution): wire.Found = {
    val (forTasks, empty) = (target.forTasks(attempt), step.marks)
    val width = target.definition.schema.length + bound.rowId.size
    val (updated, patched) = (wire.Fate.Updated.value, wire.Fate.Patched.value)
    val (marks, written) = Jobs
      .run(query) { rows =>
        Using.resources(
          new MarkSink(forTasks.place.store, empty),
          new PatchSink(forTasks, empty),
          new FileSink(forTasks)) { (marks, patches, files) =>
          rows.foreach { row =>
            val fate = row.getInt(3)
            marks.mark(
              row.getLong(0),
              row.getLong(1),
              fate,
              if (row.isNullAt(4)) -1 else row.getLong(4))
            if (fate == patched) patches.write(row)
            else if (fate == updated) files.write(row.getStruct(2, width))
          }
          (marks.finish().toSeq ++ patches.finish(), files.finish())
        }
      }
      .unzip
    wire.FoundRows(marks = marks.flatten, written = written.flatten)
  }

  /** Finds the rows of a query over the target, to delete them. Where those are whole files, it reads no data. */
  def delete(rows: LogicalPlan): wire.Found = {
    def deleting(rows: LogicalPlan) =
      plan(rows, Literal(wire.Fate.Deleted.value), RowChanges.NoSource, None)
    val query = deleting(rows)
    FastPath.WholeFiles.attempt(spark.sessionState.conf)(
      RowChanges.wholeFiles(query.optimizedPlan)) match {
      case Some(filter) => wire.WholeFiles(Core.reads.keepFilter(filter.encoded(_)))
      case None => run(gathered(rows, query, None).fold(query)(deleting))
    }
  }

  def deleteWhere(condition: Expression): wire.Found = delete(Filter(condition, bound.plan))
}

object RowChanges {
  private val NoSource = Literal(null, LongType)
  private val GroupBits = 10

  /** So many reports on each file cost less than another shuffle of the rows. */
  private val FewTasks = 16

  /** The filter, if a query gives all the rows of the files that it keeps. */
  def wholeFiles(optimized: LogicalPlan): Option[FileFilter] = optimized match {
    case Project(_, child) => wholeFiles(child)
    case relation: DataSourceV2ScanRelation =>
      Some(relation.scan).collect { case scan: OchreScan => scan.wholeFileFilter }.flatten
    case _ => None
  }
}
