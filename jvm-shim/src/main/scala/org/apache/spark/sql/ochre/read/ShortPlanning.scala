package org.apache.spark.sql.ochre.read

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.ConvertToLocalRelation
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LocalRelation, LogicalPlan, Project}
import org.apache.spark.sql.execution.LogicalRDD
import org.apache.spark.sql.types.{AtomicType, IntegerType, NullType}

/** Most of a small statement's time is Spark's rules, and many of its queries only rename and choose among analyzed columns. */
private object ShortPlanning {

  /** An analyzed query with the same rows, which are worked out if they are local. None if a rule may have something to add. */
  def apply(query: LogicalPlan): Option[LogicalPlan] =
    Option(query).filter(needsNoAnalysis).map(workedOut).map { plan =>
      plan.setAnalyzed()
      plan
    }

  private def needsNoAnalysis(plan: LogicalPlan): Boolean = plan.analyzed || (plan match {
    case _: LocalRelation | _: LogicalRDD => true
    case _ => isPlainStep(plan) && needsNoAnalysis(plan.children.head)
  })

  private def workedOut(plan: LogicalPlan): LogicalPlan =
    if (!isPlainStep(plan)) plan
    else
      workedOut(plan.children.head) match {
        case rows: LocalRelation => ConvertToLocalRelation(plan.withNewChildren(Seq(rows)))
        case _ => plan
      }

  private def isPlainStep(plan: LogicalPlan): Boolean = plan.resolved && (plan match {
    case Project(columns, child) =>
      arePlain(columns.map { case Alias(value, _) => value; case other => other }, child)
    case Filter(condition, child) => arePlain(Seq(condition), child)
    case _ => false
  })

  private def arePlain(expressions: Seq[Expression], child: LogicalPlan): Boolean = {
    val isNullable = child.output.map(column => column.exprId -> column.nullable).toMap
    !expressions.exists(_.exists {
      case column: AttributeReference => !isNullable.get(column.exprId).contains(column.nullable)
      case cast: Cast if cast.child.dataType == NullType => false
      case cast: Cast =>
        !Seq(cast.child.dataType, cast.dataType).forall(_.isInstanceOf[AtomicType])
      // The analyzer pads and collates what is compared, if it is text.
      case comparison: BinaryComparison => comparison.left.dataType != IntegerType
      case _: Literal | _: CaseWhen | _: CreateNamedStruct | _: GetStructField | _: XxHash64 =>
        false
      case _ => true
    })
  }
}
