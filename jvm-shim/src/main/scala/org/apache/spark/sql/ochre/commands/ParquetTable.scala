package org.apache.spark.sql.ochre.commands

import java.util.Locale

import scala.collection.compat._

import dev.ochre.wire

import org.apache.spark.sql.catalyst.catalog.{CatalogTable, CatalogUtils, ExternalCatalogUtils}
import org.apache.spark.sql.execution.datasources.InMemoryFileIndex
import org.apache.spark.sql.ochre.bridge.Wire
import org.apache.spark.sql.ochre.compat.{FileFormats, SparkSession}
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.Entries
import org.apache.spark.sql.types.StructType

/** A table of plain Parquet files, to be converted or cloned. */
private final case class ParquetTable(store: Store, entry: Option[CatalogTable]) {

  def describe(spark: SparkSession, partitionSchema: StructType): wire.ParquetTable =
    wire.ParquetTable(
      schema = entry.map(_.schema).filter(_.nonEmpty).map(_.json),
      partitionSchema = partitionSchema.json,
      contents = ofStream(spark).orElse(ofCatalog(spark)).getOrElse(wire.WholeDirectory()),
      properties =
        entry.toSeq.flatMap(table => Wire.entries(table.properties - "transient_lastDdlTime")),
      options = entry.toSeq.flatMap(table => Wire.entries(table.storage.properties)),
      description = entry.flatMap(_.comment))

  /** The catalog's partition columns, or else those that Spark finds in the directories' names. */
  def partitionSchema(spark: SparkSession): StructType = entry
    .map(_.partitionSchema)
    .getOrElse(new InMemoryFileIndex(spark, Seq(store.path), store.options, None).partitionSchema)

  /** Where a stream writes, files that its log does not list are those of failed batches. */
  private def ofStream(spark: SparkSession): Option[wire.Contents] = {
    val log = FileFormats.streamLog(store.path)
    Option.when(log.getFileSystem(store.hadoopConf(spark)).exists(log)) {
      val entries = FileFormats.openStreamLog(spark, log).allFiles().toSeq
      wire.StreamFiles(entries.filterNot(_.isDir).map(_.toFileStatus).map { file =>
        wire.StreamFiles.File(
          location = file.getPath.toString,
          size = file.getLen,
          modified = file.getModificationTime)
      })
    }
  }

  private def ofCatalog(spark: SparkSession): Option[wire.Contents] =
    entry
      .filter(table => table.partitionColumnNames.nonEmpty && table.tracksPartitionsInCatalog)
      .map { table =>
        wire.CatalogPartitions(
          spark.sessionState.catalog.listPartitions(table.identifier).map { partition =>
            val values = partition.spec.toSeq.map { case (column, text) =>
              wire.PartitionValue(
                column = column,
                value = Option(text).filter(_ != ExternalCatalogUtils.DEFAULT_PARTITION_NAME))
            }
            val directory =
              Store(spark, CatalogUtils.URIToString(partition.location), store.options)
            wire.CatalogPartitions.Directory(location = directory.location, values = values)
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
      ParquetTable(Entries.storeOf(spark, entry), Some(entry)))
  }
}
