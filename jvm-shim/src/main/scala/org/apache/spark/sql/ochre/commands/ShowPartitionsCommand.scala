package org.apache.spark.sql.ochre.commands

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.CatalystTypeConverters
import org.apache.spark.sql.catalyst.expressions.{Attribute, InterpretedOrdering}
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.ochre.bridge.{Core, Errors}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.{OchreTable, PartitionRows}
import org.apache.spark.sql.ochre.table.FileFilter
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
      throw Errors.invalid(
        ErrorClass.DELTA_SHOW_PARTITION_IN_NON_PARTITIONED_TABLE,
        message,
        table.name)
    }
    val fixed = spec.map { case (name, text) =>
      Casts.position(partitionSchema, name).getOrElse {
        throw Errors.invalid(
          ErrorClass.DELTA_SHOW_PARTITION_IN_NON_PARTITIONED_COLUMN,
          s"$name is not a partition column.",
          s"[$name]")
      } -> text
    }
    val toRow = new PartitionRows(partitionSchema, spark.sessionState.conf.sessionLocalTimeZone)
    val toScala = CatalystTypeConverters.createToScalaConverter(partitionSchema)
    val wanted =
      toScala(toRow.parse(partitionSchema.indices.map(fixed.get(_).flatMap(Option(_)))))
        .asInstanceOf[Row]
    val partitions =
      Core.reads.listPartitions(table.planned.filtered(FileFilter.All)(_)).partitions
    val sorted = partitions
      .map(toRow(_))
      .distinct
      .sorted(InterpretedOrdering.forSchema(partitionSchema.map(_.dataType)))
    sorted
      .map(toScala(_).asInstanceOf[Row])
      .filter(row => fixed.keys.forall(at => row(at) == wanted(at)))
  }
}
