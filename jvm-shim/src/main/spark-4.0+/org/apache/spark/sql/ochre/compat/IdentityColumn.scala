package org.apache.spark.sql.ochre.compat

import org.apache.spark.sql.connector.catalog.Column

/** The start and the step of an identity column, and whether it takes explicit values. */
object IdentityColumn {
  def of(column: Column): Option[(Long, Long, Boolean)] =
    Option(column.identityColumnSpec).map(spec =>
      (spec.getStart, spec.getStep, spec.isAllowExplicitInsert))
}
