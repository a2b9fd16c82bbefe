package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.{FileSourceOptions, QueryPlanningTracker}
import org.apache.spark.sql.catalyst.expressions.{
  Attribute,
  AttributeReference,
  Cast,
  EqualNullSafe,
  Expression,
  Literal
}
import org.apache.spark.sql.connector.expressions.aggregate.Aggregation
import org.apache.spark.sql.connector.expressions.filter.Predicate
import org.apache.spark.sql.connector.read._
import org.apache.spark.sql.ochre.bridge.{Detours, Errors, FastPath, Settings}
import org.apache.spark.sql.ochre.compat.{CatalystScanBuilder, SparkSession}
import org.apache.spark.sql.ochre.table.{ReadOptions, Snapshot}
import org.apache.spark.sql.types.{StringType, StructType}

/** Collects what the optimizer pushes down. A stream's scan is built with nothing pushed. */
final class OchreScanBuilder(spark: SparkSession, table: OchreTable, options: Map[String, String])
    extends CatalystScanBuilder(spark)
    with SupportsPushDownLimit
    with SupportsPushDownAggregates {
  private val conf = spark.sessionState.conf
  private var wanted: StructType = table.schema
  private var filters = Seq.empty[Expression]
  private var limit = Option.empty[Long]
  private var answer = Option.empty[Scan]
  private val detours = new Detours

  private lazy val snapshot: Snapshot =
    if (table.isPinned) table.planned
    else {
      val current = QueryScope.snapshot(table.planned)
      if (!table.readsChanges) current.checkReadableAs(table.planned.definition)
      current
    }

  // The planned columns, which are all that the query knows of, have not changed since.
  private def filter = new ScanFilter(table.planned.definition, filters ++ pathFilters, conf)

  override def pushFilters(pushed: Seq[Expression]): Seq[Expression] = {
    filters = pushed
    filter.onRows
  }

  override def pushedFilters: Array[Predicate] = Array.empty

  override def pruneColumns(schema: StructType): Unit = wanted = schema

  /** Why a file that the filters keep may not give the rows that the log says it has. */
  private def doubtAboutRows: Option[String] = {
    val tolerance = new FileSourceOptions(options)
    Seq(
      table.changing.isDefined -> "the rows are to be changed",
      filter.onRows.nonEmpty -> "a filter is not on partitions alone",
      (tolerance.ignoreMissingFiles || tolerance.ignoreCorruptFiles) -> "missing or corrupt files are ignored")
      .collectFirst { case (true, doubt) => doubt }
  }

  override def pushLimit(rows: Int): Boolean = {
    if (Settings.deltaFlag(conf, "stats.limitPushdown.enabled", default = true)) {
      limit = FastPath.Limit.attempt(conf, detours, doubtAboutRows.mkString)(
        Option.when(doubtAboutRows.isEmpty)(rows))
    }
    limit.isDefined
  }

  override def pushAggregation(aggregation: Aggregation): Boolean = {
    if (Settings.deltaFlag(conf, "optimizeMetadataQuery.enabled", default = true)) {
      def reason = doubtAboutRows.getOrElse("the log does not have these aggregates exactly")
      answer = FastPath.LogAggregates.attempt(conf, detours, reason) {
        val applies = table.hasPlainAggregate && !table.readsChanges && doubtAboutRows.isEmpty
        if (applies) LogAggregates.answer(snapshot, filter, aggregation) else None
      }
    }
    answer.isDefined
  }

  override def build(): Scan = {
    if (table.schema.isEmpty) {
      val message =
        s"The Delta table ${table.name} has no columns yet. Write to it with mergeSchema."
      throw Errors.invalid(
        ErrorClass.DELTA_READ_TABLE_WITHOUT_COLUMNS,
        message,
        s"`delta`.`${table.store}`")
    }
    if (new ReadOptions(options).readsChanges && !table.readsChanges) throw Errors.notConfigured
    // The scan of the rows to change is pinned. The core records its read when it prunes for it.
    if (!table.isPinned) QueryScope.attemptOn(table.store).foreach(_.recordRead(filter.forCore))
    // Only a batch query is built inside the optimizer, and it must choose its version now.
    if (QueryPlanningTracker.get.isDefined) snapshot
    LateRules.install(spark)
    answer.getOrElse(
      new OchreScan(
        spark,
        table,
        () => snapshot,
        wanted,
        filter,
        ScanShape(limit),
        options,
        detours))
  }

  /** Loading `root/p=1` reads that partition of the table. */
  private lazy val pathFilters: Seq[Expression] = table.partitionOfPath.toSeq.map {
    case (name, text) =>
      val field =
        table.planned.definition.partitionSchema.find(_.name.equalsIgnoreCase(name)).getOrElse {
          throw Errors.invalid(
            ErrorClass.DELTA_NON_PARTITION_COLUMN_SPECIFIED,
            s"$name is not a partition column.",
            s"[`$name`]",
            table.partitionOfPath
              .map { case (column, value) => s"$column=${value.orNull}" }
              .mkString("/"))
        }
      val column: Attribute = AttributeReference(field.name, field.dataType)()
      val value = Cast(
        Literal.create(text.orNull, StringType),
        field.dataType,
        Some(conf.sessionLocalTimeZone))
      EqualNullSafe(column, Literal(value.eval(), field.dataType))
  }
}
