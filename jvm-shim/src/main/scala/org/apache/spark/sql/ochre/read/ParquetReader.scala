package org.apache.spark.sql.ochre.read

import java.util.Locale

import scala.jdk.CollectionConverters._

import com.google.common.cache.CacheBuilder
import dev.ochre.wire.ErrorClass
import org.apache.parquet.hadoop.ParquetInputFormat

import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.datasources.{FileFormat, PartitionedFile}
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.{FileFormats, NarrowFiles, SparkSession}
import org.apache.spark.sql.ochre.storage.{FetchedFileSystem, Store}
import org.apache.spark.sql.sources.Filter
import org.apache.spark.sql.types.StructType

/** Spark's reader of one schema. A columnar one yields batches in place of rows. */
final class ParquetReader private (
    open: PartitionedFile => Iterator[InternalRow],
    val schema: StructType,
    val isColumnar: Boolean,
    matchesById: Boolean)
    extends Serializable {

  def read(split: PartitionedFile): Iterator[InternalRow] = {
    // The row-based reader asks the session's settings, which a task has as its properties.
    val key = SQLConf.PARQUET_FIELD_ID_READ_ENABLED.key
    Option(TaskContext.get()) match {
      case _ if !matchesById => open(split)
      case Some(task) =>
        task.getLocalProperties.setProperty(key, "true")
        open(split)
      case None =>
        val conf = SQLConf.get.clone()
        conf.setConfString(key, "true")
        SQLConf.withExistingConf(conf)(open(split))
    }
  }
}

object ParquetReader {

  /** Making a reader copies and broadcasts Hadoop's configuration, which outweighs a small query. */
  private val made = CacheBuilder.newBuilder().maximumSize(64).build[AnyRef, ParquetReader]()

  /** In place of a `StackOverflowError` in Parquet's reader, for which Spark would end the executor. */
  def tooDeep(file: String): Throwable =
    Errors.unsupported(
      ErrorClass.OCHRE_LIMIT_EXCEEDED,
      s"The schema of $file is nested too deeply to be read.")

  /** Those of a statement's options that Parquet's reader or writer looks at. */
  def parquetOptions(options: Map[String, String]): Map[String, String] = options.filter {
    case (key, value) =>
      val name = key.toLowerCase(Locale.ROOT)
      value != null && (name.endsWith("rebasemode") || Seq("parquet.", "spark.sql.parquet.").exists(
        name.startsWith))
  }

  def apply(
      spark: SparkSession,
      store: Store,
      schema: StructType,
      matchesById: Boolean,
      hasNarrowFiles: Boolean,
      options: Map[String, String],
      filters: Seq[Filter] = Nil,
      isColumnar: Boolean = false): ParquetReader = {
    val (context, own) = (spark.sparkContext, parquetOptions(options))
    // The session itself writes this one after every commit.
    val settings =
      spark.sessionState.conf.getAllConfs.filterNot(_._1.endsWith("lastCommitVersionInSession"))
    val hadoopSettings =
      context.hadoopConfiguration.asScala.map(entry => entry.getKey -> entry.getValue).toMap
    val key =
      (
        context.applicationId,
        hadoopSettings,
        settings,
        store.options,
        own,
        schema.json,
        matchesById,
        hasNarrowFiles,
        filters,
        isColumnar)
    Option(made.getIfPresent(key)).getOrElse {
      val hadoopConf = store.hadoopConf(spark, own)
      hadoopConf.setBoolean(SQLConf.PARQUET_FIELD_ID_READ_ENABLED.key, matchesById)
      hadoopConf.setIfUnset(ParquetInputFormat.PAGE_VERIFY_CHECKSUM_ENABLED, "true")
      FetchedFileSystem.register(hadoopConf)
      val asked = VoidFields.replaced(schema, Some(FileFormats.VoidForParquet))
      val plain = new ParquetFileFormat().buildReaderWithPartitionValues(
        spark,
        asked,
        new StructType,
        asked,
        filters,
        own + (FileFormat.OPTION_RETURNING_BATCH -> isColumnar.toString),
        hadoopConf)
      val open =
        if (hasNarrowFiles) NarrowFiles.reader(spark, asked, own, hadoopConf, plain) else plain
      val reader = new ParquetReader(open, schema, isColumnar, matchesById)
      made.put(key, reader)
      reader
    }
  }
}
