package org.apache.spark.sql.ochre.compat

import java.util.{Map => JMap}

import scala.jdk.CollectionConverters._

import dev.ochre.wire.CreateRequest.Mode

import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.catalog.CatalogV2Util.structTypeToV2Columns
import org.apache.spark.sql.connector.catalog.TableCatalogCapability._
import org.apache.spark.sql.connector.expressions.Transform
import org.apache.spark.sql.types.StructType

/**
 * Brings Spark's ways to create a table down to three. `BaseCatalog` adds the ways of newer lines. Spark has deprecated
 * those here, but catalogs that wrap this one still call them.
 */
abstract class CreatingCatalog
    extends DelegatingCatalogExtension
    with StagingTableCatalog
    with TableCatalog {
  private type Properties = JMap[String, String]

  def create(name: Identifier, table: TableDescription): Table

  def stage(name: Identifier, table: TableDescription, mode: Mode): StagedTable

  /** None if the new table is not to be a Delta table. */
  def createLike(name: Identifier, table: TableDescription, source: Table): Option[Table]

  protected def columnCapabilities: Set[TableCatalogCapability] =
    Set(SUPPORT_COLUMN_DEFAULT_VALUE, SUPPORTS_CREATE_TABLE_WITH_GENERATED_COLUMNS) ++
      IdentityColumn.Capability

  override def createTable(
      name: Identifier,
      columns: Array[Column],
      partitions: Array[Transform],
      properties: JMap[String, String]): Table =
    create(name, described(columns, partitions, properties))

  override def createTable(
      name: Identifier,
      schema: StructType,
      parts: Array[Transform],
      properties: Properties): Table =
    createTable(name, structTypeToV2Columns(schema), parts, properties)

  override def stageCreate(
      name: Identifier,
      columns: Array[Column],
      parts: Array[Transform],
      properties: Properties): StagedTable =
    stage(name, described(columns, parts, properties), Mode.Create)

  override def stageReplace(
      name: Identifier,
      columns: Array[Column],
      parts: Array[Transform],
      properties: Properties): StagedTable =
    stage(name, described(columns, parts, properties), Mode.Replace)

  override def stageCreateOrReplace(
      name: Identifier,
      columns: Array[Column],
      parts: Array[Transform],
      properties: Properties): StagedTable =
    stage(name, described(columns, parts, properties), Mode.CreateOrReplace)

  override def stageCreate(
      name: Identifier,
      schema: StructType,
      parts: Array[Transform],
      properties: Properties): StagedTable =
    stageCreate(name, structTypeToV2Columns(schema), parts, properties)

  override def stageReplace(
      name: Identifier,
      schema: StructType,
      parts: Array[Transform],
      properties: Properties): StagedTable =
    stageReplace(name, structTypeToV2Columns(schema), parts, properties)

  override def stageCreateOrReplace(
      name: Identifier,
      schema: StructType,
      parts: Array[Transform],
      properties: Properties): StagedTable =
    stageCreateOrReplace(name, structTypeToV2Columns(schema), parts, properties)

  protected def described(
      columns: Array[Column],
      partitions: Array[Transform],
      properties: JMap[String, String]): TableDescription =
    TableDescription(columns.toSeq, partitions.toSeq, properties.asScala.toMap)
}
