package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.truncatedString
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{FastPath, Settings}
import org.apache.spark.sql.ochre.table.{Definition, FileFilter}

/** Optimized Catalyst filters on a table, divided by who applies them. */
final class ScanFilter(table: Definition, val filters: Seq[Expression], conf: SQLConf) {
  private val predicates = new CorePredicates(table.schema)

  /** Those on partitions keep or drop files whole, so no row needs checking against them. */
  val (onPartitions: Seq[Expression], onRows: Seq[Expression]) = filters.partition { filter =>
    filter.deterministic && !filter.exists(_.isInstanceOf[PlanExpression[_]]) &&
    !filter.exists(_.isInstanceOf[PythonUDF]) && filter.references.nonEmpty &&
    filter.references.forall { column =>
      predicates.ColumnPath.unapply(column).exists(p => table.partitionColumns.contains(p.head))
    }
  }

  def partitionRows: PartitionRows =
    new PartitionRows(table.partitionSchema, conf.sessionLocalTimeZone)

  def and(more: Seq[Expression]): ScanFilter = new ScanFilter(table, filters ++ more, conf)

  private def usesStatistics = ScanFilter.usesStatistics(conf)

  /** Counts whether statistics can serve a scan with these filters. */
  def countSkipping(): Unit = if (onRows.nonEmpty && usesStatistics) {
    FastPath.FileSkipping.isTaken(conf)(
      onRows.exists(predicates.translate(_) != CorePredicates.Unknown))
  }

  /** Why some filters rule out no file. */
  def detour: Option[String] = {
    def isRecorded(column: Attribute) =
      table.partitionColumns.contains(column.name) || table.told.columnsWithStatistics.contains(
        column.name)
    val idle = onRows.filter(it =>
      predicates.translate(it) == CorePredicates.Unknown || !it.references.exists(isRecorded))
    Option.when(onRows.nonEmpty && (idle.nonEmpty || !usesStatistics)) {
      FastPath.FileSkipping.whyNot(
        conf,
        if (usesStatistics) s"statistics cannot test ${truncatedString(idle, " or ", 25)}"
        else s"${Settings.DeltaPrefix}stats.skipping is false")
    }
  }

  def forCore: FileFilter = {
    val usable = (if (usesStatistics) filters else onPartitions).filter(_.deterministic)
    val parts = usable.map(predicates.translate)
    FileFilter(CorePredicates.all(parts.filter(_ != CorePredicates.Unknown)), partitionTest)
  }

  def partitionTest: Option[PartitionTest] =
    onPartitions.reduceOption(And).map(new PartitionTest(table, _, conf))
}

object ScanFilter {
  def usesStatistics(conf: SQLConf): Boolean =
    Settings.deltaFlag(conf, "stats.skipping", default = true) && FastPath.FileSkipping.isOn(conf)
}
