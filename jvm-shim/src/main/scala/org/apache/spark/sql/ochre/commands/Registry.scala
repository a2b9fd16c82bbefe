package org.apache.spark.sql.ochre.commands

import scala.collection.compat._
import scala.util.control.NonFatal

import dev.ochre.wire.ErrorClass
import org.apache.hadoop.fs.Path

import org.apache.spark.internal.Logging
import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.analysis.{NoSuchNamespaceException, NoSuchTableException}
import org.apache.spark.sql.catalyst.catalog._
import org.apache.spark.sql.catalyst.util.quoteIfNeeded
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.expressions.Expressions
import org.apache.spark.sql.errors.QueryCompilationErrors
import org.apache.spark.sql.execution.datasources.v2.V2SessionCatalog
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{Core, Errors}
import org.apache.spark.sql.ochre.compat.{Catalogs, SparkSession, TableDescription}
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Definition, Entries, Snapshot, Unity}
import org.apache.spark.sql.ochre.write.Metastore
import org.apache.spark.sql.types.StructType

/** Where the names of tables are kept: the session's metastore, or whatever other catalog Ochre's is put around. */
sealed abstract class Registry {

  /** The entry of a table that has just been loaded from it, if that is a Delta table. */
  def entryOf(name: Identifier, table: Table): Option[CatalogTable]

  /** None if the name is free. It fails if a table of another format has it. */
  def lookUp(name: Identifier): Option[CatalogTable]

  /** The entry for a new table with these properties, which is not yet registered. */
  def newEntry(name: Identifier, properties: Map[String, String]): CatalogTable

  /** For a table whose log is there. `isNew` if this statement made that log. */
  def register(name: Identifier, entry: CatalogTable, store: Store, isNew: Boolean): Unit

  def move(name: Identifier, entry: CatalogTable, to: Store): Unit

  protected def notDelta(name: Identifier, shown: Any): Throwable =
    Errors.invalid(
      ErrorClass.DELTA_NOT_A_DELTA_TABLE,
      s"$shown is not a Delta table. Drop it first.",
      name.name)
}

object Registry extends Logging {
  def apply(spark: SparkSession, delegate: TableCatalog): Registry = delegate match {
    case _: V2SessionCatalog => new OfSession(spark)
    case own: UnityTables => new OfUnity(own)
    case connector if connector.getClass.getName.startsWith("io.unitycatalog.") =>
      new OfConnector(connector, spark.sessionState.conf)
    case other => new OfDelegate(other)
  }

  /** Spark's own way into the metastore would refuse a schema from this provider. */
  private final class OfSession(spark: SparkSession) extends Registry {
    private val catalog = spark.sessionState.catalog

    private def qualified(name: Identifier) =
      catalog.qualifyIdentifier(TableIdentifier(name.name, name.namespace.lastOption))

    override def entryOf(name: Identifier, table: Table): Option[CatalogTable] =
      Some(table).collect { case V1Table(entry) if Entries.isDelta(entry.provider) => entry }

    override def lookUp(name: Identifier): Option[CatalogTable] =
      Some(qualified(name)).filter(catalog.tableExists).map(catalog.getTableMetadata).map { entry =>
        if (Entries.isDelta(entry.provider)) entry else throw notDelta(name, qualified(name))
      }

    override def newEntry(name: Identifier, properties: Map[String, String]): CatalogTable = {
      val (identifier, location) = (qualified(name), properties.get(TableCatalog.PROP_LOCATION))
      if (!catalog.databaseExists(identifier.database.get))
        throw new NoSuchNamespaceException(name.namespace)
      if (!identifier.table.matches("\\w+"))
        throw QueryCompilationErrors.invalidNameForTableOrDatabaseError(identifier.table)
      val default = new Path(catalog.defaultTablePath(identifier))
      val path = location.fold(default)(new Path(default.getParent, _))
      val kind = if (location.isEmpty) CatalogTableType.MANAGED else CatalogTableType.EXTERNAL
      val storage = CatalogStorageFormat.empty.copy(locationUri = Some(path.toUri))
      CatalogTable(identifier, kind, storage, new StructType, Some("delta"))
    }

