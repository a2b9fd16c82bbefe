package org.apache.spark.sql.ochre.compat

import org.apache.spark.sql.connector.catalog.{Identifier, Table, TableInfo}

abstract class SessionCatalog extends BaseCatalog {
  override def createTableLike(name: Identifier, info: TableInfo, source: Table): Table =
    createLike(name, described(info), source).getOrElse(super.createTableLike(name, info, source))
}
