package org.apache.spark.sql.ochre.commands

import dev.ochre.wire
import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, Literal}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, UpdateTable}
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.write.{
  Assigned,
  Assignments,
  DmlTarget,
  RowBuilder,
  RowChanges,
  Statement
}

final case class UpdateCommand(target: DmlTarget, assigned: Seq[Assigned], condition: Option[Held])
    extends RowCommand {
  override val output: Seq[Attribute] = OchreCommand.columns("num_affected_rows long")

  override protected def summary: String =
    s"${target.table.name}${condition.fold("")(held => s" WHERE ${held.expression}")}"

  private def where = condition.fold[Expression](Literal.TrueLiteral)(_.expression)

  override def flow(spark: SparkSession): Flow = Flow(Filter(where, target.plan), assigned)

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val queries = new Statement(spark, target.table.store, "UPDATE") {
      override def nameAssignedColumns(request: wire.Empty): wire.Texts =
        wire.Texts(assigned.map(_.path.head))

      override protected def search: Option[LogicalPlan] =
        target.bind(attempt).repeatablyWhere(where)

      override protected def findRows(step: wire.FindStep): wire.Found = {
        val bound = target.bind(attempt)
        val changes = new RowChanges(attempt, step, bound)
        val builder = new RowBuilder(spark, changes.target)
        val assignments = new Assignments(
          spark,
          changes.target,
          builder,
          evolves = false,
          acceptsOtherNames = target.isIndirect)
        val values = assignments.updated(assigned, bound)
        val rows = Filter(where, bound.plan)
        changes.find(rows, Literal(wire.Fate.Updated.value), newValues = Some(builder -> values))
      }
    }
    changeRows(spark, wire.Update(condition.map(_.expression.toString)), queries)
      .map(counts => Row(counts.updated))
      .toSeq
  }
}

object UpdateCommand {

  def of(update: UpdateTable, target: DmlTarget): UpdateCommand = {
    val assigned = update.assignments.map { assignment =>
      val path = Assigned.pathOf(assignment.key, target).getOrElse {
        val message =
          s"Only columns and the fields of structs can be set, not ${assignment.key.sql}."
        throw Errors.invalid(ErrorClass.DELTA_UNSUPPORTED_NESTED_FIELD_IN_UPDATE, message)
      }
      Assigned(path, Some(assignment.value).filterNot(Assigned.isDefaultKeyword))
    }
    UpdateCommand(target, assigned, update.condition.map(Held))
  }
}
