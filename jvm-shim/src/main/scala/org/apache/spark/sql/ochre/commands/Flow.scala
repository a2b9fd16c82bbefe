package org.apache.spark.sql.ochre.commands

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.ochre.write.Assigned

/**
 * Where a statement's values come from. It is never run.
 *
 * @param rows
 *   the target's rows that it concerns, joined to any source
 * @param conditions
 *   those of single clauses
 */
final case class Flow(rows: LogicalPlan, assigned: Seq[Assigned], conditions: Seq[Expression] = Nil)
