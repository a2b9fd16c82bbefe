package org.apache.spark.sql.ochre.write

import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.ochre.core.{Core, Handle, Packed}

/** Hands rows to the core in batches. The native object is only made once there is a row. */
class RowSink(open: () => Handle) extends AutoCloseable {
  private var handle = Option.empty[Handle]
  private val buffer = new RowBuffer
  private var count = 0L

  def rows: Long = count

  def write(row: UnsafeRow): Unit = {
    buffer.add(row)
    count += 1
    if (buffer.isFull) flush()
  }

  private def flush(): Unit = buffer.drain { (bytes, length) =>
    if (handle.isEmpty) handle = Some(open())
    Core.writeRows(handle.get, bytes, length)
  }

  /** The core's reply to the request that ends this sink, unless it never got a row. */
  def finish(request: String, fields: (String, Any)*): Option[Packed] = {
    flush()
    handle.map(sink => Core.call("task", request, ("sink" -> sink) +: fields: _*).packed)
  }

  /** Deletes whatever an unfinished sink has written. */
  override def close(): Unit = handle.foreach(_.close())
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
