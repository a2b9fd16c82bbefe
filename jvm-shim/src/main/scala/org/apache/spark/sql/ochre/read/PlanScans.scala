package org.apache.spark.sql.ochre.read

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.planning.PhysicalOperation
import org.apache.spark.sql.catalyst.plans.logical.{LocalRelation, LogicalPlan, ReturnAnswer}
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.datasources.{DataSourceStrategy, WriteFiles}
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation
import org.apache.spark.sql.internal.SQLConf

/** A scan of a Delta table, with the projection and the filters just above it. */
private final case class Scanned(
    columns: Seq[NamedExpression],
    filters: Seq[Expression],
    relation: DataSourceV2ScanRelation,
    scan: OchreScan) {

  /** A query may spell a column in another case than the table does. */
  def respelled(expressions: Seq[Expression]): Seq[Expression] =
    DataSourceStrategy.normalizeExprs(expressions, relation.output)
}

private object OverScan {
  def unapply(plan: LogicalPlan): Option[Scanned] = plan match {
    case PhysicalOperation(columns, filters, relation: DataSourceV2ScanRelation) =>
      Some(relation.scan).collect { case scan: OchreScan =>
        Scanned(columns, filters, relation, scan)
      }
    case _ => None
  }
}

/** Says in a plan where some local rows come from. */
private final case class LogAnswerExec(description: String, child: SparkPlan)
    extends UnaryExecNode {
  override def output: Seq[Attribute] = child.output

  override protected def doExecute(): RDD[InternalRow] = child.execute()

  override protected def withNewChildInternal(plan: SparkPlan): SparkPlan = copy(child = plan)
}

/** Gives each scan a node that knows the filters above it. */
private object PlanScans extends SparkStrategy {
  override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
    case OverScan(scanned) => Seq(planned(scanned, feedsOperator = true))
    case ReturnAnswer(OverScan(scanned)) if CometScans.convertsBatches(SQLConf.get) =>
      Seq(planned(scanned, feedsOperator = false))
    // To the scan, being written out is the same as being returned.
    case write: WriteFiles
        if CometScans.convertsBatches(SQLConf.get) && OverScan.unapply(write.child).isDefined =>
      Seq(planLater(write.withNewChildren(Seq(ReturnAnswer(write.child)))))
    case PhysicalOperation(_, _, relation: DataSourceV2ScanRelation) =>
      Seq(relation.scan).collect { case answer: LogAggregates.Answer =>
        val local = plan.transformUp { case _: DataSourceV2ScanRelation =>
          LocalRelation(relation.output, answer.rows.toSeq)
        }
        LogAnswerExec(answer.description, planLater(local))
      }
    case _ => Nil
  }

  private def planned(scanned: Scanned, feedsOperator: Boolean): SparkPlan = {
    val read = CometScans.plainPart(scanned) match {
      case None => own(scanned, Set.empty, feedsOperator)
      case Some((plain, paths)) if paths.size == scanned.scan.files.length => plain
      case Some((plain, paths)) => UnionExec(Seq(plain, own(scanned, paths, feedsOperator = true)))
    }
    if (scanned.columns == read.output) read else ProjectExec(scanned.columns, read)
  }

  private def own(scanned: Scanned, leftOut: Set[String], feedsOperator: Boolean): SparkPlan = {
    val (ofJoins, checked) = scanned.filters.partition(RuntimeFilters.isOfJoin)
    val (first, later) = scanned.respelled(checked).span(Harmless(_))
    val scan = OchreScanExec(
      scanned.relation.output,
      scanned.scan,
      forRows = scanned.respelled(ofJoins) ++ first,
      forPruning = later.filter(_.deterministic),
      scanned.scan.shape.buckets,
      leftOut)
    checked
      .map(LikeWords.searchedFirst(_, scan.conf))
      .reduceOption(And)
      .fold(CometScans.unfiltered(scan, feedsOperator))(FilterExec(_, scan))
  }
}
