package org.apache.spark.sql.ochre.commands

import dev.ochre.wire

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, Literal}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.write.{DmlTarget, RowChanges, Statement}

/** DELETE, and without a condition TRUNCATE. */
final case class DeleteCommand(target: DmlTarget, condition: Option[Held]) extends RowCommand {
  override val output: Seq[Attribute] =
    if (condition.isEmpty) Nil else OchreCommand.columns("num_affected_rows long")

  override protected def summary: String =
    s"${target.table.name}${condition.fold("")(held => s" WHERE ${held.expression}")}"

  private def where = condition.fold[Expression](Literal.TrueLiteral)(_.expression)

  override def flow(spark: SparkSession): Flow = Flow(Filter(where, target.plan), Nil)

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val statement =
      condition.fold[wire.Statement](wire.Truncate())(held => wire.Delete(held.expression.toString))
    val queries =
      new Statement(spark, target.table.store, if (condition.isEmpty) "TRUNCATE" else "DELETE") {
        override protected def search: Option[LogicalPlan] =
          target.bind(attempt).repeatablyWhere(where)

        override protected def findRows(step: wire.FindStep): wire.Found =
          new RowChanges(attempt, step, target.bind(attempt)).deleteWhere(where)
      }
    val counts = changeRows(spark, statement, queries)
    condition.flatMap(_ => counts).map(counts => Row(counts.deleted.getOrElse(-1L))).toSeq
  }
}
