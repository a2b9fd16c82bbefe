package org.apache.spark.sql.ochre.read

import java.math.BigInteger
import java.nio.{ByteBuffer, ByteOrder, LongBuffer}

import dev.ochre.wire

import org.apache.spark.sql.types._
import org.apache.spark.sql.vectorized.{ColumnarArray, ColumnarMap, ColumnVector}
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.UTF8String

/**
 * A column in the core's memory, read in place. It takes its numbers, and those of the columns inside it, from
 * `layout`. One class serves every type, so that Spark's generated code can inline its calls.
 */
private final class NativeVector(stored: DataType, layout: LongBuffer)
    extends ColumnVector(stored) {
  private[this] val nulls = layout.get().toInt
  private[this] val validity = layout.get()
  private[this] val values = layout.get()
  private[this] val offsets = layout.get()
  private[this] val firstBit = layout.get()
  private[this] val children = NativeVector.inside(stored).map(NativeVector(_, layout)).toArray

  /** The core frees the memory when it is asked for more. */
  override def close(): Unit = ()

  override def hasNull: Boolean = nulls > 0
  override def numNulls: Int = nulls

  // A void column has nothing but nulls, and no bits that say so.
  override def isNullAt(row: Int): Boolean =
    nulls > 0 && (validity == 0 || !bit(validity, firstBit + row))

  override def getBoolean(row: Int): Boolean = bit(values, offsets + row)
  override def getByte(row: Int): Byte = Platform.getByte(null, values + row)
  override def getShort(row: Int): Short = Platform.getShort(null, values + 2L * row)
  override def getInt(row: Int): Int = Platform.getInt(null, values + 4L * row)
  override def getLong(row: Int): Long = Platform.getLong(null, values + 8L * row)
  override def getFloat(row: Int): Float = Platform.getFloat(null, values + 4L * row)
  override def getDouble(row: Int): Double = Platform.getDouble(null, values + 8L * row)

  override def getDecimal(row: Int, precision: Int, scale: Int): Decimal =
    if (isNullAt(row)) null
    else if (precision <= Decimal.MAX_LONG_DIGITS)
      Decimal.createUnsafe(half(row, 0), precision, scale)
    else {
      val digits = ByteBuffer.allocate(16).putLong(half(row, 1)).putLong(half(row, 0)).array
      Decimal(new java.math.BigDecimal(new BigInteger(digits), scale), precision, scale)
    }

  override def getUTF8String(row: Int): UTF8String =
    if (isNullAt(row)) null else UTF8String.fromAddress(null, values + start(row), length(row))

  override def getBinary(row: Int): Array[Byte] =
    if (isNullAt(row)) null else getUTF8String(row).getBytes

  override def getArray(row: Int): ColumnarArray =
    if (isNullAt(row)) null else new ColumnarArray(children(0), start(row), length(row))

  override def getMap(row: Int): ColumnarMap =
    if (isNullAt(row)) null else new ColumnarMap(children(0), children(1), start(row), length(row))

  override def getChild(ordinal: Int): ColumnVector = children(ordinal)

  private def bit(bits: Long, at: Long): Boolean =
    (Platform.getByte(null, bits + (at >>> 3)) >> (at & 7).toInt & 1) != 0

  private def half(row: Int, which: Int): Long =
    Platform.getLong(null, values + 16L * row + 8 * which)

  private def start(row: Int): Int = Platform.getInt(null, offsets + 4L * row)

  private def length(row: Int): Int = start(row + 1) - start(row)
}

private object NativeVector {

  /** They must not be read once the core has been asked for more. */
  def all(types: Seq[DataType], rows: wire.NativeRows): Array[ColumnVector] = {
    val layout = rows.layout.asReadOnlyByteBuffer.order(ByteOrder.LITTLE_ENDIAN).asLongBuffer
    val vectors = types.iterator.map[ColumnVector](apply(_, layout)).toArray
    require(!layout.hasRemaining, "The core gave other columns than it was asked for.")
    vectors
  }

  private def apply(dataType: DataType, layout: LongBuffer): NativeVector = dataType match {
    case own: UserDefinedType[_] => apply(own.sqlType, layout)
    case _ => new NativeVector(dataType, layout)
  }

  private def inside(dataType: DataType): Vector[DataType] = dataType match {
    case struct: StructType => struct.fields.map(_.dataType).toVector
    case array: ArrayType => Vector(array.elementType)
    case map: MapType => Vector(map.keyType, map.valueType)
    // By name, since Spark 3.5 has no such class.
    case _ if dataType.typeName == "variant" => Vector(BinaryType, BinaryType)
    case _ => Vector.empty
  }
}
