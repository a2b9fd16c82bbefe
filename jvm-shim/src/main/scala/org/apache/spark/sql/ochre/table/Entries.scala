package org.apache.spark.sql.ochre.table

import scala.collection.compat._
import scala.jdk.CollectionConverters._

import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.catalog.{
  CatalogStorageFormat,
  CatalogTable,
  CatalogTableType,
  CatalogUtils
}
import org.apache.spark.sql.connector.catalog.{
  CatalogManager,
  Identifier,
  Table,
  TableCatalog,
  V1Table
}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.types.StructType

/** What catalogs hold of Delta tables. An entry tells where a table is, and the log is the truth about all else. */
object Entries {

  /** Another catalog can have the metastore's own name, so its entries are marked. */
  val NotInMetastore: Map[String, String] = Map("ochre.elsewhere" -> "true")

  def isDelta(provider: Option[String]): Boolean = provider.exists(_.equalsIgnoreCase("delta"))

  def isInMetastore(entry: CatalogTable): Boolean =
    entry.identifier.catalog.forall(_ == CatalogManager.SESSION_CATALOG_NAME) &&
      entry.ignoredProperties != NotInMetastore

  /** With the credentials that the catalog has put into the entry. */
  def storeOf(
      spark: SparkSession,
      entry: CatalogTable,
      options: Map[String, String] = Map.empty): Store = {
    val store =
      Store(spark, CatalogUtils.URIToString(entry.location), entry.storage.properties ++ options)
    if (isInMetastore(entry)) store.named(entry.identifier) else store
  }

  /** The entry of a table that a catalog other than the metastore has loaded, if it is a Delta table. */
  def elsewhere(catalog: String, name: Identifier, table: Table): Option[CatalogTable] =
    table match {
      case V1Table(entry) =>
        Option.when(isDelta(entry.provider))(entry.copy(ignoredProperties = NotInMetastore))
      case _ => elsewhere(catalog, name, table.properties.asScala.toMap)
    }

  def elsewhere(
      catalog: String,
      name: Identifier,
      properties: Map[String, String]): Option[CatalogTable] =
    properties
      .get(TableCatalog.PROP_LOCATION)
      .filter(_ => isDelta(properties.get(TableCatalog.PROP_PROVIDER)))
      .map { location =>
        CatalogTable(
          TableIdentifier(name.name, Some(name.namespace.mkString(".")), Some(catalog)),
          CatalogTableType.EXTERNAL,
          CatalogStorageFormat.empty.copy(
            locationUri = Some(CatalogUtils.stringToURI(location)),
            properties = optionsIn(properties)),
          new StructType,
          Some("delta"),
          ignoredProperties = NotInMetastore)
      }

  /** A table's properties and its OPTIONS, under their own names. */
  def optionsIn(properties: Map[String, String]): Map[String, String] =
    properties.map { case (key, value) => key.stripPrefix(TableCatalog.OPTION_PREFIX) -> value }
}
