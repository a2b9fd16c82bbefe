package org.apache.spark.sql.ochre.read

import java.util.OptionalLong

import scala.collection.compat._

import dev.ochre.wire
import dev.ochre.wire.DataFile

import org.apache.spark.paths.SparkPath
import org.apache.spark.sql.catalyst.FileSourceOptions
import org.apache.spark.sql.catalyst.expressions.{AttributeReference, Expression, ExprId}
import org.apache.spark.sql.catalyst.util.{quoteIfNeeded, truncatedString}
import org.apache.spark.sql.connector.expressions.{Expressions, NamedReference}
import org.apache.spark.sql.connector.expressions.filter.Predicate
import org.apache.spark.sql.connector.metric.{CustomMetric, CustomTaskMetric}
import org.apache.spark.sql.connector.read._
import org.apache.spark.sql.connector.read.streaming.MicroBatchStream
import org.apache.spark.sql.ochre.bridge.{Core, Detours}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.table.{Definition, FileFilter, ReadOptions, Snapshot}
import org.apache.spark.sql.types.{AtomicType, StructType}

/** What the plan above a scan lets it do. */
final case class ScanShape(
    limit: Option[Long] = None,
    top: Option[wire.TopRows] = None,
    buckets: Option[Buckets] = None)

/** A read of a table's files or of its change feed. */
final class OchreScan(
    private[read] val spark: SparkSession,
    val table: OchreTable,
    chosen: () => Snapshot,
    override val readSchema: StructType,
    private[read] val scanFilter: ScanFilter,
    private[read] val shape: ScanShape,
    private[read] val options: Map[String, String],
    private[read] val detours: Detours)
    extends SupportsReportStatistics
    with SupportsRuntimeV2Filtering {

  private[read] val definition: Definition = table.planned.definition

  @volatile private var planningMillis = 0L

  /** Spark asks this one scan for the size of every batch, which the table's files do not tell. */
  @volatile private var isStream = false

  /** Those that the filters keep which are known before the query runs. */
  private[read] lazy val files: Seq[DataFile] = {
    scanFilter.countSkipping()
    list(scanFilter)
  }

  private[read] lazy val fileBatch: FileBatch = {
    val hasVectors = files.exists(file => file.without.isDefined || file.only.isDefined)
    new FileBatch(spark, table.store, definition, readSchema, options, hasVectors)
  }

  private[read] def copy(schema: StructType = readSchema, shape: ScanShape = shape): OchreScan =
    new OchreScan(spark, table, chosen, schema, scanFilter, shape, options, detours)

  /** Whether it reads a version's rows for a query, so that reading it again gives the same. */
  private[read] def isRepeatable: Boolean = {
    val tolerance = new FileSourceOptions(options)
    !table.readsChanges && table.changing.isEmpty && shape == ScanShape() &&
    !tolerance.ignoreMissingFiles && !tolerance.ignoreCorruptFiles
  }

  /** The live rows of its files, if the log knows. */
  private[read] lazy val rows: Option[Long] =
    Option.when(files.forall(_.rows.isDefined))(files.iterator.flatMap(_.rows).sum)

  private[read] def repeatableRows: Option[Long] = if (isRepeatable) rows else None

  /** How far from zero the unscaled numbers of each column are at most in those files, if the log knows. */
  private[read] def magnitudes(columns: Seq[String]): Seq[Option[Long]] =
    if (columns.isEmpty || !ScanFilter.usesStatistics(spark.sessionState.conf))
      columns.map(_ => None)
    else spark.withActive(chosen().magnitudes(scanFilter.forCore, columns))

  def inputFiles: Array[String] =
    files.map(file => SparkPath.fromPathString(file.path).urlEncoded).toArray

  /** The filter, if each file that it keeps has nothing but rows that pass. */
  def wholeFileFilter: Option[FileFilter] =
    Option.when(scanFilter.onRows.isEmpty)(scanFilter.forCore)

  /** Those that also pass filters which became known while the query ran. A statement's candidates stay as they are. */
  private[read] def filesPassing(more: Seq[Expression]): Seq[DataFile] =
    if (more.isEmpty || table.changing.isDefined || shape.limit.isDefined) files
    else list(scanFilter.and(more))

  private def list(filter: ScanFilter): Seq[DataFile] = spark.withActive {
    val started = System.nanoTime()
    val listed =
      if (table.readsChanges) {
        val test = filter.partitionTest
        val changes = Core.reads.listChanges { implicit lender =>
          wire.ListChangesRequest(
            range = new ReadOptions(options).changeRange(chosen()),
            readAs = definition.told.packed)
        }
        changes.files.filter(file => test.forall(_.passes(file.partition)))
      } else {
        (table.changing, shape.top) match {
          case (Some(attempt), _) => attempt.candidates(filter.forCore)
          case (_, Some(top)) => chosen().leadingFiles(filter.forCore, top, filter.onRows.isEmpty)
          case _ => chosen().files(filter.forCore, shape.limit)
        }
      }
    planningMillis += (System.nanoTime() - started) / 1000000
    listed
  }

  /** Small files have one row group, which filters can only keep, at the price of a new reader of Spark's. */
  private[read] def readerFactory(forCore: Option[wire.ScanFilter]): PartitionReaderFactory =
    spark.withActive {
      fileBatch.readerFactory(
        scanFilter.onRows.filter(_ => files.exists(_.size > (1 << 20))),
        forCore)
    }

  override def estimateStatistics(): Statistics = new Statistics {
    override def sizeInBytes: OptionalLong = if (isStream) OptionalLong.empty
    else {
      // Only some of each file's columns are read, as Spark's own file scans reckon it.
      val share = (readSchema.defaultSize.toDouble.max(1) / table.schema.defaultSize).min(1)
      val factor = share * spark.sessionState.conf.fileCompressionFactor
      // A column that compresses to nothing still takes room in a broadcast.
      OptionalLong.of((files.map(_.size).sum * factor).ceil.toLong.max(rows.getOrElse(0L)))
    }

    override def numRows: OptionalLong =
      if (isStream) OptionalLong.empty else rows.fold(OptionalLong.empty)(OptionalLong.of)
  }

  /** Spark then offers the keys of a broadcast join, which `OchreScanExec` takes from the plan. */
  override def filterAttributes: Array[NamedReference] = readSchema.fields
    .filter(field => field.dataType.isInstanceOf[AtomicType] && shape.limit.isEmpty)
    .filter(field =>
      table.changing.isEmpty && definition.schema.getFieldIndex(field.name).isDefined)
    .map(field => Expressions.column(quoteIfNeeded(field.name)))

  override def filter(predicates: Array[Predicate]): Unit = ()

  /** For a planner that lacks `PlanScans`. */
  override def toBatch: Batch = new Batch {
    override def planInputPartitions(): Array[InputPartition] = fileBatch.partitions(files).toArray

    override def createReaderFactory(): PartitionReaderFactory = readerFactory(None)
  }

  override def toMicroBatchStream(checkpointLocation: String): MicroBatchStream = {
    isStream = true
    new OchreStream(spark, table, options, checkpointLocation)
  }

  override def supportedCustomMetrics: Array[CustomMetric] = ScanMetrics.all

  private def skipped(read: Int): Long =
    if (table.readsChanges) 0 else (chosen().info.estimatedFiles - read).max(0)

  private[read] def driverMetrics(read: Seq[DataFile]): Array[CustomTaskMetric] =
    ScanMetrics.ofDriver(read.length, skipped(read.length), read.map(_.size).sum, planningMillis)

  /** What the filters that are known before the query runs leave to read. */
  private[read] def choice: String =
    s"Version: $version, Files: ${files.length} kept, ${skipped(files.length)} skipped"

  override def description: String = {
    def listed(filters: Seq[Expression]) = truncatedString(filters, "[", ", ", "]", 25)
    val shaped = shape.limit.map(rows => s", Limit: $rows") ++
      shape.top.map(top => s", Top: ${top.rows} by ${top.column.mkString(".")}") ++
      shape.buckets.map(it => s", Buckets: ${it.count} by ${it.columns.mkString(" and ")}")
    s"Ochre ${table.store}, PartitionFilters: ${listed(scanFilter.onPartitions)}, " +
      s"DataFilters: ${listed(scanFilter.onRows)}${shaped.mkString}, " +
      s"ReadSchema: ${readSchema.simpleString}"
  }

  /** Equal scans let Spark reuse an exchange or a subquery. */
  private lazy val identity = {
    val byName = scanFilter.filters.map(_.transform { case column: AttributeReference =>
      column.withExprId(ExprId(0)).withQualifier(Nil)
    })
    (table, readSchema, byName.toSet, shape, options)
  }

  override def equals(other: Any): Boolean = other match {
    case scan: OchreScan =>
      (scan eq this) || (scan.identity == identity && scan.version == version)
    case _ => false
  }

  private def version = chosen().version

  override def hashCode: Int = (table, readSchema).hashCode
}
