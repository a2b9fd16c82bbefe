package org.apache.spark.sql.delta.catalog

import org.apache.hadoop.fs.Path

import org.apache.spark.sql.catalyst.catalog.CatalogTable

/** What OpenLineage takes a table of `DeltaCatalog` for when it is created, altered or dropped. */
abstract class DeltaTableV2 {
  def catalogTable: Option[CatalogTable]

  def path: Path
}
