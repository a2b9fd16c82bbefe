package org.apache.spark.sql.ochre.commands

import scala.util.Using

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.{Inner, LeftOuter, QueryPlan}
import org.apache.spark.sql.catalyst.plans.logical.{
  Join,
  JoinHint,
  LogicalPlan,
  MergeIntoTable,
  UnaryCommand
}
import org.apache.spark.sql.ochre.bridge.Settings
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.table.Plans
import org.apache.spark.sql.ochre.write.DmlTarget

/** A statement that Spark's analyzer is to leave alone until its command runs. */
final case class HeldMerge(statement: MergeIntoTable)

/** A MERGE with schema evolution, for which the plan of Spark 3.5 has no field. */
final case class EvolvingMerge(child: LogicalPlan) extends UnaryCommand {
  override protected def withNewChildInternal(merge: LogicalPlan): LogicalPlan = copy(merge)
}

final case class MergeCommand(target: DmlTarget, merge: HeldMerge, asksEvolution: Boolean)
    extends RowCommand {
  override val output: Seq[Attribute] = OchreCommand.columns(
    "num_affected_rows long, num_updated_rows long, num_deleted_rows long, num_inserted_rows long")

  override def innerChildren: Seq[QueryPlan[_]] = Seq(merge.statement.sourceTable)

  override protected def summary: String =
    s"${target.table.name} ON ${merge.statement.mergeCondition}"

  private def resolve(spark: SparkSession): (LogicalPlan, Boolean, MergeClauses) = {
    val query = Plans.analyze(spark, merge.statement.sourceTable)
    val evolves = asksEvolution ||
      Settings.deltaFlag(spark.sessionState.conf, "schema.autoMerge.enabled", default = false)
    (query, evolves, new MergeClauses(spark, merge.statement, target, query, evolves))
  }

  override def flow(spark: SparkSession): Flow = {
    val (query, _, clauses) = resolve(spark)
    val (all, kind) = (
      clauses.matched ++ clauses.notMatched ++ clauses.bySource,
      if (clauses.bySource.isEmpty) Inner else LeftOuter)
    Flow(
      Join(target.plan, query, kind, Some(clauses.on), JoinHint.NONE),
      all.flatMap(_.assigned),
      all.flatMap(_.condition))
  }

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val (query, evolves, clauses) = resolve(spark)
    val counts = Using.resource(new MergeQueries(spark, target, clauses, query, evolves))(
      changeRows(spark, clauses.encoded, _))
    counts.toSeq.map { counts =>
      val deleted = counts.deleted.getOrElse(0L)
      Row(counts.updated + deleted + counts.inserted, counts.updated, deleted, counts.inserted)
    }
  }
}
