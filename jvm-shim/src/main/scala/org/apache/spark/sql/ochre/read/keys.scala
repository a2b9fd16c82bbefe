package org.apache.spark.sql.ochre.read

import java.nio.{ByteBuffer, ByteOrder}
import java.util.Arrays

import com.google.protobuf.{ByteString, UnsafeByteOperations}

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.TypedImperativeAggregate
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenFallback
import org.apache.spark.sql.catalyst.trees.UnaryLike
import org.apache.spark.sql.types._

/** The keys of a join, without a box for each. It gives up once there are too many to send to every task. */
private final class Keys(private var values: Array[Long]) {
  private var count = Option(values).fold(0)(_.length)

  def isOverflowed: Boolean = values == null

  def add(key: Long): Unit = {
    if (!isOverflowed && count == values.length) {
      settle()
      if (!isOverflowed) values = Arrays.copyOf(values, (2 * count).max(1024))
    }
    if (!isOverflowed) {
      values(count) = key
      count += 1
    }
  }

  def addAll(other: Keys): Keys = {
    if (other.isOverflowed) values = null
    else (0 until other.count).foreach(at => add(other.values(at)))
    this
  }

  /** Sorts them and drops the repeats. */
  def settle(): Keys = {
    if (!isOverflowed) {
      Arrays.sort(values, 0, count)
      var (at, kept) = (0, 0)
      while (at < count) {
        values(kept) = values(at)
        if (kept == 0 || values(kept - 1) != values(at)) kept += 1
        at += 1
      }
      count = kept
      if (count > Keys.Most) values = null
    }
    this
  }

  /** They must be settled. */
  def contains(key: Long): Boolean = Arrays.binarySearch(values, 0, count, key) >= 0

  def bytes: Array[Byte] = {
    val buffer = ByteBuffer.allocate(8 * count).order(ByteOrder.LITTLE_ENDIAN)
    buffer.asLongBuffer.put(values, 0, count)
    buffer.array
  }

  lazy val encoded: ByteString = UnsafeByteOperations.unsafeWrap(bytes)

  override def toString: String = s"$count keys"
}

private object Keys {
  private val Most = 1 << 20

  /** Whether the values of a type are whole numbers to Spark and to the core. */
  def suit(dataType: DataType): Boolean = dataType match {
    case _: IntegralType | DateType | TimestampType | TimestampNTZType => true
    case _ => false
  }

  def empty: Keys = new Keys(Array.emptyLongArray)

  def overflowed: Keys = new Keys(null)

  def parse(bytes: Array[Byte]): Keys = {
    val values = new Array[Long](bytes.length / 8)
    ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asLongBuffer.get(values)
    new Keys(values)
  }

  def number(value: Any): Long = value.asInstanceOf[Number].longValue
}

/** A column is one of some settled keys. Only the driver evaluates it. */
private final case class IntegerSet(child: Expression, keys: Keys)
    extends UnaryExpression
    with Predicate
    with CodegenFallback {
  override protected def nullSafeEval(value: Any): Any = keys.contains(Keys.number(value))

  override protected def withNewChildInternal(other: Expression): Expression = copy(child = other)
}

/** Tells the scan below that a join will drop each row whose `key` is not among the `keys`. To Spark it is true. */
private final case class JoinedTo(key: Expression, keys: Expression, sourceKey: ExprId)
    extends BinaryExpression
    with Predicate
    with CodegenFallback {
  override def left: Expression = key
  override def right: Expression = keys
  override def nullable: Boolean = false
  override def eval(row: InternalRow): Any = true
  override def stringArgs: Iterator[Any] = Iterator(key, keys)

  override lazy val canonicalized: Expression =
    JoinedTo(key.canonicalized, keys.canonicalized, ExprId(0))

  override protected def withNewChildrenInternal(one: Expression, other: Expression): Expression =
    copy(key = one, keys = other)
}

/** The bytes of a column's settled [[Keys]], or null if they are too many. */
private final case class CollectKeys(
    child: Expression,
    mutableAggBufferOffset: Int = 0,
    inputAggBufferOffset: Int = 0)
    extends TypedImperativeAggregate[Keys]
    with UnaryLike[Expression] {
  override def dataType: DataType = BinaryType
  override def nullable: Boolean = true
  override def createAggregationBuffer(): Keys = Keys.empty

  override def update(keys: Keys, row: InternalRow): Keys = {
    val value = child.eval(row)
    if (value != null) keys.add(Keys.number(value))
    keys
  }

  override def merge(keys: Keys, more: Keys): Keys = keys.addAll(more)

  override def eval(keys: Keys): Array[Byte] = if (keys.settle().isOverflowed) null else keys.bytes

  /** One byte stands for too many. */
  override def serialize(keys: Keys): Array[Byte] = Option(eval(keys)).getOrElse(new Array[Byte](1))

  override def deserialize(bytes: Array[Byte]): Keys =
    if (bytes.length == 1) Keys.overflowed else Keys.parse(bytes)

  override def withNewMutableAggBufferOffset(offset: Int): CollectKeys =
    copy(mutableAggBufferOffset = offset)

  override def withNewInputAggBufferOffset(offset: Int): CollectKeys =
    copy(inputAggBufferOffset = offset)

  override protected def withNewChildInternal(other: Expression): Expression = copy(child = other)
}
