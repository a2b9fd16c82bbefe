package org.apache.spark.sql.ochre.commands

import scala.util.Try

import dev.ochre.wire.ErrorClass
import org.apache.hadoop.fs.Path

import org.apache.spark.sql.catalyst.analysis.{ResolvedIdentifier, UnresolvedIdentifier}
import org.apache.spark.sql.catalyst.catalog.{CatalogTable, CatalogTableType}
import org.apache.spark.sql.catalyst.util.quoteIdentifier
import org.apache.spark.sql.connector.catalog.{Identifier, StagingTableCatalog, TableCatalog}
import org.apache.spark.sql.execution.datasources.v2.V2SessionCatalog
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.{Catalogs, SparkSession, TableDescription}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Entries, Plans}
import org.apache.spark.sql.ochre.write.SparkEngine

/** Where a table is to be created or replaced, and its entry in a catalog unless it is named by its path. */
final class Destination private (
    registry: Registry,
    name: Identifier,
    val store: Store,
    entry: Option[CatalogTable],
    /** The catalog already has the entry. */
    val isRegistered: Boolean) {

  /** Dropping the table deletes its files. */
  def isManaged: Boolean = entry.exists(_.tableType == CatalogTableType.MANAGED)

  def table: OchreTable = OchreTable(store, entry)

  /** Runs the operation that commits the table's log, and then enters the table in the catalog. So it does if the operation fails after its commit. */
  def registering[T](engine: SparkEngine)(operation: => T): T = {
    val outcome = Try(operation)
    if (!isRegistered && (outcome.isSuccess || engine.committedVersions.nonEmpty))
      entry.foreach(
        registry.register(name, _, store, isNew = engine.committedVersions.contains(0L)))
    outcome.get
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

  /** Hadoop's settings among the `properties`, such as a wrapping catalog's credentials, are used and not stored. */
  def apply(
      spark: SparkSession,
      registry: Registry,
      name: Identifier,
      properties: Map[String, String]): Destination = {
    val (location, options) =
      (properties.get(TableCatalog.PROP_LOCATION), Entries.optionsIn(properties))
    def otherThan(store: Store) = location.filter(Store(spark, _, store.options) != store)
    pathOf(name) match {
      case Some(path) =>
        val store = Store(spark, path, options)
        otherThan(store).foreach { other =>
          val message = s"The table is named by the path $store, so its location cannot be $other."
          throw Errors.invalid(
            ErrorClass.DELTA_AMBIGUOUS_PATHS_IN_CREATE_TABLE,
            message,
            path,
            other)
        }
        new Destination(registry, name, store, None, isRegistered = false)
      case None =>
        val known = registry.lookUp(name)
        val entry = known.getOrElse(registry.newEntry(name, properties))
        val store = Entries.storeOf(spark, entry, options)
        known.flatMap(_ => otherThan(store)).map(Store(spark, _, store.options)).foreach { other =>
          throw Errors.invalid(
            ErrorClass.DELTA_TABLE_LOCATION_MISMATCH,
            s"The table $name is at $store, which is not the location given, $other.",
            quoted(name),
            s"`$store`",
            s"`$other`")
        }
        new Destination(registry, name, store, Some(entry), known.isDefined)
    }
  }

  /** The catalog that a new table's name belongs to, and the name within it. */
  def resolve(spark: SparkSession, parts: Seq[String]): (TableCatalog, Identifier) =
    Plans.analyze(spark, UnresolvedIdentifier(parts)) match {
      case ResolvedIdentifier(_: V2SessionCatalog, _) => throw Errors.notConfigured
      case ResolvedIdentifier(catalog: TableCatalog, name) => (catalog, name)
      case _ => throw Errors.notAllowed("Creating a table in a catalog that holds none")
    }

  /** Has a catalog stage a table. One that wraps Ochre's adds its credentials on the way. */
  def staged(
      catalog: TableCatalog,
      name: Identifier,
      table: TableDescription,
      replaces: Boolean): StagedOchreTable = {
    def refusal = Errors.unsupported(
      ErrorClass.OCHRE_UNSUPPORTED,
      s"The catalog ${catalog.name} does not hand its Delta tables to DeltaCatalog, so Ochre cannot create one in it.")
    val delta = table.copy(properties = table.properties + (TableCatalog.PROP_PROVIDER -> "delta"))
    catalog match {
      case staging: StagingTableCatalog =>
        Catalogs.stage(staging, name, delta, replaces) match {
          case own: StagedOchreTable => own
          case other =>
            other.abortStagedChanges()
            throw refusal
        }
      case _ => throw refusal
    }
  }
}
