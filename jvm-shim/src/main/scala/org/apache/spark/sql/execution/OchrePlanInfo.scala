package org.apache.spark.sql.execution

/** Spark makes the SQL tab's picture of a plan only for this package. */
object OchrePlanInfo {
  def of(plan: SparkPlan): SparkPlanInfo = SparkPlanInfo.fromSparkPlan(plan)
}
