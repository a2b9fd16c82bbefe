package org.apache.spark.sql.ochre.compat

import org.apache.spark.sql.connector.catalog.Column
import org.apache.spark.sql.connector.expressions.Transform

/** What a CREATE or REPLACE says of a table, whichever of its overloads Spark called. */
final case class TableDescription(
    columns: Seq[Column],
    partitions: Seq[Transform],
    properties: Map[String, String],
    constraints: Seq[StatedConstraint] = Nil)

/** `condition` is that of a CHECK. Other kinds have none. */
final case class StatedConstraint(name: String, condition: Option[String], ddl: String)
