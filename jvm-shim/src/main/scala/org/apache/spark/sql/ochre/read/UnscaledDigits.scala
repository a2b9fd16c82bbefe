package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

/** A decimal's digits as a long, which is at most `most` away from zero. */
private final case class Unscaled(value: Expression, most: BigInt)

/**
 * Turns arithmetic on decimals into arithmetic on their digits, where Spark would round nothing and every
 * step fits a long.
 *
 * @param magnitudes
 *   how far from zero the digits of some columns are at most
 */
private final class UnscaledDigits(magnitudes: Map[ExprId, BigInt]) {
  def of(expression: Expression): Option[Unscaled] = {
    val scale = scaleOf(expression)
    def both(step: BinaryArithmetic)(join: (Expression, Expression) => Expression) =
      for (left <- at(scale, step.left); right <- at(scale, step.right))
        yield Unscaled(join(left.value, right.value), left.most + right.most)
    def oneOf(choices: Seq[Expression])(choose: Seq[Expression] => Expression) = {
      val all = choices.flatMap(at(scale, _))
      Option.when(all.length == choices.length)(
        Unscaled(choose(all.map(_.value)), all.map(_.most).max))
    }
    val unscaled = (expression, expression.dataType) match {
      case (column: Attribute, _: IntegralType) =>
        magnitudes.get(column.exprId).map(Unscaled(Cast(column, LongType), _))
      case (column: Attribute, _: DecimalType) =>
        magnitudes.get(column.exprId).map(Unscaled(UnscaledValue(column), _))
      case (_, other) if !other.isInstanceOf[DecimalType] => None
      case (Literal(null, _), _) => Some(Unscaled(Literal(null, LongType), 0))
      case (Literal(number: Decimal, _), _) if number.toJavaBigDecimal.scale == scale =>
        Some(constant(number.toJavaBigDecimal.unscaledValue))
      case (cast: Cast, wider) if Cast.canUpCast(cast.child.dataType, wider) =>
        at(scale, cast.child)
      case (minus: UnaryMinus, _) => of(minus.child).map(it => it.copy(UnaryMinus(it.value)))
      case (add: Add, _) => both(add)(Add(_, _))
      case (subtract: Subtract, _) => both(subtract)(Subtract(_, _))
      case (times: Multiply, _) if scale == scaleOf(times.left) + scaleOf(times.right) =>
        for (left <- of(times.left); right <- of(times.right)) yield product(left, right)
      case (Coalesce(choices), _) => oneOf(choices)(Coalesce(_))
      case (If(test, yes, no), _) if Harmless(test) =>
        oneOf(Seq(yes, no))(it => If(test, it.head, it.last))
      case (CaseWhen(branches, other), _) if branches.forall(it => Harmless(it._1)) =>
        oneOf(branches.map(_._2) ++ other) { values =>
          CaseWhen(branches.map(_._1).zip(values), other.map(_ => values.last))
        }
      case _ => None
    }
    unscaled.filter(_.most.isValidLong)
  }

  /** With so many digits after the point, which must not be fewer than it has. */
  private def at(scale: Int, expression: Expression): Option[Unscaled] =
    scale - scaleOf(expression) match {
      case 0 => of(expression)
      case more if more < 0 || more > Decimal.MAX_LONG_DIGITS => None
      case more =>
        of(expression).map(product(_, constant(BigInt(10).pow(more)))).filter(_.most.isValidLong)
    }

  private def constant(digits: BigInt) = Unscaled(Literal(digits.toLong), digits.abs)

  private def product(left: Unscaled, right: Unscaled) =
    Unscaled(Multiply(left.value, right.value), left.most * right.most)

  private def scaleOf(expression: Expression): Int = expression.dataType match {
    case decimal: DecimalType => decimal.scale
    case _ => 0
  }
}
