package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, LogicalPlan}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.FastPath
import org.apache.spark.sql.types._

/**
 * Has Spark add up a table's decimals as longs, where the log's bounds and row count show that nothing
 * overflows. Spark knows only the types, and so makes several objects a row for any of over 8 digits.
 */
private object DecimalSums extends Rule[LogicalPlan] {

  /** Subqueries too, so that a copy of a part of the plan stays equal to it and is reused. */
  override def apply(plan: LogicalPlan): LogicalPlan =
    if (!LateRules.isWholeBatchQuery(plan) || CometScans.isLoaded(conf)) plan
    else {
      plan.transformUpWithSubqueries { case group: Aggregate =>
        OverScan.unapply(group.child).fold(group)(rewritten(group, _))
      }
    }

  private def rewritten(group: Aggregate, scanned: Scanned): Aggregate = {
    val calls = group.aggregateExpressions.flatMap(_.collect { case DecimalCall(call) => call })
    lazy val digits =
      new UnscaledDigits(magnitudes(scanned, AttributeSet(calls.map(_.aggregateFunction))))
    val changed = group.aggregateExpressions.map(_.transformUp { case DecimalCall(call) =>
      FastPath.DecimalSums
        .attempt(conf, scanned.scan.detours, "the log does not show that the sum fits a long") {
          for {
            rows <- scanned.scan.repeatableRows
            // The log is read here, under the session's own settings.
            known = digits
            whole <- checkingOverflow(overLongs(call, rows, known))
          } yield whole
        }
        .getOrElse(call)
    })
    group.copy(aggregateExpressions = changed.collect { case it: NamedExpression => it })
  }

  private object DecimalCall {
    def unapply(call: AggregateExpression): Option[AggregateExpression] =
      call.aggregateFunction match {
        case _: Sum | _: Average if !call.isDistinct && call.deterministic =>
          Option.when(call.dataType.isInstanceOf[DecimalType])(call)
        case _ => None
      }
  }

  /** Should a table's statistics be false, the query fails, and gives no wrong sum. */
  private def checkingOverflow[T](build: => T): T =
    SQLConf.withExistingConf(conf.copy(SQLConf.ANSI_ENABLED -> true))(build)

  private def overLongs(
      call: AggregateExpression,
      rows: Long,
      digits: UnscaledDigits): Option[Expression] = {
    val function = call.aggregateFunction
    def called(it: AggregateFunction) = it.toAggregateExpression(isDistinct = false, call.filter)
    digits.of(function.children.head).filter(it => (it.most * rows).isValidLong).map { term =>
      def total(as: DataType) = {
        val decimal = as.asInstanceOf[DecimalType]
        new MakeDecimal(called(Sum(term.value)), decimal.precision, decimal.scale)
      }
      function match {
        // Spark's own formula, so that it rounds alike.
        case average: Average =>
          val parts = Map(
            average.sum.exprId -> total(average.sumDataType),
            average.count.exprId -> called(Count(term.value)))
          average.evaluateExpression.transformUp { case part: Attribute => parts(part.exprId) }
        case _ => total(function.dataType)
      }
    }
  }

  /** For those of the `wanted` columns that are numbers of the table's own. */
  private def magnitudes(scanned: Scanned, wanted: AttributeSet): Map[ExprId, BigInt] = {
    val byType = scanned.relation.output
      .filter(it => wanted.contains(it) && scanned.scan.definition.schema.exists(_.name == it.name))
      .flatMap { column =>
        Some(column.dataType).collect {
          case decimal: DecimalType => column -> BigInt(10).pow(decimal.precision)
          case whole: IntegralType => column -> BigInt(2).pow(8 * whole.defaultSize - 1)
        }
      }
    val byLog = scanned.scan.magnitudes(byType.map(_._1.name))
    byType
      .zip(byLog)
      .map { case ((column, most), logged) =>
        column.exprId -> logged.fold(most)(most.min(_))
      }
      .toMap
  }
}
