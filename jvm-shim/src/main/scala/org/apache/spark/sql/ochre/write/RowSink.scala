package org.apache.spark.sql.ochre.write

import java.util.Arrays

import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.ochre.core.{Core, Handle, Packed}
import org.apache.spark.unsafe.Platform

/** Hands rows to the core in batches. The native object is only made once there is a row. */
class RowSink(open: () => Handle) extends AutoCloseable {
  private var handle = Option.empty[Handle]
  private var buffer = new Array[Byte](4096)
  private var used = 0
  private var count = 0L

  def rows: Long = count

  def write(row: UnsafeRow): Unit = {
    val end = Math.addExact(used + 4, row.getSizeInBytes)
    if (end > buffer.length)
      buffer = Arrays.copyOf(buffer, end.max((2 * buffer.length).min(RowSink.BufferBytes)))
    Platform.putInt(buffer, Platform.BYTE_ARRAY_OFFSET + used, row.getSizeInBytes)
    row.writeToMemory(buffer, Platform.BYTE_ARRAY_OFFSET + used + 4)
    used = end
    count += 1
    if (used >= RowSink.BatchBytes) flush()
  }

  private def flush(): Unit = if (used > 0) {
    if (handle.isEmpty) handle = Some(open())
    Core.writeRows(handle.get, buffer, used)
    used = 0
  }

  /** The core's reply to the request that ends this sink, unless it never got a row. */
  def finish(request: String, fields: (String, Any)*): Option[Packed] = {
    flush()
    handle.map(sink => Core.call("task", request, ("sink" -> sink) +: fields: _*).packed)
  }

  /** Deletes whatever an unfinished sink has written. */
  override def close(): Unit = handle.foreach(_.close())
}

private object RowSink {

  /** Small enough to stay in the processor's cache while its columns are taken apart. */
  private val BatchBytes = 1 << 20

  /** With room for the row that fills a batch. */
  private val BufferBytes = BatchBytes + (64 << 10)
}

/**
 * Writes rows to a table's files.
 *
 * @param origin
 *   the core's `RowOrigin`: inserted or updated
 */
final class FileSink(target: TaskTarget, origin: String, recordsChanges: Boolean)
    extends RowSink(() =>
      Core
        .call(
          "task",
          "openWriter",
          "target" -> target,
          "origin" -> origin,
          "recordsChanges" -> recordsChanges)
        .handle) {

  /** The core's `Written`. */
  def finish(): Option[Packed] = {
    val written = finish("finishWriter")
    Option(TaskContext.get()).map(_.taskMetrics().outputMetrics).foreach { metrics =>
      metrics.setRecordsWritten(metrics.recordsWritten + rows)
    }
    written
  }
}
