package org.apache.spark.sql.ochre.compat

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.catalog.ExternalCatalog
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.types.StructType

/** Asks any catalog in the newest way that this Spark has, which falls back to the older ones. */
object Catalogs {
  def create(catalog: TableCatalog, name: Identifier, table: TableDescription): Table =
    catalog.createTable(name, info(table))

  def stage(
      catalog: StagingTableCatalog,
      name: Identifier,
      table: TableDescription,
      replaces: Boolean): StagedTable =
    if (replaces) catalog.stageReplace(name, info(table))
    else catalog.stageCreate(name, info(table))

  def setSchema(metastore: ExternalCatalog, name: TableIdentifier, schema: StructType): Unit =
    metastore.alterTableSchema(name.database.get, name.table, schema)

  private def info(table: TableDescription): TableInfo =
    new TableInfo.Builder()
      .withColumns(table.columns.toArray)
      .withPartitions(table.partitions.toArray)
      .withProperties(table.properties.asJava)
      .build()
}
