package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import com.google.common.cache.CacheBuilder
import dev.ochre.wire
import dev.ochre.wire.DataFile
import org.apache.hadoop.fs.{FileStatus, Path}
import org.apache.parquet.hadoop.ParquetInputFormat

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan}
import org.apache.spark.sql.execution.{FilterExec, ProjectExec, SparkPlan}
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{Core, FastPath, Settings}
import org.apache.spark.sql.ochre.table.Definition
import org.apache.spark.sql.types.{NullType, StructType}

/** Comet runs a scan natively only if it is Spark's own scan of Parquet files. So files that need nothing more get one. */
private object CometScans {

  /** The driver reads the footer of each. */
  private val MostFiles = 10000

  /** An adaptive query is planned again after each stage. */
  private val judged = CacheBuilder.newBuilder().weakKeys().build[OchreScan, Seq[DataFile]]()

  def isLoaded(conf: SQLConf): Boolean = isOn(conf, "scan", default = true)

  def convertsBatches(conf: SQLConf): Boolean = isOn(conf, "sparkToColumnar", default = false)

  /**
   * Comet 1.2 fails on converted batches unless a native operator takes them: a round-robin shuffle expects rows, and
   * a union finds no fields in a task's second batch of structs. A filter is such an operator. It also replaces
   * invalid UTF-8, so a scan that feeds no operator goes without.
   */
  def unfiltered(scan: OchreScanExec, feedsOperator: Boolean): SparkPlan =
    if (feedsOperator && convertsBatches(scan.conf)) FilterExec(Literal.TrueLiteral, scan) else scan

  private def isOn(conf: SQLConf, part: String, default: Boolean): Boolean =
    Seq("spark.plugins", "spark.sql.extensions").exists(
      conf.getConfString(_, "").contains(".Comet")) &&
      Settings.flag(conf, "spark.comet.enabled", default = true) &&
      Settings.flag(conf, s"spark.comet.$part.enabled", default)

  /** A filtered scan of the plain files, and their paths. */
  def plainPart(scanned: Scanned): Option[(SparkPlan, Set[String])] = {
    val (scan, conf) = (scanned.scan, scanned.scan.spark.sessionState.conf)
    if (!isLoaded(conf)) None
    else
      FastPath.CometScan.attempt(
        conf,
        scan.detours,
        "Comet may not read these files or columns as Spark does") {
        val files =
          if (!suits(scan)) Nil
          else judged.get(scan, () => if (asksForChecksums(scan)) Nil else plainFiles(scan))
        Option.when(files.nonEmpty)((planned(scanned, files), files.map(_.path).toSet))
      }
  }

  private def suits(scan: OchreScan): Boolean = {
    val table = scan.definition
    scan.isRepeatable && scan.files.length <= MostFiles && !scan.fileBatch.reading.byEngine &&
    !table.told.mapsById && table.physicalSchema.catalogString == table.schema.catalogString &&
    scan.readSchema.fieldNames.forall(table.schema.fieldNames.contains) &&
    !scan.readSchema.existsRecursively(_ == NullType)
  }

  /** Comet verifies none, whatever this setting says. */
  private def asksForChecksums(scan: OchreScan): Boolean = scan.table.store
    .hadoopConf(scan.spark, ParquetReader.parquetOptions(scan.options))
    .getBoolean(ParquetInputFormat.PAGE_VERIFY_CHECKSUM_ENABLED, false)

  private def plainFiles(scan: OchreScan): Seq[DataFile] = {
    val verdicts = Core.scans.findPlainFiles { implicit lender =>
      wire.FindPlainFilesRequest(
        store = scan.table.store.encoded,
        files = scan.files,
        columns = scan.fileBatch.storedColumns,
        reading = scan.fileBatch.reading)
    }
    scan.files.zip(verdicts.isPlain).collect { case (file, true) => file }
  }

  private def planned(scanned: Scanned, files: Seq[DataFile]): SparkPlan = {
    val (scan, output) = (scanned.scan, scanned.relation.output)
    val (partitioning, stored) = Definition
      .withoutMetadata(scan.readSchema, _ => true)
      .asNullable
      .partition(it => scan.definition.partitionColumns.contains(it.name))
    val index = new Listed(scan, files, StructType(partitioning))
    val options = scan.table.store.options ++ ParquetReader.parquetOptions(scan.options)
    val format = new ParquetFileFormat
    val source =
      HadoopFsRelation(index, index.partitionSchema, StructType(stored), None, format, options)(
        scan.spark)
    val relation: LogicalPlan = LogicalRelation(source).copy(output = output)

    val (ofJoins, checked) = scanned.filters.partition(RuntimeFilters.isOfJoin)
    // Spark would check each row against the keys of a join on another column, and Comet cannot.
    val pruning = scanned
      .respelled(ofJoins)
      .filter(_.references.forall(it => partitioning.exists(_.name == it.name)))
    val (pushed, kept) = checked.span(filter => !FileBatch.misleadsParquet(filter))
    val read = FileSourceStrategy(
      (pruning ++ pushed).reduceOption(And).fold(relation)(Filter(_, relation))).head
    val filtered = kept.reduceOption(And).fold(read)(FilterExec(_, read))
    if (filtered.output == output) filtered else ProjectExec(output, filtered)
  }

  /** The files that skipping has left. */
  private final class Listed(
      private val scan: OchreScan,
      files: Seq[DataFile],
      override val partitionSchema: StructType)
      extends FileIndex {
    override def rootPaths: Seq[Path] = Seq(scan.table.store.path)
    override def inputFiles: Array[String] =
      files.map(it => new Path(it.path).toUri.toString).toArray
    override def sizeInBytes: Long = files.map(_.size).sum
    override def refresh(): Unit = ()

    /** Spark does not check rows against filters on partitions. */
    override def listFiles(
        onPartitions: Seq[Expression],
        onRows: Seq[Expression]): Seq[PartitionDirectory] = {
      val (table, toRow) = (scan.definition, scan.scanFilter.partitionRows)
      val test = onPartitions
        .reduceOption(And)
        .map(new PartitionTest(table, _, scan.spark.sessionState.conf))
      val shown = new InterpretedProjection(partitionSchema.map { column =>
        BoundReference(
          table.partitionSchema.fieldIndex(column.name),
          column.dataType,
          nullable = true)
      })
      files.groupBy(_.partition).toSeq.collect {
        case (partition, own) if test.forall(_.passes(partition)) =>
          val statuses = own.map(it =>
            new FileStatus(it.size, false, 1, 0, it.modificationTime, new Path(it.path)))
          PartitionDirectory(shown(toRow(partition)), statuses.toArray)
      }
    }

    /** Equal scans let Spark reuse an exchange. */
    override def equals(other: Any): Boolean = other match {
      case listed: Listed => listed.scan == scan
      case _ => false
    }

    override def hashCode: Int = scan.hashCode
  }
}
