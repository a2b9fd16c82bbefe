package org.apache.spark.sql.ochre.commands

import dev.ochre.wire
import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LocalRelation}
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Wire}
import org.apache.spark.sql.ochre.compat.{Catalyst, SparkSession}
import org.apache.spark.sql.ochre.read.PartitionTest
import org.apache.spark.sql.ochre.table.{Definition, FileFilter, Plans}
import org.apache.spark.sql.ochre.write.SparkEngine

/** A command that rewrites the files of some partitions. */
sealed trait RewriteCommand extends UpkeepCommand {
  override protected def operation: String = "OPTIMIZE"

  /** SQL conditions that must all hold. */
  def where: Seq[String]

  protected def rewrite(
      engine: SparkEngine,
      filter: FileFilter,
      predicates: Seq[String]): wire.Optimized

  override val output: Seq[Attribute] = OptimizeResult.Columns

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val target = latest(spark)
    val conditions = where.map(spark.sessionState.sqlParser.parseExpression)
    // The core refuses any condition on a clustered table.
    val isClustered = target.planned.clusteringColumns.nonEmpty
    val test = conditions
      .reduceOption(And)
      .filterNot(_ => isClustered)
      .map(partitionTest(spark, target.planned.definition, _))
    val filter = FileFilter.All.copy(partitions = test)
    val done = rewrite(
      new SparkEngine(spark, target.store),
      filter,
      if (isClustered) where else conditions.map(_.toString))
    Seq(OptimizeResult(target.store, done))
  }

  private def partitionTest(spark: SparkSession, table: Definition, parsed: Expression) = {
    if (SubqueryExpression.hasSubquery(parsed)) {
      throw Errors.invalid(
        ErrorClass.DELTA_UNSUPPORTED_SUBQUERY_IN_PARTITION_PREDICATES,
        "WHERE takes no subquery here.")
    }
    val analyzed = Plans.analyze(spark, Filter(parsed, LocalRelation(table.schema)))
    val filters = Plans.evaluable(spark, analyzed).collect { case filter: Filter =>
      filter.condition
    }
    val condition = Catalyst.inlined(filters.head)
    condition.references
      .find(column => !table.partitionColumns.exists(_.equalsIgnoreCase(column.name)))
      .foreach { column =>
        throw Errors.invalid(
          ErrorClass.DELTA_NON_PARTITION_COLUMN_REFERENCE,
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

  override protected def rewrite(
      engine: SparkEngine,
      filter: FileFilter,
      predicates: Seq[String]): wire.Optimized = Core.operations.optimize { implicit lender =>
    wire.OptimizeRequest(
      client = engine.client,
      filter = filter.encoded,
      predicates = predicates,
      zorderBy = Wire.paths(zOrderBy),
      isFull = isFull)
  }
}

final case class ReorgCommand(table: TableRef, where: Seq[String]) extends RewriteCommand {
  override protected def rewrite(
      engine: SparkEngine,
      filter: FileFilter,
      predicates: Seq[String]): wire.Optimized = Core.operations.purge { implicit lender =>
    wire.PurgeRequest(client = engine.client, filter = filter.encoded, predicates = predicates)
  }
}

final case class UpgradeUniformCommand(table: TableRef, version: Long) extends RewriteCommand {
  override def where: Seq[String] = Nil

  override protected def rewrite(
      engine: SparkEngine,
      filter: FileFilter,
      predicates: Seq[String]): wire.Optimized =
    Core.operations.upgradeUniform(implicit lender =>
      wire.UpgradeUniformRequest(client = engine.client, version = version))
}
