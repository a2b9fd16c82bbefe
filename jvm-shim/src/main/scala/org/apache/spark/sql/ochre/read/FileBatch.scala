package org.apache.spark.sql.ochre.read

import scala.collection.compat._
import scala.collection.mutable

import dev.ochre.wire
import dev.ochre.wire.DataFile

import org.apache.spark.paths.SparkPath
import org.apache.spark.sql.catalyst.{FileSourceOptions, InternalRow}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap
import org.apache.spark.sql.connector.read.PartitionReaderFactory
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.FastPath
import org.apache.spark.sql.ochre.compat.{Catalyst, FileScans, NarrowFiles, SparkSession}
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{CoreSettings, Definition}
import org.apache.spark.sql.sources.Filter
import org.apache.spark.sql.types._

/**
 * Turns files into tasks, and makes what those tasks read with.
 *
 * @param hasVectors
 *   whether some file may have a deletion vector
 */
final class FileBatch(
    spark: SparkSession,
    store: Store,
    table: Definition,
    wanted: StructType,
    options: Map[String, String],
    hasVectors: Boolean) {
  private val conf = spark.sessionState.conf
  private val tolerance = new FileSourceOptions(options)

  /** One of Parquet's own settings. */
  private def setting(name: String): Option[String] = CaseInsensitiveMap(options)
    .get(name)
    .flatMap(Option(_))
    .orElse(Option(conf.getConfString(name, spark.sparkContext.hadoopConfiguration.get(name))))

  private val decrypts = setting("parquet.crypto.factory.class").isDefined

  /** Why Spark's reader gets every file. Which rows of a damaged file a tolerant query gets depends on how it meets the damage. */
  val obstacle: Option[String] = Seq(
    (!FastPath.isOn(conf, FastPath.NativeScan)) -> "it is off",
    (!FastPath.isOn(conf, FastPath.NativeRead)) -> "it needs nativeRead",
    decrypts -> "files may be encrypted",
    (tolerance.ignoreMissingFiles || tolerance.ignoreCorruptFiles) -> "missing or corrupt files are ignored")
    .collectFirst { case (true, reason) => FastPath.whyNot(conf, FastPath.NativeScan, reason) }

  val reading: wire.Reading =
    CoreSettings
      .reading(conf, ParquetReader.parquetOptions(options))
      .copy(byEngine = obstacle.isDefined)

  // If the core fails in the middle of a file, Spark has to leave out the rows that were read.
  private val columns = new Columns(table, wanted, selectsRows = hasVectors || !reading.byEngine)

  def storedColumns: wire.FileColumns = columns.forCore

  private val hasNarrowFiles = wanted.fieldNames.exists(table.told.widenedColumns.contains)

  val isColumnar: Boolean = new ParquetFileFormat().supportBatch(spark, columns.fileSchema) &&
    (NarrowFiles.CanBeColumnar || !hasNarrowFiles)

  /** With `keepsOrder`, each task reads its files in the order given. */
  def partitions(files: Seq[DataFile], keepsOrder: Boolean = false): Seq[FilePartition] = {
    val maxBytes =
      FileScans.splitBytes(spark, files.map(_.size + conf.filesOpenCostInBytes).sum)
    val all = splits(files, maxBytes)
    val sorted = if (keepsOrder) all else all.sortBy(-_.length)
    val packed = FilePartition.getFilePartitions(spark, sorted, maxBytes)
    val cores = spark.sparkContext.defaultParallelism
    val needed = (all.iterator.map(load).sum / conf.filesMaxPartitionBytes).toInt + 1
    // Where small files make up most of Spark's reckoning, its tasks would do little but start.
    val isOverrated = conf.filesMinPartitionNum.isEmpty && needed <= packed.length / 2
    // With few tasks, a last round that leaves cores idle is a large part of the whole.
    val isUneven = packed.length < 4 * cores
    if (conf.filesMaxPartitionNum.isDefined || packed.length <= cores) packed
    else if (isOverrated && openCost < conf.filesOpenCostInBytes) spread(sorted, needed, cores)
    else if (isUneven) spread(sorted, packed.length, cores)
    else packed
  }

  /** In bytes that could be read meanwhile. The core opens a file in far less time than Spark's reader. */
  private val openCost: Long =
    if (reading.byEngine || conf.contains(SQLConf.FILES_OPEN_COST_IN_BYTES.key))
      conf.filesOpenCostInBytes
    else 256L << 10

  private def load(split: PartitionedFile): Long = split.length + openCost

  /** One task for each group of files. */
  def grouped(groups: Seq[Seq[DataFile]]): Seq[FilePartition] =
    groups.zipWithIndex.map { case (files, at) =>
      FilePartition(at, splits(files, Long.MaxValue).toArray)
    }

  private def splits(files: Seq[DataFile], maxBytes: Long): Seq[PartitionedFile] = {
    val toRow = new PartitionRows(table.partitionSchema, conf.sessionLocalTimeZone)
    val rows = mutable.HashMap.empty[wire.Partition, InternalRow]
    // A file that the log calls empty still gets a split, so that reading it fails.
    for (file <- files; start <- 0L until file.size.max(1) by maxBytes) yield {
      val partition = rows.getOrElseUpdate(file.partition, toRow(file.partition))
      val split = Split(file, partition, start, maxBytes.min(file.size - start))
      PartitionedFile(
        columns.valuesOf(split),
        SparkPath.fromPathString(file.path),
        start,
        split.length,
        modificationTime = file.modificationTime,
        fileSize = file.size,
        otherConstantMetadataColumnValues = Map(NativeScan.FileKey -> file))
    }
  }

  /** Over at least so many tasks, in whole rounds of the cores. */
  private def spread(
      largestFirst: Seq[PartitionedFile],
      least: Int,
      cores: Int): Seq[FilePartition] = {
    val tasks = (least + cores - 1) / cores * cores
    val bins = Seq.fill(tasks.min(largestFirst.length))(mutable.ArrayBuffer.empty[PartitionedFile])
    val byLoad = mutable.PriorityQueue(bins.map(0L -> _): _*)(Ordering.by(-_._1))
    largestFirst.foreach { split =>
      val (soFar, bin) = byLoad.dequeue()
      byLoad.enqueue((soFar + load(split), bin += split))
    }
    bins.zipWithIndex.map { case (bin, at) => FilePartition(at, bin.toArray) }
  }

  /**
   * `filters` let Spark's reader skip row groups and pages, and `forCore` does that and more for the core's.
   * Spark still checks each row.
   */
  def readerFactory(
      filters: Seq[Expression] = Nil,
      forCore: Option[wire.ScanFilter] = None): PartitionReaderFactory = {
    val pushed =
      filters.flatMap(filter => FastPath.ParquetFilters.attempt(conf)(forParquet(filter)))
    val parquet =
      ParquetReader(
        spark,
        store,
        columns.fileSchema,
        table.told.mapsById,
        hasNarrowFiles,
        options,
        pushed,
        isColumnar)
    val batchRows = SQLConf.PARQUET_VECTORIZED_READER_BATCH_SIZE
    val request = wire.ScanRequest(
      columns = columns.forCore,
      wantsPositions = columns.showsPositions,
      reading = reading,
      filter = forCore.filter(_ => !reading.byEngine),
      trustsStatistics = trustsStatistics,
      // A file's keys may be found by its path, and a fetched copy has another.
      fetchesAhead = FastPath.ReadAhead.isTaken(conf)(store.isDistant && !decrypts),
      batchRows = Option.when(conf.contains(batchRows.key))(conf.getConf(batchRows)))
    new ReaderFactory(
      store,
      request,
      parquet,
      columns.outputs,
      columns.positionOrdinal,
      tolerance.ignoreMissingFiles,
      tolerance.ignoreCorruptFiles)
  }

  /** Whoever turns off one of Parquet's ways to skip has files whose figures are wrong. */
  private def trustsStatistics: Boolean =
    conf.parquetFilterPushDown && FastPath.ParquetFilters.isOn(conf) &&
      Seq("stats", "dictionary", "columnindex", "bloom")
        .forall(kind =>
          !setting(s"parquet.filter.$kind.enabled").exists(_.equalsIgnoreCase("false")))

  /**
   * Parquet matches filters by name, so tables that map by id get none. Nor do widened columns: a value is
   * cut to the type that a file has, and then stands for another.
   */
  private def forParquet(filter: Expression): Option[Filter] = {
    val isStored = (column: Attribute) =>
      table.schema.getFieldIndex(column.name).isDefined &&
        !table.partitionColumns.contains(column.name) && !table.told.widenedColumns.contains(
          column.name)
    if (table.told.mapsById || !filter.references.forall(isStored) || FileBatch.misleadsParquet(
        filter)) None
    else {
      val physical = filter.transformUp {
        case column: Attribute =>
          val field = table.physicalSchema(table.schema.fieldIndex(column.name))
          AttributeReference(field.name, field.dataType)()
        case field: GetStructField => GetStructField(field.child, field.ordinal)
      }
      DataSourceStrategy.translateFilter(physical, supportNestedPredicatePushdown = true)
    }
  }
}

private object FileBatch {

  /** Other writers take the bounds of floats without NaN, and those of strings under no collation. */
  def misleadsParquet(filter: Expression): Boolean = filter.exists(_.dataType match {
    case FloatType | DoubleType => true
    case string: StringType => !Catalyst.comparesAsBytes(string)
    case _ => false
  })
}
