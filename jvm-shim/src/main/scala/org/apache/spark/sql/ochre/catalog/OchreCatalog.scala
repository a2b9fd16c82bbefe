package org.apache.spark.sql.ochre.catalog

import java.util.{EnumSet, Map => JMap, Set => JSet}

import org.apache.spark.sql.catalyst.analysis.NoSuchTableException
import org.apache.spark.sql.catalyst.util.DateTimeUtils
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.catalog.TableCatalogCapability._
import org.apache.spark.sql.connector.expressions.Transform
import org.apache.spark.sql.connector.write.{LogicalWriteInfo, WriteBuilder}
import org.apache.spark.sql.ochre.{Errors, SparkLine}
import org.apache.spark.sql.ochre.core.{Checkpoints, NativeLibrary, Snapshot}
import org.apache.spark.sql.ochre.storage.Store

/** The session catalog, with Delta tables by name and by path. Other tables pass through. */
class OchreCatalog extends SparkLine.Catalog with StagingTableCatalog with TableCatalog {
  NativeLibrary.checkClassPath()

  private def spark = SparkSession.active

  override def capabilities: JSet[TableCatalogCapability] = EnumSet.of(
    SUPPORT_COLUMN_DEFAULT_VALUE,
    SUPPORT_TABLE_CONSTRAINT,
    SUPPORTS_CREATE_TABLE_WITH_GENERATED_COLUMNS,
    SUPPORTS_CREATE_TABLE_WITH_IDENTITY_COLUMNS)

  override def loadTable(name: Identifier): Table = load(name)(super.loadTable(name))

  override def loadTable(name: Identifier, privileges: JSet[TableWritePrivilege]): Table =
    load(name)(super.loadTable(name, privileges))

  private def load(name: Identifier)(fromDelegate: => Table): Table =
    Destination.pathOf(name).map(OchreTable.forPath(spark, _, Map.empty)).getOrElse {
      fromDelegate match {
        case V1Table(entry) if Destination.isDelta(entry.provider) =>
          OchreTable(Destination.storeOf(spark, entry), Some(entry))
        case other => other
      }
    }

  override def loadTable(name: Identifier, version: String): Table = loadTable(name) match {
    case table: OchreTable =>
      table.asOf(Snapshot.atVersion(version.toLongOption.getOrElse {
        throw Errors.invalid(
          "DELTA_ILLEGAL_OPTION",
          s"A version is a number, not '$version'.",
          version,
          "version")
      }))
    case _ => super.loadTable(name, version)
  }

  override def loadTable(name: Identifier, micros: Long): Table = loadTable(name) match {
    case table: OchreTable => table.asOf(Snapshot.atTime(DateTimeUtils.microsToMillis(micros)))
    case _ => super.loadTable(name, micros)
  }

  override def tableExists(name: Identifier): Boolean = Destination.pathOf(name) match {
    case Some(path) => Snapshot.tryLatest(Store(spark, path)).isDefined
    case None => super.tableExists(name)
  }

  override def invalidateTable(name: Identifier): Unit =
    if (Destination.pathOf(name).isEmpty) super.invalidateTable(name)

  private def isDelta(info: TableInfo): Boolean = Destination.isDelta(
    Option(info.properties.get(TableCatalog.PROP_PROVIDER))
      .orElse(Some(spark.sessionState.conf.defaultDataSourceName)))

  private def create(staged: StagedOchreTable): Table = {
    staged.commitStagedChanges()
    staged.table
  }

  override def createTable(name: Identifier, info: TableInfo): Table =
    if (isDelta(info)) create(new StagedOchreTable(spark, name, info, "Create"))
    else super.createTable(name, info.columns, info.partitions, info.properties)

  override def createTable(
      name: Identifier,
      columns: Array[Column],
      partitions: Array[Transform],
      properties: JMap[String, String]): Table =
    createTable(
      name,
      new TableInfo.Builder()
        .withColumns(columns)
        .withPartitions(partitions)
        .withProperties(properties)
        .build())

  override def createDeltaTableLike(
      name: Identifier,
      info: TableInfo,
      source: Table): Option[Table] = {
    val provider = Option(info.properties.get(TableCatalog.PROP_PROVIDER))
    source match {
      case table: OchreTable if provider.isEmpty || isDelta(info) =>
        Some(create(new StagedOchreTable(spark, name, info, "Create", Some(table.planned))))
      case _ => Option.when(provider.isDefined)(createTable(name, info))
    }
  }

  override def stageCreate(name: Identifier, info: TableInfo): StagedTable =
    stage(name, info, "Create")

  override def stageReplace(name: Identifier, info: TableInfo): StagedTable =
    if (tableExists(name)) stage(name, info, "Replace") else throw new NoSuchTableException(name)

  override def stageCreateOrReplace(name: Identifier, info: TableInfo): StagedTable =
    stage(name, info, "CreateOrReplace")

  private def stage(name: Identifier, info: TableInfo, mode: String): StagedTable =
    if (isDelta(info)) new StagedOchreTable(spark, name, info, mode)
    else {
      // As Spark does with a catalog that cannot stage.
      if (mode != "Create") super.dropTable(name)
      new CreatedTable(name, Option(createTable(name, info)).getOrElse(super.loadTable(name)))
    }

  private final class CreatedTable(identifier: Identifier, table: Table)
      extends StagedTable
      with SupportsWrite {
    override def name: String = table.name
    override def columns: Array[Column] = table.columns
    override def partitioning: Array[Transform] = table.partitioning
    override def capabilities: JSet[TableCapability] = table.capabilities
    override def commitStagedChanges(): Unit = ()
    override def abortStagedChanges(): Unit = dropTable(identifier)
    override def newWriteBuilder(info: LogicalWriteInfo): WriteBuilder =
      table.asInstanceOf[SupportsWrite].newWriteBuilder(info)
  }

  override def alterTable(name: Identifier, changes: TableChange*): Table = loadTable(name) match {
    case table: OchreTable =>
      new Alterations(spark, table).run(changes)
      loadTable(name)
    case _ => super.alterTable(name, changes: _*)
  }

  // Each of these may move or delete a directory that a checkpoint is being written into.

  override def dropTable(name: Identifier): Boolean =
// A table given by its path has no entry to drop, and its files are not the catalog's.
    Destination.pathOf(name).isEmpty && inMetastore(name)(super.dropTable(name))

  override def purgeTable(name: Identifier): Boolean = inMetastore(name)(super.purgeTable(name))

  override def renameTable(from: Identifier, to: Identifier): Unit =
    inMetastore(from)(super.renameTable(from, to))

  override def dropNamespace(namespace: Array[String], cascade: Boolean): Boolean = {
    Checkpoints.awaitAll()
    super.dropNamespace(namespace, cascade)
  }

  private def inMetastore[T](name: Identifier)(change: => T): T = {
    if (Destination.pathOf(name).isDefined)
      throw Errors.notAllowed("Purging or renaming a table given by its path")
    Checkpoints.awaitAll()
    change
  }
}
