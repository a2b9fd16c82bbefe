package org.apache.spark.sql.ochre.commands

import scala.util.Try
import scala.util.control.NonFatal

import dev.ochre.wire.ErrorClass
import org.apache.hadoop.fs.Path

import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException
import org.apache.spark.sql.catalyst.catalog._
import org.apache.spark.sql.catalyst.util.quoteIdentifier
import org.apache.spark.sql.connector.catalog.Identifier
import org.apache.spark.sql.errors.QueryCompilationErrors
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.write.SparkEngine
import org.apache.spark.sql.types.StructType

/**
 * Where a table is to be created or replaced, and its entry in the metastore. The entry holds only
 * the provider and the location: the log is the truth.
 */
final class Destination private (
    spark: SparkSession,
    val store: Store,
    entry: Option[CatalogTable],
    /** The metastore already has the entry. */
    val isRegistered: Boolean) {

  /** Dropping the table deletes its files. */
  def isManaged: Boolean = entry.exists(_.tableType == CatalogTableType.MANAGED)

  def table: OchreTable = OchreTable(store, entry)

  /** Runs the operation that commits the table's log, and then enters the table in the metastore. So it does if the operation fails after its commit. */
  def registering[T](engine: SparkEngine)(operation: => T): T = {
    val outcome = Try(operation)
    if (outcome.isSuccess || engine.committedVersions.nonEmpty)
      register(isNew = engine.committedVersions.contains(0L))
    outcome.get
  }

  /** If this fails and `isNew`, a managed table's files go again, so that its name stays usable. */
  private def register(isNew: Boolean): Unit = entry.filterNot(_ => isRegistered).foreach { entry =>
    val catalog = spark.sessionState.catalog
    try catalog.createTable(entry, ignoreIfExists = false, validateLocation = false)
    catch {
      case NonFatal(failure) =>
        if (isNew && isManaged && !catalog.tableExists(entry.identifier)) {
          store.path.getFileSystem(store.hadoopConf(spark)).delete(store.path, true)
        }
        throw failure
    }
  }
}

object Destination {

  /** The path in ``delta.`/path` ``. */
  def pathOf(name: Identifier): Option[String] = Some(name.name).filter { path =>
    name.namespace.length == 1 && name.namespace.head.equalsIgnoreCase("delta") &&
    Try(new Path(path).isAbsolute).getOrElse(false)
  }

  /** As errors spell it. */
  def quoted(name: Identifier): String =
    (name.namespace :+ name.name).map(quoteIdentifier).mkString(".")

  def isDelta(provider: Option[String]): Boolean = provider.exists(_.equalsIgnoreCase("delta"))

  def storeOf(spark: SparkSession, entry: CatalogTable): Store =
    Store(spark, CatalogUtils.URIToString(entry.location), entry.storage.properties)

  /** `name` is in the session catalog. Of `options`, Hadoop's settings are used and not stored. */
  def apply(
      spark: SparkSession,
      name: Identifier,
      location: Option[String],
      options: Map[String, String] = Map.empty): Destination = {
    def checkSame(store: Store) =
      location.map(Store(spark, _)).filter(_ != store).foreach { other =>
        throw Errors.invalid(
          ErrorClass.DELTA_TABLE_LOCATION_MISMATCH,
          s"The table $name is at $store, which is not the location given, $other.",
          quoted(name),
          s"`$store`",
          s"`$other`")
      }
    val catalog = spark.sessionState.catalog
    lazy val identifier =
      catalog.qualifyIdentifier(TableIdentifier(name.name, name.namespace.lastOption))
    pathOf(name) match {
      case Some(path) =>
        val store = Store(spark, path, options)
        location.filter(Store(spark, _) != store).foreach { other =>
          val message = s"The table is named by the path $store, so its location cannot be $other."

          throw Errors
            .invalid(ErrorClass.DELTA_AMBIGUOUS_PATHS_IN_CREATE_TABLE, message, path, other)
        }
        new Destination(spark, store, None, isRegistered = false)
      case None if catalog.tableExists(identifier) =>
        val entry = catalog.getTableMetadata(identifier)
        if (!isDelta(entry.provider))
          throw Errors.invalid(
            ErrorClass.DELTA_NOT_A_DELTA_TABLE,
            s"$identifier is not a Delta table. Drop it first.",
            name.name)
        checkSame(storeOf(spark, entry))
        new Destination(spark, storeOf(spark, entry), Some(entry), isRegistered = true)
      case None =>
        if (!catalog.databaseExists(identifier.database.get))
          throw new NoSuchNamespaceException(name.namespace)
        if (!identifier.table.matches("\\w+")) {
          throw QueryCompilationErrors
            .invalidNameForTableOrDatabaseError(identifier.table)
        }
        val default = new Path(catalog.defaultTablePath(identifier))
        val store =
          Store(spark, location.fold(default)(new Path(default.getParent, _)).toString, options)
        val kind = if (location.isEmpty) CatalogTableType.MANAGED else CatalogTableType.EXTERNAL
        val storage = CatalogStorageFormat.empty.copy(locationUri = Some(store.path.toUri))
        new Destination(
          spark,
          store,
          Some(CatalogTable(identifier, kind, storage, new StructType, Some("delta"))),
          isRegistered = false)
    }
  }
}
