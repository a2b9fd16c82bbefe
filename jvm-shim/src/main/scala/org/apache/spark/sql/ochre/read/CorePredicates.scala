package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import dev.ochre.wire
import dev.ochre.wire.Comparison.Operator.{Equal, Greater, GreaterOrEqual, Less, LessOrEqual}

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.ochre.compat.Catalyst
import org.apache.spark.sql.ochre.table.Plans
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.UTF8String

/** Puts Catalyst filters in the core's terms. What has no such form rules nothing out. */
final class CorePredicates(schema: StructType) {
  import CorePredicates._

  def translate(filter: Expression): Terms = translate(filter, depth = 0)

  private def translate(filter: Expression, depth: Int): Terms = {
    def parts(split: PartialFunction[Expression, (Expression, Expression)]) =
      Plans.flatten(filter)(split).map(translate(_, depth + 1))
    filter match {
      case _ if depth >= MaxDepth => Unknown
      case _: And => all(parts { case And(left, right) => (left, right) })
      case _: Or => any(parts { case Or(left, right) => (left, right) })
      case Not(inner) => not(translate(inner, depth + 1))
      case Literal(flag: Boolean, BooleanType) => if (flag) all(Nil) else any(Nil)
      case IsNull(ColumnPath(column)) => isNull(column)
      case IsNotNull(ColumnPath(column)) => not(isNull(column))
      case EqualNullSafe(ColumnPath(column), Literal(null, _)) => isNull(column)
      case EqualNullSafe(ColumnPath(column), Text(value)) =>
        all(Seq(not(isNull(column)), compare(column, "=", value)))
      case EqualNullSafe(literal: Literal, other) if !other.isInstanceOf[Literal] =>
        translate(EqualNullSafe(other, literal), depth)
      case test @ BinaryComparison(ColumnPath(column), Text(value)) =>
        compare(column, test.symbol, value)
      case test @ BinaryComparison(Text(value), ColumnPath(column)) =>
        compare(column, test.symbol.map(Mirrored), value)
      case In(child @ ColumnPath(column), list) if list.forall(_.isInstanceOf[Literal]) =>
        in(column, list.map(_.eval()), child.dataType)
      case InSet(child @ ColumnPath(column), values) => in(column, values.toSeq, child.dataType)
      case IntegerSet(Widened(ColumnPath(column)), values) =>
        Seq(wire.InIntegers(column = column, values = values.encoded))
      case StartsWith(ColumnPath(column), Text(prefix)) =>
        Seq(wire.StartsWith(column = column, prefix = prefix))
      case ColumnPath(column) => compare(column, "=", "true")
      case _ => Unknown
    }
  }

  /** Whether the core's form of a filter is true of just the same rows. */
  def isExact(filter: Expression): Boolean =
    !translate(filter).containsSlice(Unknown) && !filter.exists {
      case list: In => list.list.exists(_.eval() == null)
      case set: InSet => set.hset.contains(null)
      case _ => false
    }

  object ColumnPath {
    def unapply(expression: Expression): Option[Seq[String]] = expression match {
      case column: Attribute if !column.metadata.contains("__metadata_col") =>
        Option.when(schema.getFieldIndex(column.name).isDefined)(Seq(column.name))
      case field: GetStructField => unapply(field.child).map(_ :+ field.extractFieldName)
      case _ => None
    }
  }
}

object CorePredicates {

  /** A little below the core's limit, since some filters become two levels. */
  private val MaxDepth = 120
  private val Mirrored = Map('<' -> '>', '>' -> '<', '=' -> '=')
  private val Operators =
    Map("=" -> Equal, "<" -> Less, "<=" -> LessOrEqual, ">" -> Greater, ">=" -> GreaterOrEqual)

  /** A predicate. Each part comes before the term that joins or negates it. */
  type Terms = Seq[wire.Term]

  val Unknown: Terms = Seq(wire.Unknown())

  /** An integer, perhaps as a wider one that has the same values. */
  object Widened {
    def unapply(expression: Expression): Some[Expression] = expression match {
      case cast: Cast
          if Seq(cast.child, cast).forall(_.dataType.isInstanceOf[IntegralType]) &&
            Cast.canUpCast(cast.child.dataType, cast.dataType) =>
        unapply(cast.child)
      case other => Some(other)
    }
  }

  def all(parts: Seq[Terms]): Terms = parts.flatten :+ wire.AllOf(parts.length)

  private def any(parts: Seq[Terms]): Terms = parts.flatten :+ wire.AnyOf(parts.length)

  private def compare(column: Seq[String], operator: String, value: String): Terms =
    Operators
      .get(operator)
      .fold(Unknown)(known =>
        Seq(wire.Comparison(column = column, operator = known, value = value)))

  private def isNull(column: Seq[String]): Terms = Seq(wire.IsNull(column))

  private def not(predicate: Terms): Terms = predicate :+ wire.Negation()

  /** Leaving nulls out can only keep more files: no row equals one. */
  private def in(column: Seq[String], values: Seq[Any], dataType: DataType): Terms = {
    val texts = values.filter(_ != null).map(text(_, dataType))
    if (texts.contains(None)) Unknown
    else Seq(wire.InList(column = column, values = texts.flatten))
  }

  private object Text {
    def unapply(literal: Literal): Option[String] = text(literal.value, literal.dataType)
  }

  private def text(value: Any, dataType: DataType): Option[String] = (value, dataType) match {
    case (null, _) => None
    case (string: UTF8String, kind: StringType) =>
      Option.when(Catalyst.comparesAsBytes(kind) && Catalyst.isUnicode(string))(string.toString)
    case (decimal: Decimal, _) => Some(decimal.toJavaBigDecimal.toPlainString)
    case (_, BooleanType | DateType | TimestampType | TimestampNTZType | _: NumericType) =>
      Some(value.toString)
    case _ => None
  }
}
