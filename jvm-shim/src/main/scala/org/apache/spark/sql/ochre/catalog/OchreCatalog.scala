package org.apache.spark.sql.ochre.catalog

import java.util.{Set => JSet}

import scala.collection.compat._

import dev.ochre.wire
import dev.ochre.wire.ErrorClass
import dev.ochre.wire.CreateRequest.Mode
import org.apache.commons.lang3.reflect.FieldUtils

import org.apache.spark.sql.catalyst.analysis.NoSuchTableException
import org.apache.spark.sql.catalyst.util.DateTimeUtils
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.expressions.Transform
import org.apache.spark.sql.connector.write.{LogicalWriteInfo, WriteBuilder}
import org.apache.spark.sql.execution.datasources.v2.V2SessionCatalog
import org.apache.spark.sql.ochre.bridge.{Errors, NativeLibrary}
import org.apache.spark.sql.ochre.commands.{Alterations, Destination, Registry, StagedOchreTable}
import org.apache.spark.sql.ochre.compat.{Catalogs, SessionCatalog, SparkSession, TableDescription}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Background, Entries, Snapshot}
import org.apache.spark.sql.types.StructType

/** A catalog with Delta tables by name and by path. Other tables pass through to its delegate. */
class OchreCatalog extends SessionCatalog with TableCatalog {
  NativeLibrary.checkClassPath()

  // Spark gives a delegate only to the session catalog. Under another name, this is a second way to the metastore.
  org.apache.spark.sql.SparkSession.getActiveSession.foreach { session =>
    setDelegateCatalog(
      new V2SessionCatalog(session.asInstanceOf[SparkSession].sessionState.catalog))
  }

  private def spark = SparkSession.active

  /** Spark 3.5 keeps it private. */
  private def inner = FieldUtils.readField(this, "delegate", true).asInstanceOf[TableCatalog]

  private def registry = Registry(spark, inner)

  /** OpenLineage asks this of any `DeltaCatalog`. */
  def isPathIdentifier(name: Identifier): Boolean = Destination.pathOf(name).isDefined

  override def loadTable(name: Identifier): Table =
    Destination.pathOf(name).map(OchreTable.forPath(spark, _, Map.empty)).getOrElse {
      val loaded = super.loadTable(name)
      registry
        .entryOf(name, loaded)
        .fold(loaded)(entry => OchreTable(Entries.storeOf(spark, entry), Some(entry)))
    }

  override def loadTable(name: Identifier, version: String): Table = loadTable(name) match {
    case table: OchreTable =>
      table.asOf(wire.AtVersion(version.toLongOption.getOrElse {
        throw Errors.invalid(
          ErrorClass.DELTA_ILLEGAL_OPTION,
          s"A version is a number, not '$version'.",
          version,
          "version")
      }))
    case _ => super.loadTable(name, version)
  }

  override def loadTable(name: Identifier, micros: Long): Table = loadTable(name) match {
    case table: OchreTable => table.asOf(wire.AtTime(DateTimeUtils.microsToMillis(micros)))
    case _ => super.loadTable(name, micros)
  }

  override def tableExists(name: Identifier): Boolean = Destination.pathOf(name) match {
    case Some(path) => Snapshot.tryLatest(Store(spark, path)).isDefined
    case None => super.tableExists(name)
  }

  override def invalidateTable(name: Identifier): Unit =
    if (!isPathIdentifier(name)) super.invalidateTable(name)

  private def isDelta(table: TableDescription): Boolean = Entries.isDelta(
    table.properties
      .get(TableCatalog.PROP_PROVIDER)
      .orElse(Some(spark.sessionState.conf.defaultDataSourceName)))

  private def commit(staged: StagedOchreTable): Table = {
    staged.commitStagedChanges()
    staged.table
  }

  override def create(name: Identifier, table: TableDescription): Table =
    if (isDelta(table)) commit(new StagedOchreTable(spark, registry, name, table, Mode.Create))
    else Catalogs.create(inner, name, table)

  override def createLike(
      name: Identifier,
      table: TableDescription,
      source: Table): Option[Table] = {
    val provider = table.properties.get(TableCatalog.PROP_PROVIDER)
    source match {
      case own: OchreTable if provider.isEmpty || isDelta(table) =>
        Some(
          commit(new StagedOchreTable(spark, registry, name, table, Mode.Create).like(own.planned)))
      case _ => Option.when(provider.isDefined)(create(name, table))
    }
  }

  override def stage(name: Identifier, table: TableDescription, mode: Mode): StagedTable =
    if (mode.isReplace && !tableExists(name)) throw new NoSuchTableException(name)
    else if (isDelta(table)) new StagedOchreTable(spark, registry, name, table, mode)
    else {
      // As Spark does with a catalog that cannot stage.
      if (!mode.isCreate) super.dropTable(name)
      new CreatedTable(name, Option(create(name, table)).getOrElse(super.loadTable(name)))
    }

  private final class CreatedTable(identifier: Identifier, table: Table)
      extends StagedTable
      with SupportsWrite {
    override def name: String = table.name
    override def columns: Array[Column] = table.columns
    override def schema: StructType = CatalogV2Util.v2ColumnsToStructType(columns)
    override def partitioning: Array[Transform] = table.partitioning
    override def capabilities: JSet[TableCapability] = table.capabilities
    override def commitStagedChanges(): Unit = ()
    override def abortStagedChanges(): Unit = dropTable(identifier)
    override def newWriteBuilder(info: LogicalWriteInfo): WriteBuilder =
      table.asInstanceOf[SupportsWrite].newWriteBuilder(info)
  }

  override def alterTable(name: Identifier, changes: TableChange*): Table = loadTable(name) match {
    case table: OchreTable =>
      val alterations = new Alterations(spark, table)
      changes.collectFirst {
        case set: TableChange.SetProperty if set.property == TableCatalog.PROP_LOCATION => set.value
      } match {
        case Some(location) => alterations.move(location)(registry.move(name, _, _))
        case None => alterations.run(changes)
      }
      loadTable(name)
    case _ => super.alterTable(name, changes: _*)
  }

  // Each of these may move or delete a directory that is still being written into.

  override def dropTable(name: Identifier): Boolean =
    // A table given by its path has no entry to drop, and its files are not the catalog's.
    !isPathIdentifier(name) && inMetastore(name)(super.dropTable(name))

  override def purgeTable(name: Identifier): Boolean = inMetastore(name)(super.purgeTable(name))

  override def renameTable(from: Identifier, to: Identifier): Unit =
    inMetastore(from)(super.renameTable(from, to))

  override def dropNamespace(namespace: Array[String], cascade: Boolean): Boolean = {
    Background.await()
    super.dropNamespace(namespace, cascade)
  }

  private def inMetastore[T](name: Identifier)(change: => T): T = {
    if (isPathIdentifier(name))
      throw Errors.notAllowed("Purging or renaming a table given by its path")
    Background.await()
    change
  }
}
