package org.apache.spark.sql.ochre.read

import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.catalyst.planning.PhysicalOperation
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, LogicalPlan}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation

/**
 * Tells a scan that the aggregate above it is what Spark will say it is. Spark passes
 * `count(DISTINCT 'x')` on as `count(*)`, so a scan that was not told answers nothing from the log.
 */
object AllowLogAggregates extends Rule[LogicalPlan] {
  override def apply(plan: LogicalPlan): LogicalPlan = plan.transformUp {
    case aggregate: Aggregate if !hasDistinct(aggregate) =>
      aggregate.child match {
        case PhysicalOperation(_, _, relation: DataSourceV2Relation) =>
          Some(relation.table)
            .collect { case table: OchreTable =>
              aggregate.copy(child = aggregate.child.transformUp { case _: DataSourceV2Relation =>
                relation.copy(table = table.underPlainAggregate)
              })
            }
            .getOrElse(aggregate)
        case _ => aggregate
      }
  }

  private def hasDistinct(aggregate: Aggregate): Boolean =
    aggregate.aggregateExpressions.exists(_.exists {
      case function: AggregateExpression => function.isDistinct
      case _ => false
    })
}
