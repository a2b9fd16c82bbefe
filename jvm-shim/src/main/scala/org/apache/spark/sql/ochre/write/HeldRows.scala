package org.apache.spark.sql.ochre.write

import scala.collection.compat._
import scala.collection.mutable

import org.apache.spark.{Partition, TaskContext}
import org.apache.spark.rdd.{DeterministicLevel, RDD}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{JoinedRow, SpecificInternalRow, XXH64}
import org.apache.spark.sql.types.LongType
import org.apache.spark.unsafe.Platform

/**
 * The rows that executors hold of a query, each followed by its number.
 *
 * Spark computes a lost block again, and a speculative task leaves a second copy of one. Neither need have the same
 * rows in the same order as the first, so each batch is held against the hash that the driver was told before it is used.
 */
private final class HeldRows(
    batches: RDD[Array[Byte]],
    columns: Int,
    @transient private val blocks: Seq[HeldRows.Block])
    extends RDD[InternalRow](batches) {
  import HeldRows._

  override protected def getPartitions: Array[Partition] = {
    val starts = blocks.scanLeft(0L)(_ + _.rows)
    firstParent.partitions.lazyZip(blocks).lazyZip(starts).map[Partition, Array[Partition]] {
      (parent, block, start) => new Held(parent, block.hashes, start)
    }
  }

  override protected def getOutputDeterministicLevel: DeterministicLevel.Value =
    DeterministicLevel.DETERMINATE

  override def compute(partition: Partition, task: TaskContext): Iterator[InternalRow] = {
    val held = partition.asInstanceOf[Held]
    val found = firstParent[Array[Byte]].iterator(held.parent, task).map(Option(_))
    val checked = found.zipAll(held.hashes.iterator.map(Option(_)), None, None).map {
      case (Some(batch), Some(expected)) if hash(batch) == expected => batch
      case _ => throw new Lost
    }
    val (number, numbered) = (new SpecificInternalRow(Seq(LongType)), new JoinedRow)
    number.setLong(0, held.firstNumber - 1)
    checked.flatMap(RowBuffer.rows(_, columns)).map { row =>
      number.setLong(0, number.getLong(0) + 1)
      numbered(row, number)
    }
  }
}

private object HeldRows {
  final class Lost
      extends IllegalStateException(
        "Rows of the source were lost, and computing them again gave others.")

  /** What the driver knows of one partition. `batches` are its rows, if those are few. */
  final case class Block(
      rows: Long,
      bytes: Long,
      hashes: Array[Long],
      batches: Option[Seq[Array[Byte]]])

  private final class Held(val parent: Partition, val hashes: Array[Long], val firstNumber: Long)
      extends Partition {
    override def index: Int = parent.index
  }

  def describe(columns: Int, maxRows: Int, maxBytes: Long)(
      batches: Iterator[Array[Byte]]): Block = {
    val (hashes, kept) = (new mutable.ArrayBuilder.ofLong, mutable.ArrayBuffer.empty[Array[Byte]])
    var (rows, bytes) = (0L, 0L)
    def isSmall = rows <= maxRows && bytes <= maxBytes
    batches.foreach { batch =>
      rows += RowBuffer.rows(batch, columns).size
      bytes += batch.length
      hashes += hash(batch)
      if (isSmall) kept += batch
    }
    Block(rows, bytes, hashes.result(), Option.when(isSmall)(kept.toSeq))
  }

  private def hash(batch: Array[Byte]): Long =
    XXH64.hashUnsafeBytes(batch, Platform.BYTE_ARRAY_OFFSET.toLong, batch.length, 0)
}
