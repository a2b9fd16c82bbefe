package org.apache.spark.sql.ochre.write

import java.util.Arrays

import org.apache.spark.sql.catalyst.expressions.{BoundReference, Expression, UnsafeProjection}
import org.apache.spark.sql.execution.vectorized.WritableColumnVector
import org.apache.spark.sql.ochre.bridge.Core
import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.UTF8String

/** Writes batches to a table's files, laid out as `column_buffers.rs` describes. `columns` are the table's, bound to a batch. */
private final class BatchSink(target: TaskTarget, columns: Seq[Expression])
    extends NativeSink(() =>
      Core.tasks.openWriter(
        target.request(columns.indices.filter(at => BatchSink.takesAsColumn(columns(at))))(_))) {
  import BatchSink._

  private val (passed, computed) = columns.partition(takesAsColumn)
  private lazy val compute = UnsafeProjection.create(computed)
  private[this] var buffer = new Array[Byte](64 << 10)
  private[this] var used = 0
  private var count = 0L

  def rows: Long = count

  override protected def flush(): Unit = ()

  def write(batch: ColumnarBatch): Unit = {
    var (from, step) = (0, batch.numRows.min(MaxRows))
    while (from < batch.numRows) {
      val length = step.min(batch.numRows - from)
      if (fill(batch, from, length)) {
        send(buffer, used)
        from += length
      } else step = length / 2
    }
    count += batch.numRows
  }

  /** False if there are several rows, and they are too long to go together. */
  private def fill(batch: ColumnarBatch, from: Int, length: Int): Boolean = {
    used = 0
    Platform.putInt(buffer, take(4), length)
    val limit = if (length == 1) Int.MaxValue else MaxBytes
    passed.forall { column =>
      add(
        batch.column(column.asInstanceOf[BoundReference].ordinal),
        column.dataType,
        from,
        length,
        limit)
      used <= limit
    } && (computed.isEmpty || (from until from + length).forall { at =>
      val row = compute(batch.getRow(at))
      val start = take(4 + row.getSizeInBytes)
      Platform.putInt(buffer, start, row.getSizeInBytes)
      row.writeToMemory(buffer, start + 4)
      used <= limit
    })
  }

  /** Makes room for some more bytes, which may replace the buffer, and gives their address in it. */
  private def take(bytes: Int): Long = {
    val start = used
    used = Math.addExact(used, bytes)
    if (used > buffer.length)
      buffer = Arrays.copyOf(buffer, used.max(2 * buffer.length.min(MaxBytes)))
    Platform.BYTE_ARRAY_OFFSET.toLong + start
  }

  private def add(
      vector: ColumnVector,
      dataType: DataType,
      from: Int,
      length: Int,
      limit: Int): Unit = {
    val hasNull = vector.hasNull
    val flags = take(1 + (if (hasNull) length else 0))
    Platform.putBoolean(buffer, flags, hasNull)
    if (hasNull)
      each(length)(at => Platform.putBoolean(buffer, flags + 1 + at, vector.isNullAt(from + at)))
    // A null's place in a dictionary may be anything, so its value is never asked for.
    def isValue(at: Int) = !hasNull || !vector.isNullAt(from + at)
    dataType match {
      case _: StringType | BinaryType =>
        addBytes(vector, dataType == BinaryType, from, length, limit)
      case _ =>
        val start = take(
          length * (if (dataType.isInstanceOf[DecimalType]) 8 else dataType.defaultSize))
        val out = buffer
        dataType match {
          case BooleanType =>
            each(length)(at =>
              if (isValue(at)) Platform.putBoolean(out, start + at, vector.getBoolean(from + at)))
          case ByteType =>
            each(length)(at =>
              if (isValue(at)) Platform.putByte(out, start + at, vector.getByte(from + at)))
          case ShortType =>
            each(length)(at =>
              if (isValue(at)) Platform.putShort(out, start + 2L * at, vector.getShort(from + at)))
          case IntegerType | DateType =>
            each(length)(at =>
              if (isValue(at)) Platform.putInt(out, start + 4L * at, vector.getInt(from + at)))
          case FloatType =>
            each(length)(at =>
              if (isValue(at)) Platform.putFloat(out, start + 4L * at, vector.getFloat(from + at)))
          case DoubleType =>
            each(length)(at =>
              if (isValue(at))
                Platform.putDouble(out, start + 8L * at, vector.getDouble(from + at)))
          // Spark's own vectors hold the digits of these as longs.
          case decimal: DecimalType
              if decimal.precision <= Decimal.MAX_INT_DIGITS || !vector
                .isInstanceOf[WritableColumnVector] =>
            each(length) { at =>
              if (isValue(at))
                Platform.putLong(
                  out,
                  start + 8L * at,
                  vector.getDecimal(from + at, decimal.precision, decimal.scale).toUnscaledLong)
            }
          case _ =>
            each(length)(at =>
              if (isValue(at)) Platform.putLong(out, start + 8L * at, vector.getLong(from + at)))
        }
    }
  }

  private def addBytes(
      vector: ColumnVector,
      isBinary: Boolean,
      from: Int,
      length: Int,
      limit: Int): Unit = {
    val (offsets, hasNull) = (take(4 * (length + 1)), vector.hasNull)
    val first = used
    Platform.putInt(buffer, offsets, 0)
    val values = new ByteValues(vector, isBinary)
    var at = 0
    while (at < length && used <= limit) {
      if (!hasNull || !vector.isNullAt(from + at)) {
        val value = values(from + at)
        val start = take(value.numBytes)
        value.writeToMemory(buffer, start)
      }
      at += 1
      Platform.putInt(buffer, offsets + 4L * at, used - first)
    }
  }
}

private object BatchSink {
  private val MaxRows = 8192
  private val MaxBytes = 4 << 20
  private val RememberedWords = 1024

  /** Spark copies a word out of its dictionary each time that it is asked, so this asks once. */
  private final class ByteValues(vector: ColumnVector, isBinary: Boolean) {
    private[this] val ids = vector match {
      case own: WritableColumnVector if own.hasDictionary => own.getDictionaryIds
      case _ => null
    }
    private[this] val words = new Array[UTF8String](if (ids == null) 0 else RememberedWords)

    def apply(row: Int): UTF8String = {
      val id = if (ids == null) 0 else ids.getDictId(row)
      if (id >= words.length) read(row)
      else {
        if (words(id) == null) words(id) = read(row)
        words(id)
      }
    }

    private def read(row: Int) =
      if (isBinary) UTF8String.fromBytes(vector.getBinary(row)) else vector.getUTF8String(row)
  }

  def takesAsColumn(column: Expression): Boolean =
    column.isInstanceOf[BoundReference] && (column.dataType match {
      case decimal: DecimalType => decimal.precision <= Decimal.MAX_LONG_DIGITS
      case _: IntegralType | _: StringType | BinaryType | BooleanType | FloatType | DoubleType =>
        true
      case DateType | TimestampType | TimestampNTZType => true
      case _ => false
    })

  private def each(length: Int)(body: Int => Unit): Unit = {
    var at = 0
    while (at < length) {
      body(at)
      at += 1
    }
  }
}
