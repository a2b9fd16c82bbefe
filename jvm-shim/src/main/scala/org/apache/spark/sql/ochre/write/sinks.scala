package org.apache.spark.sql.ochre.write

import java.nio.{ByteBuffer, ByteOrder}

import com.google.protobuf.ByteString
import dev.ochre.wire

import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.ochre.bridge.{Core, Handle}
import org.apache.spark.sql.ochre.storage.Store

/** Hands rows to the core in batches. The native object is only made once there is a row. */
abstract class NativeSink(open: () => wire.Handle) extends AutoCloseable {
  private var handle = Option.empty[Handle]

  protected def flush(): Unit

  protected def send(bytes: Array[Byte], length: Int): Unit = {
    if (handle.isEmpty) handle = Some(new Handle(open()))
    Core.write(handle.get, bytes, length)
  }

  /** What the core made of the rows, unless it never got one. */
  def finish(): Option[ByteString] = {
    flush()
    handle.map { sink =>
      val outcome = Core.tasks.finishSink(sink.ref)
      SqlTab.count(outcome)
      outcome.packed
    }
  }

  /** Deletes whatever an unfinished sink has written. */
  override def close(): Unit = handle.foreach(_.close())
}

class RowSink(open: () => wire.Handle) extends NativeSink(open) {
  private val buffer = new RowBuffer
  private var count = 0L

  def rows: Long = count

  def write(row: UnsafeRow): Unit = {
    buffer.add(row)
    count += 1
    if (buffer.isFull) flush()
  }

  override protected def flush(): Unit = buffer.drain(send)
}

/** Writes rows to a table's files. */
final class FileSink(target: TaskTarget)
    extends RowSink(() => Core.tasks.openWriter(target.request()(_)))

/** Takes the new values of rows that are updated in place: each row's file, its position, and a struct of the values. */
final class PatchSink(target: TaskTarget, marks: ByteString)
    extends RowSink(() =>
      Core.tasks.openPatches { implicit lender =>
        wire.OpenPatchesRequest(
          writer = target.request(),
          marks = marks,
          tasks = TaskPlace.tasksOfStage)
      })

/** Tells the core what becomes of each row that a statement finds. */
final class MarkSink(store: Store, marks: ByteString)
    extends NativeSink(() =>
      Core.tasks.openMarks { implicit lender =>
        wire.OpenMarksRequest(store = store.encoded, marks = marks, tasks = TaskPlace.tasksOfStage)
      }) {
  private val buffer = ByteBuffer.allocate(64 << 10).order(ByteOrder.LITTLE_ENDIAN)

  /** `fate` is the number of a `wire.Fate`, and `source` is -1 if no source row matched. */
  def mark(file: Long, position: Long, fate: Int, source: Long): Unit = {
    buffer.putLong(file).putLong(position).putLong(fate.toLong).putLong(source)
    if (!buffer.hasRemaining) flush()
  }

  override protected def flush(): Unit = if (buffer.position() > 0) {
    send(buffer.array, buffer.position())
    buffer.clear()
  }
}
