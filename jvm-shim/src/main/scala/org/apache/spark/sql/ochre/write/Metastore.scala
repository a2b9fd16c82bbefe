package org.apache.spark.sql.ochre.write

import com.google.common.cache.CacheBuilder

import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.ochre.bridge.Settings
import org.apache.spark.sql.ochre.compat.{Catalogs, SparkSession}
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Entries, Snapshot}

/** Copies into a table's entry what catalog browsers read there: the comment, and on request the schema and properties. */
object Metastore {

  /** Those whose schema and properties this process has looked at, with their locations. */
  private val checked =
    CacheBuilder.newBuilder().maximumSize(10000).build[TableIdentifier, String]()

  private def copiesAll(spark: SparkSession): Boolean =
    Settings.deltaFlag(spark.sessionState.conf, "catalog.update.enabled", default = false)

  def afterCommit(spark: SparkSession, store: Store, changesDefinition: Boolean): Unit =
    store.metastoreName.foreach { name =>
      val mayBeStale =
        changesDefinition || (copiesAll(spark) && checked.getIfPresent(name) != store.location)
      // A new table is entered after its first commit.
      if (mayBeStale && spark.sessionState.catalog.tableExists(name)) update(spark, store, name)
    }

  def update(spark: SparkSession, store: Store, name: TableIdentifier): Unit = {
    val catalog = spark.sessionState.catalog
    val (entry, latest) = (catalog.getTableRawMetadata(name), Snapshot.latest(store))
    // The name may have passed to another table since a stream started.
    if (Entries.isDelta(entry.provider) && Entries.storeOf(spark, entry) == store) {
      val wanted = entry.copy(
        comment = latest.definition.told.description,
        properties = if (copiesAll(spark)) latest.properties else entry.properties)
      if (wanted != entry) catalog.alterTable(wanted)
      if (copiesAll(spark)) {
        if (entry.schema != latest.definition.schema)
          Catalogs.setSchema(catalog.externalCatalog, entry.identifier, latest.definition.schema)
        checked.put(name, store.location)
      }
    }
  }
}
