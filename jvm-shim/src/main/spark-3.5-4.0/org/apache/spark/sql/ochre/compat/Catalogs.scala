package org.apache.spark.sql.ochre.compat

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.catalog.ExternalCatalog
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.types.StructType

/** Asks any catalog in the newest way that this Spark has, which falls back to the older ones. */
object Catalogs {
  def create(catalog: TableCatalog, name: Identifier, table: TableDescription): Table =
    catalog.createTable(
      name,
      table.columns.toArray,
      table.partitions.toArray,
      table.properties.asJava)

  def stage(
      catalog: StagingTableCatalog,
      name: Identifier,
      table: TableDescription,
      replaces: Boolean): StagedTable = {
    val (columns, partitions, properties) =
      (table.columns.toArray, table.partitions.toArray, table.properties.asJava)
    if (replaces) catalog.stageReplace(name, columns, partitions, properties)
    else catalog.stageCreate(name, columns, partitions, properties)
  }

  def setSchema(metastore: ExternalCatalog, name: TableIdentifier, schema: StructType): Unit =
    metastore.alterTableDataSchema(name.database.get, name.table, schema)
}
