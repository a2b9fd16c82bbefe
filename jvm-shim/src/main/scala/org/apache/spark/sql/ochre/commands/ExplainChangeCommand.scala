package org.apache.spark.sql.ochre.commands

import scala.collection.compat._
import scala.util.Try

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet}
import org.apache.spark.sql.catalyst.plans.Inner
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.execution.{CommandExecutionMode, SimpleMode}
import org.apache.spark.sql.execution.command.ExplainCommand
import org.apache.spark.sql.ochre.bridge.FastPath
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.write.{KeyPruning, RowChanges}

/** Spark's EXPLAIN, followed by the search of a DELETE, UPDATE or MERGE. It runs no job. */
final case class ExplainChangeCommand(held: HeldExplain) extends OchreCommand {
  override val output: Seq[Attribute] = held.explain.output

  override protected def summary: String = held.explain.mode.name

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val plain = held.explain.run(spark)
    // Spark's own text has any error of the analysis.
    Try(
      spark.sessionState
        .executePlan(held.explain.logicalPlan, CommandExecutionMode.SKIP)
        .analyzed).toOption
      .flatMap(_.collectFirst { case change: RowCommand => change })
      .fold(plain)(change =>
        Seq(Row(plain.map(_.getString(0)).mkString("\n") + search(spark, change))))
  }

  private def search(spark: SparkSession, change: RowCommand): String = {
    val (conf, flow) = (spark.sessionState.conf, change.flow(spark))
    val used = AttributeSet(flow.conditions ++ flow.assigned.flatMap(_.value))
    val query =
      spark.sessionState.executePlan(Project(flow.rows.output.filter(used.contains), flow.rows))
    def unless(path: FastPath, obstacle: Option[String]) =
      Option.when(obstacle.isDefined || !path.isOn(conf))(path.whyNot(conf, obstacle.mkString))
    val ofSearch = (change, flow.rows) match {
      case (_: DeleteCommand, _) =>
        val isWhole = RowChanges.wholeFiles(query.optimizedPlan).isDefined
        unless(
          FastPath.WholeFiles,
          Option.unless(isWhole)("the condition is not on partitions alone"))
      case (_, Join(_, source, Inner, Some(on), _)) =>
        val hasKey = KeyPruning.hasKey(on, change.target, source)
        unless(
          FastPath.MergeKeys,
          Option.unless(hasKey)("ON equates no column that has bounds with the source"))
      case (_, _: Join) =>
        unless(FastPath.MergeKeys, Some("NOT MATCHED BY SOURCE concerns every row"))
      case _ => None
    }
    val ofCore =
      Seq(FastPath.PatchRows, FastPath.CopyChunks, FastPath.RowConflicts, FastPath.NativeWrite)
    val detours = ofSearch.toSeq ++ ofCore
      .filterNot(FastPath.isOn(conf, _))
      .map(FastPath.whyNot(conf, _, "it is off"))
    val plan = query
      .explainString(SimpleMode)
      .replace("== Physical Plan ==", "== Search for the Rows to Change ==")
    s"${plan.trim}\nFastPathsNotTaken: ${detours.mkString("[", ", ", "]")}\n"
  }
}

/** Out of the analyzer's sight. */
final case class HeldExplain(explain: ExplainCommand)

object ExplainChangeCommand {
  def mayChangeRows(parsed: LogicalPlan): Boolean = parsed.exists {
    case _: DeleteFromTable | _: UpdateTable | _: MergeIntoTable => true
    case _ => false
  }
}
