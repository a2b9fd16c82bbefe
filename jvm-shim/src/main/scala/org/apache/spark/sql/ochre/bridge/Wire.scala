package org.apache.spark.sql.ochre.bridge

import java.io.DataInputStream

import com.google.protobuf.{ByteString, UnsafeByteOperations}
import dev.ochre.wire
import org.roaringbitmap.longlong.Roaring64NavigableMap

/** Between Scala's collections and the schema's small messages. */
object Wire {
  val Done: wire.Empty = wire.Empty()

  /** An option whose value is null was not given. PySpark passes None on so. */
  def entries(values: Iterable[(String, String)]): Seq[wire.Entry] =
    values.toSeq.collect {
      case (key, value) if value != null => wire.Entry(key = key, value = value)
    }

  def map(entries: Seq[wire.Entry]): Map[String, String] =
    entries.map(entry => entry.key -> entry.value).toMap

  def paths(columns: Seq[Seq[String]]): Seq[wire.ColumnPath] =
    columns.map(names => wire.ColumnPath(names = names))

  /** The array must not change afterwards. */
  def content(bytes: Array[Byte]): wire.Content =
    wire.Content(value = UnsafeByteOperations.unsafeWrap(bytes))

  def bitmap(portable: ByteString): Roaring64NavigableMap = {
    val numbers = new Roaring64NavigableMap
    numbers.deserializePortable(new DataInputStream(portable.newInput()))
    numbers
  }
}
