package org.apache.spark.sql.ochre.write

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.plans.logical.{LocalRelation, LogicalPlan}
import org.apache.spark.sql.execution.{SparkPlan, SparkStrategy, UnaryExecNode}
import org.apache.spark.sql.ochre.compat.SparkSession

/** The rows of a source that the driver holds. To broadcast its own node for them, Spark would run a job that fetches them back. */
private final case class DriverSourceExec(child: SparkPlan) extends UnaryExecNode {
  override def output: Seq[Attribute] = child.output

  override protected def doExecute(): RDD[InternalRow] = child.execute()

  override def executeCollectIterator(): (Long, Iterator[InternalRow]) = {
    val rows = child.executeCollect()
    (rows.length.toLong, rows.iterator)
  }

  override protected def withNewChildInternal(rows: SparkPlan): SparkPlan = copy(rows)
}

private object PlanDriverSources extends SparkStrategy {
  def install(spark: SparkSession): Unit = {
    val methods = spark.sessionState.experimentalMethods
    methods.synchronized(
      if (!methods.extraStrategies.contains(this)) methods.extraStrategies :+= this)
  }

  override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
    case rows: LocalRelation if rows.output.exists(_.name == MaterializedSource.Number) =>
      val spark = org.apache.spark.sql.SparkSession.active.asInstanceOf[SparkSession]
      spark.sessionState.planner.BasicOperators(rows).map(DriverSourceExec(_))
    case _ => Nil
  }
}
