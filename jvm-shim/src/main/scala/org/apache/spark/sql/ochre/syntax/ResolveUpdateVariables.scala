package org.apache.spark.sql.ochre.syntax

import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, OneRowRelation, UpdateTable}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.table.Plans
import org.apache.spark.sql.ochre.write.{Assigned, DmlTarget}

/** Spark looks for the session's variables in every statement but UPDATE. */
object ResolveUpdateVariables extends Rule[LogicalPlan] {
  override def apply(plan: LogicalPlan): LogicalPlan = plan.resolveOperatorsUp {
    case update: UpdateTable if !update.resolved && DmlTarget.find(update.table).isDefined =>
      def resolved(expression: Expression) = expression.transformUp {
        case name: UnresolvedAttribute
            if !Assigned.isDefaultKeyword(name) && update.table
              .resolve(name.nameParts, conf.resolver)
              .isEmpty =>
          Plans
            .resolve(SparkSession.active, Seq(name), OneRowRelation())
            .find(_.resolved)
            .getOrElse(name)
      }
      update.copy(
        assignments = update.assignments.map(one => one.copy(value = resolved(one.value))),
        condition = update.condition.map(resolved))
  }
}
