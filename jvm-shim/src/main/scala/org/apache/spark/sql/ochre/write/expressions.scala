package org.apache.spark.sql.ochre.write

import dev.ochre.wire.ErrorClass

import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen._
import org.apache.spark.sql.catalyst.expressions.codegen.Block._
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.Classified
import org.apache.spark.sql.types.{DataType, LongType}

/** Fails the write. `child` lists the row's values. */
private final case class Refuse(check: RowCheck.Refusal, child: Expression, dataType: DataType)
    extends UnaryExpression {
  override def nullable: Boolean = true
  override def foldable: Boolean = false
  override def prettyName: String = "refuse"

  def fail(values: Any): Unit = throw check.error(values.toString)

  override def eval(input: InternalRow): Any = fail(child.eval(input))

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val self = context.addReferenceObj("refuse", this)
    nullSafeCodeGen(context, result, message => s"$self.fail($message);")
  }

  override protected def withNewChildInternal(message: Expression): Expression =
    copy(child = message)
}

/** A cast whose overflow is reported as that of an assignment. `about` are the two types and the column. */
private final case class OnOverflow(child: Expression, about: Seq[String]) extends UnaryExpression {
  override def dataType: DataType = child.dataType

  def fail(): Unit = {
    val message =
      s"Failed to write a value of ${about(0)} type into the ${about(1)} type column ${about(2)} due to an overflow."
    throw Errors.invalid(ErrorClass.DELTA_CAST_OVERFLOW_IN_TABLE_WRITE, message, about: _*)
  }

  override def eval(input: InternalRow): Any =
    try child.eval(input)
    catch { case failure: ArithmeticException if isOverflow(failure) => fail() }

  def isOverflow(failure: ArithmeticException): Boolean = failure match {
    case Classified(name) =>
      Seq("CAST_OVERFLOW", "NUMERIC_VALUE_OUT_OF_RANGE").exists(name.startsWith)
    case _ => false
  }

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val (self, cast) = (context.addReferenceObj("onOverflow", this), child.genCode(context))
    result.copy(code = code"""
      boolean ${result.isNull} = true;
      ${CodeGenerator.javaType(dataType)} ${result.value} = ${CodeGenerator.defaultValue(dataType)};
      try {
        ${cast.code}
        ${result.isNull} = ${cast.isNull};
        ${result.value} = ${cast.value};
      } catch (ArithmeticException failure) {
        if ($self.isOverflow(failure)) $self.fail();
        throw failure;
      }""")
  }

  override protected def withNewChildInternal(cast: Expression): Expression = copy(child = cast)
}

/**
 * Distinct values `next + n × step`. Of every `lanes` × tasks values of n, each task of a stage takes
 * the one at `lane`, so that several of these can draw on one sequence.
 */
private final case class IdentityValue(next: Long, step: Long, lane: Int, lanes: Int)
    extends LeafExpression
    with Nondeterministic
    with CodegenFallback {
  @transient private var n = 0L
  @transient private var stride = 0L

  override def dataType: DataType = LongType
  override def nullable: Boolean = false
  override def stateful: Boolean = true

  override def withNewChildrenInternal(children: IndexedSeq[Expression]): Expression = copy()

  override protected def initializeInternal(partitionIndex: Int): Unit = {
    // The task's own number, since a partition's index repeats across the sides of a union.
    val task = Option(TaskContext.get())
    n = task.fold(0L)(_.partitionId().toLong) * lanes + lane
    stride = task.fold(1L)(_.numPartitions().toLong) * lanes
  }

  override protected def evalInternal(input: InternalRow): Any = {
    val value = Math.addExact(next, Math.multiplyExact(n, step))
    n += stride
    value
  }
}
