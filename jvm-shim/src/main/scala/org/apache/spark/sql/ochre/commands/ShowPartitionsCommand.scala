package org.apache.spark.sql.ochre.commands

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.CatalystTypeConverters
import org.apache.spark.sql.catalyst.expressions.{Attribute, InterpretedOrdering}
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.catalog.OchreTable
import org.apache.spark.sql.ochre.core.FileFilter
import org.apache.spark.sql.ochre.read.PartitionRows
import org.apache.spark.sql.ochre.write.Casts

/** The partitions that have files, from the log, in order. `spec` fixes some of the columns. */
final case class ShowPartitionsCommand(table: OchreTable, spec: Map[String, String])
    extends OchreCommand {
  private def partitionSchema = table.planned.definition.partitionSchema

  override val output: Seq[Attribute] = DataTypeUtils.toAttributes(partitionSchema.asNullable)

  override protected def summary: String = table.name

  override protected def execute(spark: SparkSession): Seq[Row] = {
    if (partitionSchema.isEmpty) {
      val message =
        s"SHOW PARTITIONS is not allowed on a table that is not partitioned: ${table.name}"
      throw Errors.invalid("DELTA_SHOW_PARTITION_IN_NON_PARTITIONED_TABLE", message, table.name)
    }
    val fixed = spec.map { case (name, text) =>
      Casts.position(partitionSchema, name).getOrElse {
        throw Errors.invalid(
          "DELTA_SHOW_PARTITION_IN_NON_PARTITIONED_COLUMN",
          s"$name is not a partition column.",
          s"[$name]")
      } -> text
    }
    val parse = new PartitionRows(partitionSchema, spark.sessionState.conf.sessionLocalTimeZone)
    val toScala = CatalystTypeConverters.createToScalaConverter(partitionSchema)
    val wanted =
      toScala(parse(partitionSchema.indices.map(fixed.get(_).flatMap(Option(_))))).asInstanceOf[Row]
    val partitions =
      table.planned.read("partitions", "filter" -> FileFilter.All).as[Seq[Seq[Option[String]]]]
    val sorted = partitions
      .map(parse(_))
      .distinct
      .sorted(InterpretedOrdering.forSchema(partitionSchema.map(_.dataType)))
    sorted
      .map(toScala(_).asInstanceOf[Row])
      .filter(row => fixed.keys.forall(at => row(at) == wanted(at)))
  }
}
