package org.apache.spark.sql.ochre.read

import dev.ochre.wire

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.Callback
import org.apache.spark.sql.ochre.table.Definition
import org.apache.spark.sql.types.{StringType, StructType}
import org.apache.spark.unsafe.types.UTF8String

/** Turns the text of partition values into a row, as Spark's own casts read it. */
final class PartitionRows(schema: StructType, timeZone: String) {
  private val casts = schema.zipWithIndex.map { case (field, position) =>
    val text = BoundReference(position, StringType, nullable = true)
    Cast(text, field.dataType, Some(timeZone), EvalMode.ANSI)
  }

  def apply(partition: wire.Partition): InternalRow = parse(partition.values.map(_.value))

  def parse(values: Seq[Option[String]]): InternalRow = {
    val texts = InternalRow.fromSeq(values.map(_.map(UTF8String.fromString).orNull))
    InternalRow.fromSeq(casts.map(_.eval(texts)))
  }
}

/** Tells the core which partitions pass a resolved condition on partition columns alone. */
final class PartitionTest(table: Definition, condition: Expression, conf: SQLConf)
    extends Callback
    with wire.PartitionTest {

  private val rows = new PartitionRows(table.partitionSchema, conf.sessionLocalTimeZone)
  private val bound = Predicate.createInterpreted(condition.transformUp { case column: Attribute =>
    val position = table.partitionColumns.indexWhere(_.equalsIgnoreCase(column.name))
    BoundReference(position, column.dataType, nullable = true)
  })
  bound.initialize(0)

  def passes(partition: wire.Partition): Boolean = bound.eval(rows(partition))

  override def test(asked: wire.Partitions): wire.Verdicts =
    wire.Verdicts(asked.partitions.map(passes))
}
