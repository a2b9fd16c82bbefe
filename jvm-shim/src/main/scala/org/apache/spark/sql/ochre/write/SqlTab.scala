package org.apache.spark.sql.ochre.write

import java.util.Locale

import scala.collection.compat._

import dev.ochre.wire

import org.apache.spark.{SparkContext, TaskContext}
import org.apache.spark.sql.execution.{ExplainMode, OchrePlanInfo, SparkPlanInfo, SQLExecution}
import org.apache.spark.sql.execution.metric.{SQLMetricInfo, SQLMetrics}
import org.apache.spark.sql.execution.ui.SparkListenerSQLAdaptiveExecutionUpdate
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store

/** Shows one operation's commits in the entry of the SQL tab that it runs under. */
final class SqlTab(spark: SparkSession, store: Store) {
  private var shown = Option.empty[SparkPlanInfo]

  /** Only the commit tells which counts there are, so the plan gets a node more, as an adaptive one does. */
  def show(commit: wire.Commit): Unit = {
    val context = spark.sparkContext
    for {
      id <- Option(context.getLocalProperty(SQLExecution.EXECUTION_ID_KEY))
      execution <- Option(SQLExecution.getQueryExecution(id.toLong))
    } {
      val counts = commit.metrics.flatMap(entry =>
        entry.value.toLongOption.map(SqlTab.metric(context, entry.key, _)))
      val infos = counts.map(count => new SQLMetricInfo(count.name.get, count.id, count.metricType))
      val (name, below) =
        (s"Commit ${commit.operation}", shown.getOrElse(OchrePlanInfo.of(execution.executedPlan)))
      shown = Some(
        new SparkPlanInfo(
          name,
          s"$name: version ${commit.version} of $store",
          Seq(below),
          Map.empty,
          infos))
      val text =
        execution.explainString(ExplainMode.fromString(spark.sessionState.conf.uiExplainMode))
      context.listenerBus.post(SparkListenerSQLAdaptiveExecutionUpdate(id.toLong, text, shown.get))
      SQLMetrics.postDriverMetricUpdates(context, id, counts)
    }
  }
}

object SqlTab {

  /** Names the jobs and queries of a step, after whatever the user calls them. */
  def step[T](spark: SparkSession, description: String)(body: => T): T = {
    val context = spark.sparkContext
    val before = context.getLocalProperty(SparkContext.SPARK_JOB_DESCRIPTION)
    context.setJobDescription(
      (description +: Option(before).filter(_.nonEmpty).toSeq).mkString("\n"))
    try body
    finally context.setJobDescription(before)
  }

  /** Adds to what this thread's task has read and written. */
  def count(outcome: wire.Outcome): Unit =
    Option(TaskContext.get()).map(_.taskMetrics()).foreach { task =>
      task.inputMetrics.incRecordsRead(outcome.rowsRead)
      task.inputMetrics.incBytesRead(outcome.bytesRead)
      task.outputMetrics.setRecordsWritten(task.outputMetrics.recordsWritten + outcome.rowsWritten)
      task.outputMetrics.setBytesWritten(task.outputMetrics.bytesWritten + outcome.bytesWritten)
    }

  /** `numTargetRowsUpdated` becomes "number of target rows updated". */
  private def metric(context: SparkContext, key: String, value: Long) = {
    val words = key.replaceAll("(?<=[a-z])(?=[A-Z])", " ").toLowerCase(Locale.ROOT)
    val metric =
      if (words.endsWith(" ms")) SQLMetrics.createTimingMetric(context, words.stripSuffix(" ms"))
      else if (words.contains("bytes") || words.contains("size"))
        SQLMetrics.createSizeMetric(context, words.stripPrefix("num "))
      else SQLMetrics.createMetric(context, words.replaceFirst("^num (of )?", "number of "))
    metric.set(value)
    metric
  }
}
