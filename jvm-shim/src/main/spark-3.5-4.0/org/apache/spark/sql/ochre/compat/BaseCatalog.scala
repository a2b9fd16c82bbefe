package org.apache.spark.sql.ochre.compat

import java.util.{Set => JSet}

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.connector.catalog.TableCatalogCapability

abstract class BaseCatalog extends CreatingCatalog {
  override def capabilities: JSet[TableCatalogCapability] = columnCapabilities.asJava
}
