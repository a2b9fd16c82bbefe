package org.apache.spark.sql.ochre.compat

import java.util.{EnumSet, Map => JMap, Set => JSet}

import scala.jdk.CollectionConverters._

import dev.ochre.wire.CreateRequest.Mode

import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.catalog.TableCatalogCapability._
import org.apache.spark.sql.connector.catalog.constraints.Check
import org.apache.spark.sql.connector.expressions.Transform

/** Brings Spark's ways to create a table down to two. */
abstract class BaseCatalog
    extends DelegatingCatalogExtension
    with StagingTableCatalog
    with TableCatalog {
  def create(name: Identifier, table: TableDescription): Table

  def stage(name: Identifier, table: TableDescription, mode: Mode): StagedTable

  /** None if the new table is not to be a Delta table. */
  def createLike(name: Identifier, table: TableDescription, source: Table): Option[Table]

  override def capabilities: JSet[TableCatalogCapability] = EnumSet.of(
    SUPPORT_COLUMN_DEFAULT_VALUE,
    SUPPORT_TABLE_CONSTRAINT,
    SUPPORTS_CREATE_TABLE_WITH_GENERATED_COLUMNS,
    SUPPORTS_CREATE_TABLE_WITH_IDENTITY_COLUMNS)

  override def createTable(name: Identifier, info: TableInfo): Table = create(name, described(info))

  override def createTable(
      name: Identifier,
      columns: Array[Column],
      partitions: Array[Transform],
      properties: JMap[String, String]): Table =
    create(name, TableDescription(columns.toSeq, partitions.toSeq, properties.asScala.toMap))

  override def stageCreate(name: Identifier, info: TableInfo): StagedTable =
    stage(name, described(info), Mode.Create)

  override def stageReplace(name: Identifier, info: TableInfo): StagedTable =
    stage(name, described(info), Mode.Replace)

  override def stageCreateOrReplace(name: Identifier, info: TableInfo): StagedTable =
    stage(name, described(info), Mode.CreateOrReplace)

  protected def createInDelegate(name: Identifier, table: TableDescription): Table =
    super.createTable(
      name,
      table.columns.toArray,
      table.partitions.toArray,
      table.properties.asJava)

  protected def described(info: TableInfo): TableDescription = {
    val constraints = info.constraints.toSeq.map { stated =>
      StatedConstraint(
        stated.name,
        Some(stated).collect { case check: Check => check.predicateSql },
        stated.toDDL)
    }
    TableDescription(
      info.columns.toSeq,
      info.partitions.toSeq,
      info.properties.asScala.toMap,
      constraints)
  }
}
