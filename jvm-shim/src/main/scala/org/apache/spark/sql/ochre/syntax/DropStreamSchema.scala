package org.apache.spark.sql.ochre.syntax

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.table.Entries
import org.apache.spark.sql.ochre.compat.{Resolution, SparkSession}
import org.apache.spark.sql.ochre.table.Plans

/** A stream may state the table's own schema, which Spark would refuse for a source like ours. */
object DropStreamSchema extends Rule[LogicalPlan] {
  override def apply(plan: LogicalPlan): LogicalPlan = plan.resolveOperatorsUp {
    case Resolution.StreamWithSchema(format, stated, plain) if Entries.isDelta(Some(format)) =>
      val own = Plans.analyze(SparkSession.active, plain).schema
      if (!DataTypeUtils.equalsIgnoreNullability(stated, own)) {
        val message = s"A stream's schema must be the table's, ${own.simpleString}. Leave it out."
        throw Errors.invalid(ErrorClass.DELTA_READ_SOURCE_SCHEMA_CONFLICT, message)
      }
      plain
  }
}
