package org.apache.spark.sql.ochre.upkeep

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LocalRelation}
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.{Errors, Plans}
import org.apache.spark.sql.ochre.commands.{JsonRows, OchreCommand, TableRef}
import org.apache.spark.sql.ochre.core.{Definition, FileFilter, Json, Reply}
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.read.PartitionTest

/** A command that rewrites the files of some partitions. */
sealed trait RewriteCommand extends UpkeepCommand {
  override protected def operation: String = "OPTIMIZE"

  /** SQL conditions that must all hold. */
  def where: Seq[String]

  private[upkeep] def rewrite(upkeep: Upkeep, filter: FileFilter, predicates: Seq[String]): Reply

  override val output: Seq[Attribute] = {
    val sizes = "struct<min: long, max: long, avg: double, totalFiles: long, totalSize: long>"
    val (zOrdered, clustered) =
      ("struct<num: long, size: long>", "struct<numFiles: long, size: long>")
    OchreCommand.columns(s"""path string, metrics struct<
      |numFilesAdded: long, numFilesRemoved: long, filesAdded: $sizes, filesRemoved: $sizes,
      |partitionsOptimized: long,
      |zOrderStats: struct<strategyName: string, inputCubeFiles: $zOrdered,
      |  inputOtherFiles: $zOrdered, inputNumCubes: long, mergedFiles: $zOrdered,
      |  numOutputCubes: long, mergedNumCubes: long>,
      |clusteringStats: struct<inputZCubeFiles: $clustered, inputOtherFiles: $clustered,
      |  inputNumZCubes: long, mergedFiles: $clustered, numOutputZCubes: long>,
      |numBins: long, numBatches: long, totalConsideredFiles: long, totalFilesSkipped: long,
      |preserveInsertionOrder: boolean, numFilesSkippedToReduceWriteAmplification: long,
      |numBytesSkippedToReduceWriteAmplification: long, startTimeMs: long, endTimeMs: long,
      |totalClusterParallelism: long, totalScheduledTasks: long,
      |autoCompactParallelismStats: struct<maxClusterActiveParallelism: long,
      |  minClusterActiveParallelism: long, maxSessionActiveParallelism: long,
      |  minSessionActiveParallelism: long>,
      |deletionVectorStats: struct<numDeletionVectorsRemoved: long,
      |  numDeletionVectorRowsRemoved: long>,
      |numTableColumns: long, numTableColumnsWithStats: long>""".stripMargin)
  }

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val target = latest(spark)
    val conditions = where.map(spark.sessionState.sqlParser.parseExpression)
    // The core refuses any condition on a clustered table.
    val isClustered = target.planned.info.clusteringColumns.nonEmpty
    val test = conditions
      .reduceOption(And)
      .filterNot(_ => isClustered)
      .map(partitionTest(spark, target.planned.definition, _))
    val filter = FileFilter.All.copy(partitions = test)
    val metrics = rewrite(
      new Upkeep(spark, target.store),
      filter,
      if (isClustered) where else conditions.map(_.toString))
    val result = obj("path" -> target.store.toString, "metrics" -> metrics.packed)
    Seq(JsonRows.row(Json.tree(Json.write(result)._1), output))
  }

  private def partitionTest(spark: SparkSession, table: Definition, parsed: Expression) = {
    if (SubqueryExpression.hasSubquery(parsed)) {
      throw Errors.invalid(
        "DELTA_UNSUPPORTED_SUBQUERY_IN_PARTITION_PREDICATES",
        "WHERE takes no subquery here.")
    }
    val analyzed = Plans.analyze(spark, Filter(parsed, LocalRelation(table.schema)))
    val filters = Plans.evaluable(spark, analyzed).collect { case filter: Filter =>
      filter.condition
    }
    val condition = Plans.inlined(filters.head)
    condition.references
      .find(column => !table.partitionColumns.exists(_.equalsIgnoreCase(column.name)))
      .foreach { column =>
        throw Errors.invalid(
          "DELTA_NON_PARTITION_COLUMN_REFERENCE",
          s"Predicate references non-partition column '${column.name}'. Only the partition " +
            s"columns may be referenced: [${table.partitionColumns.mkString(", ")}]",
          column.name,
          table.partitionColumns.mkString(", "))
      }
    new PartitionTest(table, condition, spark.sessionState.conf)
  }
}

final case class OptimizeCommand(
    table: TableRef,
    where: Seq[String],
    zOrderBy: Seq[Seq[String]],
    isFull: Boolean)
    extends RewriteCommand {

  override private[upkeep] def rewrite(
      upkeep: Upkeep,
      filter: FileFilter,
      predicates: Seq[String]) = {
    val request = obj("predicates" -> predicates, "zorderBy" -> zOrderBy, "full" -> isFull)
    upkeep.run("optimize", "filter" -> filter, "request" -> request)
  }
}

final case class ReorgCommand(table: TableRef, where: Seq[String]) extends RewriteCommand {
  override private[upkeep] def rewrite(
      upkeep: Upkeep,
      filter: FileFilter,
      predicates: Seq[String]) =
    upkeep.run("purge", "filter" -> filter, "predicates" -> predicates)
}
