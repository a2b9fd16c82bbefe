package org.apache.spark.sql.ochre.lineage

import scala.util.Try

import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeReference, Literal}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.{SparkPlan, SparkStrategy}
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.ochre.compat.{SparkSession, StreamScan}
import org.apache.spark.sql.ochre.read.OchreScan
import org.apache.spark.sql.ochre.table.OpenLineage
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/** `real` is what runs. The children are only for listeners to look at, and the first has the columns. */
private final case class Shown(real: Real, children: Seq[LogicalPlan]) extends LogicalPlan {
  override def output: Seq[Attribute] = children.head.output

  override lazy val resolved: Boolean = true

  override def isStreaming: Boolean = real.plan.isStreaming

  override def stats: Statistics = real.plan.stats

  override def stringArgs: Iterator[Any] = Iterator.empty

  override protected def withNewChildrenInternal(plans: IndexedSeq[LogicalPlan]): LogicalPlan =
    copy(children = plans)
}

/** A plan that rules do not see. */
private final case class Real(plan: LogicalPlan)

/**
 * OpenLineage reads the optimized plan, in which it knows neither Ochre's commands nor its streams. So while it
 * listens, the last rule says the same with Spark's own nodes, and the planner takes that back.
 */
object ShowFlows extends Rule[LogicalPlan] {
  def install(spark: SparkSession): Unit = if (OpenLineage.isListening) {
    val methods = spark.sessionState.experimentalMethods
    methods.synchronized {
      if (!methods.extraOptimizations.contains(this)) {
        methods.extraOptimizations :+= this
        methods.extraStrategies +:= PlanReal
      }
    }
  }

  override def apply(plan: LogicalPlan): LogicalPlan =
    // A statement that cannot be described fails when it runs, with its own error.
    Try(Written.by(SparkSession.active, plan)).toOption.flatten.fold(withStreams(plan)) { written =>
      val table = DataSourceV2Relation.create(written.table, None, None)
      val rows = Shown(Real(plan), written.rows +: written.rows.subqueriesAll)
      if (written.overwrites) OverwriteByExpression.byName(table, rows, Literal.TrueLiteral)
      else AppendData.byName(table, rows)
    }

  private def withStreams(plan: LogicalPlan): LogicalPlan = plan match {
    case _: Shown => plan
    case stream: StreamScan =>
      Some(stream.scan)
        .collect { case scan: OchreScan =>
          val columns = stream.output.map(_.asInstanceOf[AttributeReference])
          val table =
            DataSourceV2Relation(scan.table, columns, None, None, CaseInsensitiveStringMap.empty)
          Shown(Real(stream), Seq(table))
        }
        .getOrElse(plan)
    case _ => plan.mapChildren(withStreams)
  }

  private object PlanReal extends SparkStrategy {
    override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
      case shown: Shown => Seq(planLater(shown.real.plan))
      case write: V2WriteCommand =>
        Seq(write.table -> write.query).collect {
          case (table: DataSourceV2Relation, shown: Shown) if table.table.isInstanceOf[Dataset] =>
            planLater(shown.real.plan)
        }
      case _ => Nil
    }
  }
}
