package org.apache.spark.sql.ochre.catalog

import org.apache.spark.sql.ochre.commands.UnityTables
import org.apache.spark.sql.ochre.compat.SparkSession

/** A value of `spark.sql.catalog.NAME` that reaches Unity Catalog's Delta tables without its connector. */
class UnityCatalog extends OchreCatalog {
  // Spark's base class keeps `initialize` to itself, so the name has to be looked up.
  private val manager = SparkSession.active.sessionState.catalogManager

  setDelegateCatalog(
    new UnityTables(() => manager.listCatalogs(None).find(manager.catalog(_) eq this).get))
}
