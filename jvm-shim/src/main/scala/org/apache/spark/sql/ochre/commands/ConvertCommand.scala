package org.apache.spark.sql.ochre.commands

import java.util.Locale

import dev.ochre.wire
import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.catalog.{CatalogStorageFormat, CatalogTable}
import org.apache.spark.sql.connector.catalog.V1Table
import org.apache.spark.sql.ochre.bridge.{Core, Errors}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.Entries
import org.apache.spark.sql.ochre.write.{Metastore, SparkEngine}
import org.apache.spark.sql.types.StructType

/** `source` is a table's name, or `parquet` or `delta` and a path. */
final case class ConvertCommand(
    source: Seq[String],
    partitionSchema: Option[StructType],
    collectsStatistics: Boolean)
    extends OchreCommand {

  override protected def summary: String = TableRef.ByPath(source.mkString(".")).toString

  override protected def execute(spark: SparkSession): Seq[Row] = {
    def refusal(format: String) =
      Errors.invalid(
        ErrorClass.DELTA_CONVERT_NON_PARQUET_TABLE,
        s"$summary is neither a Parquet nor a Delta table.",
        format,
        source.map(part => s"`${TableRef.ByPath(part)}`").mkString("."))
    source match {
      case ParquetTable.AtPath("parquet" | "delta", path) =>
        val store = Store(spark, path)
        // Fails if there is no such directory.
        store.path.getFileSystem(store.hadoopConf(spark)).getFileStatus(store.path)
        convert(spark, ParquetTable(store, None))
      case ParquetTable.AtPath(format, _) => throw refusal(format)
      case name =>
        TableRef.ByName(name).lookUp(spark) match {
          case _: OchreTable =>
          case V1Table(entry)
              if !Entries.isInMetastore(entry) || !spark.sessionState.catalog.tableExists(
                entry.identifier) =>
            throw Errors.unsupported(
              ErrorClass.OCHRE_UNSUPPORTED,
              s"$summary is not in the session's metastore. Convert it by its path, and register it again.")
          case V1Table(entry) =>
            convert(
              spark,
              ParquetTable.of(spark, entry).getOrElse(throw refusal(entry.provider.orNull)))
            markAsDelta(spark, entry)
          case _ => throw refusal("Unknown")
        }
    }
    Nil
  }

  private def convert(spark: SparkSession, table: ParquetTable): Unit = {
    val known = table.entry.map(_.partitionSchema)
    def outline(columns: StructType) =
      columns.map(column => column.name.toLowerCase(Locale.ROOT) -> column.dataType)
    for (stated <- partitionSchema; own <- known if outline(stated) != outline(own)) {
      throw Errors.invalid(
        ErrorClass.DELTA_UNEXPECTED_PARTITION_SCHEMA_FROM_USER,
        s"The catalog partitions the table by (${own.toDDL}), not by (${stated.toDDL}).",
        own.treeString,
        stated.treeString)
    }
    Core.operations.convert { implicit lender =>
      wire.ConvertRequest(
        client = new SparkEngine(spark, table.store).client,
        source = table.describe(spark, known.orElse(partitionSchema).getOrElse(new StructType)),
        collectsStatistics = collectsStatistics,
        catalogTable = table.entry.map(_.identifier.toString))
    }
  }

  /** From here on the log is the truth, and the entry only tells where it is. */
  private def markAsDelta(spark: SparkSession, entry: CatalogTable): Unit = {
    spark.sessionState.catalog.alterTable(
      entry.copy(
        provider = Some("delta"),
        schema = new StructType,
        partitionColumnNames = Nil,
        bucketSpec = None,
        properties = Map.empty,
        stats = None,
        tracksPartitionsInCatalog = false,
        storage = CatalogStorageFormat.empty.copy(locationUri = entry.storage.locationUri)))
    Metastore.update(spark, Entries.storeOf(spark, entry), entry.identifier)
    spark.catalog.refreshTable(entry.identifier.quotedString)
  }
}
