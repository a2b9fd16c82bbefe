package org.apache.spark.sql.ochre.write

import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.catalyst.expressions.{Alias, Expression}
import org.apache.spark.sql.catalyst.optimizer.BuildRight
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project, RebalancePartitions}
import org.apache.spark.sql.execution.{QueryExecution, RDDScanExec, SparkPlan}
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.execution.joins.{BroadcastHashJoinExec, BroadcastNestedLoopJoinExec}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.Settings
import org.apache.spark.sql.ochre.read.OchreScanExec

/**
 * Brings rows together before they are written, so that files follow partitions and not tasks.
 *
 * It comes before the rows' values are computed. Spark may run one task before a shuffle twice and mix the two outputs,
 * which would repeat identity values.
 */
object Gathering {

  /** Rows with the same keys go to one task, or to several if they are more than fit a large file. */
  def intoFiles(rows: LogicalPlan, keys: Seq[Expression]): LogicalPlan = {
    val size = rows.conf.getConfString(s"${Settings.DeltaPrefix}optimizeWrite.binSize", "512")
    by(rows, keys, Some((JavaUtils.byteStringAsMb(size) << 20).max(1 << 20)))
  }

  /** Without `taskBytes`, tasks get the session's size. */
  def by(rows: LogicalPlan, keys: Seq[Expression], taskBytes: Option[Long] = None): LogicalPlan = {
    val named = keys.zipWithIndex.map { case (key, at) => Alias(key, s"__ochre_key_$at")() }
    val keyed = Project(rows.output ++ named, rows)
    Project(rows.output, RebalancePartitions(named.map(_.toAttribute), keyed, None, taskBytes))
  }

  /** About how many tasks a shuffle of all that a query reads would have. */
  def tasksAfterShuffle(query: QueryExecution): Int = {
    val (conf, cores) =
      (query.sparkSession.sessionState.conf, query.sparkSession.sparkContext.defaultParallelism)
    val bytes = query.optimizedPlan.collectLeaves().map(_.stats.sizeInBytes).sum
    val coalesced = (bytes / conf.getConf(SQLConf.ADVISORY_PARTITION_SIZE_IN_BYTES)).max(cores)
    if (conf.adaptiveExecutionEnabled && conf.coalesceShufflePartitionsEnabled)
      coalesced.min(conf.numShufflePartitions).toInt
    else conf.numShufflePartitions
  }

  /** How many tasks a search has, if each keeps the rows that it reads. Otherwise any task may get those of any file. */
  def tasksOfSearch(plan: SparkPlan): Option[Int] = plan match {
    case join: BroadcastHashJoinExec =>
      tasksOfSearch(if (join.buildSide == BuildRight) join.left else join.right)
    case join: BroadcastNestedLoopJoinExec =>
      tasksOfSearch(if (join.buildSide == BuildRight) join.left else join.right)
    case scan: OchreScanExec => Some(scan.tasks)
    case scan: BatchScanExec => Some(scan.inputPartitions.length)
    case source: RDDScanExec => Some(source.rdd.getNumPartitions).filter(_ <= 1)
    case _ =>
      plan.children match {
        case Seq() => Some(1)
        case Seq(child) => tasksOfSearch(child)
        case _ => None
      }
  }
}
