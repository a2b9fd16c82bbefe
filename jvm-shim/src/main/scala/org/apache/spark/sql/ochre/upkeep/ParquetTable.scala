package org.apache.spark.sql.ochre.upkeep

import java.util.Locale

import org.apache.hadoop.fs.Path

import org.apache.spark.sql.catalyst.catalog.{CatalogTable, CatalogUtils, ExternalCatalogUtils}
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.execution.datasources.InMemoryFileIndex
import org.apache.spark.sql.execution.streaming.sinks.{FileStreamSink, FileStreamSinkLog}
import org.apache.spark.sql.ochre.catalog.Destination
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.types.StructType

/** A table of plain Parquet files, to be converted or cloned. */
private final case class ParquetTable(store: Store, entry: Option[CatalogTable]) {

  /** The core's `ParquetTable`. */
  def describe(spark: SparkSession, partitionSchema: StructType): Any = obj(
    "schema" -> entry.map(_.schema).filter(_.nonEmpty).map(_.json),
    "partitionSchema" -> partitionSchema.json,
    "contents" -> ofStream(spark).orElse(ofCatalog(spark)).getOrElse("directory"),
    "properties" -> entry.fold(Map.empty[String, String])(_.properties - "transient_lastDdlTime"),
    "options" -> entry.fold(Map.empty[String, String])(_.storage.properties),
    "description" -> entry.flatMap(_.comment))

  /** The catalog's partition columns, or else those that Spark finds in the directories' names. */
  def partitionSchema(spark: SparkSession): StructType = entry
    .map(_.partitionSchema)
    .getOrElse(new InMemoryFileIndex(spark, Seq(store.path), store.options, None).partitionSchema)

  /** Where a stream writes, files that its log does not list are those of failed batches. */
  private def ofStream(spark: SparkSession): Option[Any] = {
    val log = new Path(store.path, FileStreamSink.metadataDir)
    Option.when(log.getFileSystem(store.hadoopConf(spark)).exists(log)) {
      val files = new FileStreamSinkLog(FileStreamSinkLog.VERSION, spark, log.toString).allFiles()
      obj("files" -> files.toSeq.filterNot(_.isDir).map(_.toFileStatus).map { file =>
        obj(
          "location" -> file.getPath.toString,
          "size" -> file.getLen,
          "modified" -> file.getModificationTime)
      })
    }
  }

  private def ofCatalog(spark: SparkSession): Option[Any] =
    entry
      .filter(table => table.partitionColumnNames.nonEmpty && table.tracksPartitionsInCatalog)
      .map { table =>
        obj("partitions" -> spark.sessionState.catalog.listPartitions(table.identifier).map {
          partition =>
            val values = partition.spec.map { case (column, text) =>
              column -> Option(text).filter(_ != ExternalCatalogUtils.DEFAULT_PARTITION_NAME)
            }
            Seq(
              Store(spark, CatalogUtils.URIToString(partition.location), store.options).location,
              values)
        })
      }
}

private object ParquetTable {

  /** The format and the path in ``parquet.`/path` ``. */
  object AtPath {
    def unapply(name: Seq[String]): Option[(String, String)] = name match {
      case Seq(format, path) if path.contains('/') => Some(format.toLowerCase(Locale.ROOT) -> path)
      case _ => None
    }
  }

  /** None for a table of another format. */
  def of(spark: SparkSession, entry: CatalogTable): Option[ParquetTable] = {
    val format = entry.provider.filterNot(_.equalsIgnoreCase("hive")).orElse(entry.storage.serde)
    Option.when(format.exists(_.toLowerCase(Locale.ROOT).contains("parquet")))(
      ParquetTable(Destination.storeOf(spark, entry), Some(entry)))
  }
}
