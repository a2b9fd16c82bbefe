package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import dev.ochre.wire

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.connector.expressions.{Expression, NamedReference}
import org.apache.spark.sql.connector.expressions.aggregate._
import org.apache.spark.sql.connector.read.{LocalScan, Scan}
import org.apache.spark.sql.ochre.bridge.{Core, Wire}
import org.apache.spark.sql.ochre.table.Snapshot
import org.apache.spark.sql.types._

/** Answers COUNT, MIN and MAX from the log with a row for each partition, which Spark sums up. */
private object LogAggregates {

  /** A column of the answer: its type, and its value from a partition's row and summary. */
  private type Part = (DataType, (InternalRow, wire.Summary) => Any)

  final case class Answer(
      readSchema: StructType,
      rows: Array[InternalRow],
      override val description: String)
      extends LocalScan

  def answer(snapshot: Snapshot, filter: ScanFilter, aggregation: Aggregation): Option[Scan] = {
    val table = snapshot.definition
    def path(column: Expression) = PartialFunction.condOpt(column) { case name: NamedReference =>
      name.fieldNames.toSeq
    }
    def partition(column: Expression): Option[Part] = for {
      case Seq(name) <- path(column)
      at <- table.partitionSchema.getFieldIndex(name)
      dataType = table.partitionSchema(at).dataType
    } yield (dataType, (row: InternalRow, _: wire.Summary) => row.get(at, dataType))
    val bounded = aggregation.aggregateExpressions.toSeq
      .collect {
        case min: Min => min.column
        case max: Max => max.column
      }
      .filter(partition(_).isEmpty)
      .flatMap(path)
      .distinct
    def extreme(column: Expression, end: wire.Range => Long): Option[Part] =
      partition(column).orElse {
        for (names <- path(column); (_, field) <- table.schema.findNestedField(names)) yield {
          val at = bounded.indexOf(names)
          (
            field.dataType,
            (_: InternalRow, summary: wire.Summary) =>
              summary.extremes(at).range.map(range => integer(end(range), field.dataType)).orNull)
        }
      }
    val wanted = aggregation.groupByExpressions.toSeq.map(partition) ++
      aggregation.aggregateExpressions.toSeq.map {
        case _: CountStar => Some[Part]((LongType, (_, summary) => summary.rows))
        case min: Min => extreme(min.column, _.lowest)
        case max: Max => extreme(max.column, _.highest)
        case _ => None
      }
    for {
      parts <- Option.when(wanted.forall(_.isDefined))(wanted.flatten)
      summaries <- Core.reads.summarize { implicit lender =>
        wire.SummarizeRequest(
          files = snapshot.filtered(filter.forCore),
          columns = Wire.paths(bounded))
      }.summaries
    } yield {
      val toRow = filter.partitionRows
      val rows = summaries.partitions.map { summary =>
        val row =
          toRow(summary.partition)
        InternalRow.fromSeq(parts.map(_._2(row, summary)))
      }
      // The sum of no counts would be null.
      val ofNothing = Option.when(rows.isEmpty && aggregation.groupByExpressions.isEmpty) {
        InternalRow.fromSeq(aggregation.aggregateExpressions.toSeq.map(a =>
          if (a.isInstanceOf[CountStar]) 0L else null))
      }
      val schema = StructType(parts.zipWithIndex.map { case ((dataType, _), at) =>
        StructField(s"_$at", dataType)
      })
      Answer(
        schema,
        (rows ++ ofNothing).toArray,
        s"Ochre ${snapshot.store}, Version: ${snapshot.version}, answered from the log")
    }
  }

  private def integer(number: Long, dataType: DataType): Any = dataType match {
    case ByteType => number.toByte
    case ShortType => number.toShort
    case LongType => number
    case _ => number.toInt
  }
}
