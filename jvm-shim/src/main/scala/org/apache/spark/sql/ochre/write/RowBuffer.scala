package org.apache.spark.sql.ochre.write

import java.nio.{ByteBuffer, ByteOrder}
import java.util.Arrays

import scala.collection.compat._

import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.unsafe.Platform

/** Rows as they cross to and from the core: each after its length, a 32-bit number. */
final class RowBuffer {
  private var buffer = new Array[Byte](4096)
  private var used = 0

  def add(row: UnsafeRow): Unit = {
    val end = Math.addExact(used + 4, row.getSizeInBytes)
    if (end > buffer.length) {
      buffer = Arrays.copyOf(buffer, end.max((2 * buffer.length).min(RowBuffer.BufferBytes)))
    }
    Platform.putInt(buffer, Platform.BYTE_ARRAY_OFFSET + used, row.getSizeInBytes)
    row.writeToMemory(buffer, Platform.BYTE_ARRAY_OFFSET + used + 4)
    used = end
  }

  def isFull: Boolean = used >= RowBuffer.BatchBytes

  /** The next batch of some rows, which is empty at their end. */
  def filledFrom(rows: Iterator[UnsafeRow]): Array[Byte] = {
    used = 0
    while (!isFull && rows.hasNext) add(rows.next())
    Arrays.copyOf(buffer, used)
  }

  /** Passes on the bytes and how many of them count, unless there are none. */
  def drain(take: (Array[Byte], Int) => Unit): Unit = if (used > 0) {
    take(buffer, used)
    used = 0
  }
}

object RowBuffer {

  /** Small enough to stay in the processor's cache while its columns are taken apart. */
  private val BatchBytes = 1 << 20

  /** With room for the row that fills a batch. */
  private val BufferBytes = BatchBytes + (64 << 10)

  /** As bytes, rows take less memory than as objects, and need nothing of `spark.serializer`. */
  def batched(rows: Iterator[UnsafeRow]): Iterator[Array[Byte]] = {
    val buffer = new RowBuffer
    Iterator.continually(buffer.filledFrom(rows)).takeWhile(_.nonEmpty)
  }

  /** One row object, pointed at each in turn. It reads without checks, so its extent is checked here. */
  def rows(bytes: Array[Byte], fields: Int): Iterator[UnsafeRow] = {
    val (rest, row) = (ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN), new UnsafeRow(fields))
    val least = UnsafeRow.calculateBitSetWidthInBytes(fields) + 8 * fields
    Iterator.continually(row).takeWhile(_ => rest.hasRemaining).tapEach { _ =>
      val length = rest.getInt()
      require(length >= least && length <= rest.remaining, "A row does not fit its batch.")
      row.pointTo(bytes, Platform.BYTE_ARRAY_OFFSET.toLong + rest.position(), length)
      rest.position(rest.position() + length)
    }
  }
}
