package org.apache.spark.sql.ochre.table

import dev.ochre.wire
import org.apache.hadoop.fs.Path

import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException
import org.apache.spark.sql.catalyst.catalog.{CatalogStorageFormat, CatalogTable, CatalogTableType}
import org.apache.spark.sql.connector.catalog.Identifier
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{Core, Settings, Wire}
import org.apache.spark.sql.ochre.storage.CatalogAccess
import org.apache.spark.sql.types.StructType

/** One catalog of a Unity Catalog server, by the session's `spark.sql.catalog.NAME.*`. No case class, since it has a token. */
final class Unity(catalog: String, conf: SQLConf) {
  private val prefix = s"spark.sql.catalog.$catalog."

  val options: Map[String, String] = conf.getAllConfs.collect {
    case (key, value) if key.startsWith(prefix) => key.stripPrefix(prefix) -> value
  }

  private val connection = Wire.entries(options.filter { case (key, _) =>
    Unity.isOfConnection(key)
  })

  private val vends = options.keys
    .find(_.equalsIgnoreCase(Unity.VendCredentials))
    .forall(key => Settings.flag(conf, prefix + key, default = true))

  private def named(name: Identifier): wire.CatalogName = name.namespace match {
    case Array(schema) =>
      wire.CatalogName(
        connection = connection,
        catalog = catalog,
        schema = schema,
        table = name.name)
    case other => throw new NoSuchNamespaceException(other)
  }

  /** Without `credentials`, the catalog is asked for some. */
  def find(name: Identifier, credentials: Option[Map[String, String]]): Option[CatalogTable] =
    if (name.namespace.length != 1) None
    else Core.catalogs.findTable(named(name)).entry.map(entry(name, _, credentials))

  /** For a managed table that its first commit will create. */
  def stage(name: Identifier): CatalogTable =
    entry(name, Core.catalogs.stageTable(named(name)), None)

  def planExternal(name: Identifier, location: String): CatalogTable =
    entry(
      name,
      Core.catalogs.planExternalTable(wire.NameAndText(name = named(name), text = location)),
      None)

  def drop(name: Identifier): Boolean = Core.catalogs.dropTable(named(name)).value

  def rename(name: Identifier, to: String): Unit =
    Core.catalogs.renameTable(wire.NameAndText(name = named(name), text = to))

  /** The tables of a schema, or else the schemas. */
  def list(schema: Option[String]): Seq[String] =
    Core.catalogs
      .listNames(wire.ListNamesRequest(connection = connection, catalog = catalog, schema = schema))
      .values

  private def entry(
      name: Identifier,
      told: wire.CatalogEntry,
      credentials: Option[Map[String, String]]): CatalogTable = {
    val (table, location) =
      (wire.CatalogTable(connection = connection, packed = told.packed), new Path(told.location))
    val settings = credentials.getOrElse(
      if (vends) CatalogAccess.vending(table, location) else Map.empty[String, String])
    CatalogTable(
      TableIdentifier(name.name, name.namespace.headOption, Some(catalog)),
      if (told.isManaged) CatalogTableType.MANAGED else CatalogTableType.EXTERNAL,
      CatalogStorageFormat.empty.copy(
        locationUri = Some(location.toUri),
        properties = settings ++ CatalogAccess.settings(table)),
      new StructType,
      Some("delta"),
      properties = told.latestVersion.map(Unity.LatestVersion -> _.toString).toMap,
      ignoredProperties = Entries.NotInMetastore)
  }
}

object Unity {
  val VendCredentials = "vendCredentials"
  private val LatestVersion = "ochre.latestVersion"

  def isOfConnection(option: String): Boolean = option.matches("(?i)uri|token|auth\\..*")

  /** What the catalog said when the entry was found, if it decides on the table's commits. */
  def latestVersion(entry: CatalogTable): Option[Long] =
    entry.properties.get(LatestVersion).map(_.toLong)
}
