package org.apache.spark.sql.ochre.read

import scala.collection.compat._
import scala.util.Try

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.{
  ConstantFolding,
  NullPropagation,
  UnwrapCastInBinaryComparison
}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LocalRelation}
import org.apache.spark.sql.execution.{InSubqueryExec, ScalarSubquery => FinishedSubquery}

/** Filters whose values become known while the query runs. */
private object RuntimeFilters {

  /** Whether a filter is the keys of a join, which Spark itself does not check rows against. */
  def isOfJoin(filter: Expression): Boolean =
    filter.isInstanceOf[DynamicPruning] || filter.isInstanceOf[JoinedTo]

  def waitsForValues(filter: Expression): Boolean = filter.exists(_.isInstanceOf[PlanExpression[_]])

  /** Such as a comparison with a subquery that found no row. */
  def isNeverTrue(filter: Expression): Boolean = filter match {
    case Literal(null | false, _) => true
    case _ => false
  }

  /** With values in place of its subqueries, which have run. None if it rules nothing out. */
  def known(filter: Expression): Option[Expression] = filter match {
    case DynamicPruningExpression(keys: InSubqueryExec) =>
      keys.values().flatMap(among(keys.child, _))
    case JoinedTo(key, keys, _) =>
      Option(keys.eval()).map(bytes => IntegerSet(key, Keys.parse(bytes.asInstanceOf[Array[Byte]])))
    case _ =>
      simplified(filter.transformUp { case done: FinishedSubquery =>
        Literal(done.eval(), done.dataType)
      })
        .filterNot(waitsForValues)
  }

  private def among(column: Expression, values: Array[Any]): Option[Expression] =
    if (Keys.suit(column.dataType)) {
      val keys = Keys.empty
      values.foreach(value => if (value != null) keys.add(Keys.number(value)))
      Option.when(!keys.settle().isOverflowed)(IntegerSet(column, keys))
    } else simplified(InSet(column, values.toSet))

  /** A comparison through a widening cast becomes one of the column. A value that fails is Spark's to meet. */
  private def simplified(filter: Expression): Option[Expression] = Try {
    val plan = Filter(filter, LocalRelation(filter.references.toSeq))
    ConstantFolding(
      UnwrapCastInBinaryComparison(NullPropagation(ConstantFolding(plan)))).expressions.head
  }.toOption
}