    /** If it fails, the files of a new managed table go again, so that its name stays usable. */
    override def register(
        name: Identifier,
        entry: CatalogTable,
        store: Store,
        isNew: Boolean): Unit = {
      val located = entry.withNewStorage(locationUri = Some(store.path.toUri))
      try catalog.createTable(located, ignoreIfExists = false, validateLocation = false)
      catch {
        case NonFatal(failure) =>
          if (isNew && entry.tableType == CatalogTableType.MANAGED && !catalog.tableExists(
              entry.identifier)) {
            store.path.getFileSystem(store.hadoopConf(spark)).delete(store.path, true)
          }
          throw failure
      }
      try Metastore.update(spark, store, entry.identifier)
      catch {
        case NonFatal(failure) =>
          logWarning(s"The metastore's entry of $name lacks the table's details.", failure)
      }
    }

    override def move(name: Identifier, entry: CatalogTable, to: Store): Unit =
      catalog.alterTable(entry.withNewStorage(locationUri = Some(to.path.toUri)))
  }

  private class OfDelegate(delegate: TableCatalog) extends Registry {
    override def entryOf(name: Identifier, table: Table): Option[CatalogTable] =
      Entries.elsewhere(delegate.name, name, table)

    override def lookUp(name: Identifier): Option[CatalogTable] =
      Option.when(delegate.tableExists(name))(
        entryOf(name, delegate.loadTable(name)).getOrElse(throw notDelta(name, name)))

    override def newEntry(name: Identifier, properties: Map[String, String]): CatalogTable = {
      val isExternal =
        !properties.get(TableCatalog.PROP_IS_MANAGED_LOCATION).exists(_.equalsIgnoreCase("true"))
      Entries
        .elsewhere(delegate.name, name, properties + (TableCatalog.PROP_PROVIDER -> "delta"))
        .filter(_ => isExternal)
        .getOrElse {
          throw Errors.unsupported(
            ErrorClass.OCHRE_UNSUPPORTED,
            s"Ochre cannot create managed tables in the catalog ${delegate.name}. Give $name a LOCATION.")
        }
    }

    /** With what the log says, which has no credentials. */
    override def register(
        name: Identifier,
        entry: CatalogTable,
        store: Store,
        isNew: Boolean): Unit = {
      val latest = Snapshot.latest(store)
      val table = latest.definition
      val reserved = Map(
        TableCatalog.PROP_PROVIDER -> "delta",
        TableCatalog.PROP_LOCATION -> store.location,
        TableCatalog.PROP_EXTERNAL -> "true") ++ table.told.description.map(
        TableCatalog.PROP_COMMENT -> _)
      val described = TableDescription(
        CatalogV2Util
          .structTypeToV2Columns(Definition.withoutMetadata(table.schema, _ != "comment"))
          .toSeq,
        table.partitionColumns.map(column => Expressions.identity(quoteIfNeeded(column))),
        latest.properties ++ reserved)
      Catalogs.create(delegate, name, described)
    }

    override def move(name: Identifier, entry: CatalogTable, to: Store): Unit =
      delegate.alterTable(name, TableChange.setProperty(TableCatalog.PROP_LOCATION, to.location))
  }

  /** Unity Catalog through its connector. A managed table's first commit registers it. */
  private final class OfConnector(connector: TableCatalog, conf: SQLConf)
      extends OfDelegate(connector) {
    private def unity = new Unity(connector.name, conf)

    override def entryOf(name: Identifier, table: Table): Option[CatalogTable] =
      super.entryOf(name, table).map { entry =>
        if (entry.tableType != CatalogTableType.MANAGED) entry
        else
          unity
            .find(name, Some(entry.storage.properties))
            .getOrElse(throw new NoSuchTableException(name))
      }

    override def newEntry(name: Identifier, properties: Map[String, String]): CatalogTable =
      if (properties.contains(TableCatalog.PROP_LOCATION)) super.newEntry(name, properties)
      else unity.stage(name)

    override def register(
        name: Identifier,
        entry: CatalogTable,
        store: Store,
        isNew: Boolean): Unit =
      if (entry.tableType != CatalogTableType.MANAGED) super.register(name, entry, store, isNew)
  }

  /** The same through Ochre's own class. */
  private final class OfUnity(tables: UnityTables) extends OfDelegate(tables) {
    override def newEntry(name: Identifier, properties: Map[String, String]): CatalogTable =
      properties
        .get(TableCatalog.PROP_LOCATION)
        .fold(tables.unity.stage(name))(tables.unity.planExternal(name, _))

    override def register(
        name: Identifier,
        entry: CatalogTable,
        store: Store,
        isNew: Boolean): Unit =
      if (entry.tableType != CatalogTableType.MANAGED) {
        Core.catalogs.registerExternalTable(Snapshot.latest(store).encoded(_))
      }
  }
}
