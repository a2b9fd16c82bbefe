package org.apache.spark.sql.ochre.read

import java.util.Locale

import scala.collection.mutable
import scala.jdk.CollectionConverters._

import com.google.common.cache.CacheBuilder

import org.apache.spark.paths.SparkPath
import org.apache.spark.sql.catalyst.{FileSourceOptions, InternalRow}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.connector.read.{InputPartition, PartitionReaderFactory}
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.core.{DataFile, Definition}
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.sources.Filter
import org.apache.spark.sql.types._

/** Turns files into tasks, and makes what those tasks read with. */
final class FileBatch(
    spark: SparkSession,
    store: Store,
    table: Definition,
    wanted: StructType,
    options: Map[String, String],
    selectsRows: Boolean) {
  private val conf = spark.sessionState.conf
  private val columns = new Columns(table, wanted, selectsRows)

  val isColumnar: Boolean = new ParquetFileFormat().supportBatch(spark, columns.fileSchema)

  def partitions(files: Seq[DataFile]): Array[InputPartition] = {
    val maxBytes =
      FilePartition.maxSplitBytes(spark, files.map(_.size + conf.filesOpenCostInBytes).sum)
    val toRow = new PartitionRows(table.partitionSchema, conf.sessionLocalTimeZone)
    val rows = mutable.HashMap.empty[Seq[Option[String]], InternalRow]
    // A file that the log calls empty still gets a split, so that reading it fails.
    val splits = for (file <- files; start <- 0L until file.size.max(1) by maxBytes) yield {
      val partition = rows.getOrElseUpdate(file.partition, toRow(file.partition))
      val split = Split(file, partition, start, maxBytes.min(file.size - start))
      PartitionedFile(
        columns.valuesOf(split),
        SparkPath.fromPathString(file.path),
        start,
        split.length,
        modificationTime = file.modificationTime,
        fileSize = file.size,
        otherConstantMetadataColumnValues = Map(ReaderFactory.FileKey -> file))
    }
    val sorted = splits.sortBy(-_.length)
    val packed = FilePartition.getFilePartitions(spark, sorted, maxBytes)
    val cores = spark.sparkContext.defaultParallelism
    val isUneven = packed.length > cores && packed.length < 4 * cores
    (if (isUneven) spread(sorted, (packed.length + cores - 1) / cores * cores) else packed).toArray
  }

  /** With few tasks, a last round that leaves cores idle is a large part of the whole. */
  private def spread(largestFirst: Seq[PartitionedFile], tasks: Int): Seq[FilePartition] = {
    val bins = Seq.fill(tasks.min(largestFirst.length))(mutable.ArrayBuffer.empty[PartitionedFile])
    val byLoad = mutable.PriorityQueue.from(bins.map(0L -> _))(Ordering.by(-_._1))
    largestFirst.foreach { split =>
      val (load, bin) = byLoad.dequeue()
      byLoad.enqueue((load + split.length + conf.filesOpenCostInBytes, bin += split))
    }
    bins.zipWithIndex.map { case (bin, at) => FilePartition(at, bin.toArray) }
  }

  /** `filters` let Parquet skip row groups and pages. Spark still checks each row against them. */
  def readerFactory(filters: Seq[Expression]): PartitionReaderFactory = {
    val tolerance = new FileSourceOptions(options)
    new ReaderFactory(
      store,
      parquetReader(filters.flatMap(forParquet)),
      columns.outputs,
      columns.positionOrdinal,
      tolerance.ignoreMissingFiles,
      tolerance.ignoreCorruptFiles)
  }

  private def parquetReader(filters: Seq[Filter]): ParquetReader = {
    val (context, schema) = (spark.sparkContext, columns.fileSchema)
    // The session itself writes this one after every commit.
    val settings = conf.getAllConfs.filterNot(_._1.endsWith("lastCommitVersionInSession"))
    val hadoopSettings = context.hadoopConfiguration.asScala.foldLeft(0L)((sum, entry) =>
      sum + (entry.getKey.hashCode.toLong << 32) * 31 + entry.getValue.hashCode * 1000003L * entry.getKey.hashCode)
    val parquetOptions =
      options.filter(_._1.toLowerCase(Locale.ROOT).endsWith("rebasemode"))
    val key = (
      context.applicationId,
      hadoopSettings,
      settings,
      store.options,
      parquetOptions,
      schema.json,
      filters)
    FileBatch.readers.get(
      key,
      { () =>
        val hadoopConf = store.hadoopConf(spark)
        hadoopConf.setBoolean(SQLConf.PARQUET_FIELD_ID_READ_ENABLED.key, table.mapsById)
        val open = new ParquetFileFormat().buildReaderWithPartitionValues(
          spark,
          schema,
          new StructType,
          schema,
          filters,
          parquetOptions + (FileFormat.OPTION_RETURNING_BATCH -> isColumnar.toString),
          hadoopConf)
        new ParquetReader(open, schema.length, isColumnar, table.mapsById)
      })
  }

  /**
   * Parquet matches filters by name, so tables that map by id get none. Nor do floats, whose bounds
   * other writers take without NaN, or strings under a collation.
   */
  private def forParquet(filter: Expression): Option[Filter] = {
    val isUnsafe = (part: Expression) =>
      part.dataType match {
        case FloatType | DoubleType => true
        case string: StringType => !string.isUTF8BinaryCollation
        case _ => false
      }
    val isStored = (column: Attribute) =>
      table.schema.getFieldIndex(column.name).isDefined &&
        !table.partitionColumns.contains(column.name)
    if (table.mapsById || !filter.references.forall(isStored) || filter.exists(isUnsafe)) None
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

  /** Making a reader copies and broadcasts Hadoop's configuration, which outweighs a small query. */
  private val readers = CacheBuilder.newBuilder().maximumSize(64).build[AnyRef, ParquetReader]()
}
