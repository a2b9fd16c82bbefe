package org.apache.spark.sql.ochre.table

import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions.{
  Attribute,
  Expression,
  LambdaFunction,
  UnresolvedNamedLambdaVariable
}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, SupportsSubquery}
import org.apache.spark.sql.ochre.compat.SparkSession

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

  /** The paths of the columns in parsed SQL. Inside a lambda, a column and a parameter look alike until they are resolved. */
  def columnsIn(parsed: Expression): Seq[Seq[String]] = parsed match {
    case UnresolvedAttribute(path) => Seq(path)
    case name: UnresolvedNamedLambdaVariable => Seq(name.nameParts)
    case LambdaFunction(body, parameters, _) =>
      columnsIn(body).filterNot(path => parameters.exists(_.name.equalsIgnoreCase(path.head)))
    case _ => parsed.children.flatMap(columnsIn)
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
