package org.apache.spark.sql.ochre.dml

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, Literal}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, UpdateTable}
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.commands.OchreCommand
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.write.{RowBuilder, Target}

final case class UpdateCommand(target: DmlTarget, assigned: Seq[Assigned], condition: Option[Held])
    extends OchreCommand {
  override val output: Seq[Attribute] = OchreCommand.columns("num_affected_rows long")

  override protected def summary: String =
    s"${target.table.name}${condition.fold("")(held => s" WHERE ${held.expression}")}"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val statement = obj("update" -> obj("predicate" -> condition.map(_.expression.toString)))
    val counts = Statements.run(spark, target, statement) { (transaction, watch) =>
      val (table, bound) = (Target.of(transaction), target.bind(transaction))
      val builder = new RowBuilder(spark, table)
      val values =
        new Assignments(
          spark,
          table,
          builder,
          evolves = false,
          acceptsOtherNames = target.isIndirect)
          .updated(assigned, bound)
      val changes = new RowChanges(transaction, table, bound)
      val rows = Filter(condition.fold[Expression](Literal.TrueLiteral)(_.expression), bound.plan)
      val marks =
        changes.find(changes.plan(rows, Literal(Fate.Updated), newValues = Some(builder -> values)))
      val scanMillis = watch.lap()
      changes.takeOut(marks)
      Outcome(
        Counts(
          updated = marks.count(Fate.Updated),
          scanMillis = scanMillis,
          rewriteMillis = watch.lap()),
        marks.written)
    }
    counts.map(counts => Row(counts.updated)).toSeq
  }
}

object UpdateCommand {

  def of(update: UpdateTable, target: DmlTarget): UpdateCommand = {
    val assigned = update.assignments.map { assignment =>
      val path = Assigned.pathOf(assignment.key, target).getOrElse {
        val message =
          s"Only columns and the fields of structs can be set, not ${assignment.key.sql}."
        throw Errors.invalid("DELTA_UNSUPPORTED_NESTED_FIELD_IN_UPDATE", message)
      }
      Assigned(path, Some(assignment.value).filterNot(Assigned.isDefaultKeyword))
    }
    UpdateCommand(target, assigned, update.condition.map(Held))
  }
}
