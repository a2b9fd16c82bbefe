package org.apache.spark.sql.ochre

import org.apache.spark.sql.catalyst.expressions.{Attribute, CommonExpressionRef, Expression, With}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, SupportsSubquery}
import org.apache.spark.sql.classic.{DataFrame, Dataset, SparkSession}

/** Small services of Catalyst that many parts need. */
object Plans {

  /** Lets the analyzer resolve expressions against the output of some plans. */
  private final case class Resolving(held: Seq[Expression], children: Seq[LogicalPlan])
      extends LogicalPlan
      with SupportsSubquery {
    override def output: Seq[Attribute] = Nil

    override protected def withNewChildrenInternal(plans: IndexedSeq[LogicalPlan]): LogicalPlan =
      copy(children = plans)
  }

  def frame(spark: SparkSession, plan: LogicalPlan): DataFrame = Dataset.ofRows(spark, plan)

  def analyze(spark: SparkSession, plan: LogicalPlan): LogicalPlan =
    spark.sessionState.executePlan(plan).analyzed

  /** With values for what only the optimizer can work out, such as `current_date()` and `current_user()`. */
  def evaluable(spark: SparkSession, analyzed: LogicalPlan): LogicalPlan =
    spark.sessionState.optimizer.FinishAnalysis(analyzed)

  /** Resolves what can be. Whatever cannot comes back unresolved, for the caller to report. */
  def resolve(
      spark: SparkSession,
      expressions: Seq[Expression],
      scope: LogicalPlan*): Seq[Expression] =
    if (expressions.isEmpty) Nil
    else {
      val resolved = spark.sessionState.analyzer.execute(Resolving(expressions, scope))
      resolved.collectFirst { case resolving: Resolving => resolving.held }.getOrElse(expressions)
    }

  /** Without the shared subexpressions that only the optimizer can evaluate or resolve again. */
  def inlined(expression: Expression): Expression = expression.transformUp {
    case With(body, shared) =>
      val values = shared.map(value => value.id -> value.child).toMap
      body.transform { case use: CommonExpressionRef => values.getOrElse(use.id, use) }
  }

  /** Splits nested uses of a binary operator without recursion, since chains can be very long. */
  def flatten(root: Expression)(
      split: PartialFunction[Expression, (Expression, Expression)]): Seq[Expression] = {
    val parts = Seq.newBuilder[Expression]
    var pending = List(root)
    while (pending.nonEmpty) {
      pending = split.lift(pending.head) match {
        case Some((left, right)) => left :: right :: pending.tail
        case None =>
          parts += pending.head
          pending.tail
      }
    }
    parts.result()
  }
}
