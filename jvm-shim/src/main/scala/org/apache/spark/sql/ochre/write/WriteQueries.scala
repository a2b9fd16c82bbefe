package org.apache.spark.sql.ochre.write

import dev.ochre.wire
import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions.{Alias, And, Cast, EqualTo, Expression}
import org.apache.spark.sql.catalyst.plans.LeftSemi
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.ochre.bridge.{Errors, Wire}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.table.{Plans, Snapshot}

/** The steps of a write. `condition` is its `replaceWhere`. */
private final class WriteQueries(
    spark: SparkSession,
    write: TableWrite,
    condition: Option[Expression])
    extends JoiningStatement(spark, write.store, "WRITE", write.options) {
  private var selection = Option.empty[wire.Selection]

  /** The rows, under the table's names if they go by position. */
  override protected lazy val sourceQuery: LogicalPlan = {
    val analyzed = Plans.analyze(spark, write.query)
    val isRenamedFor = (base: Snapshot) =>
      write.matching == ColumnMatching.ByPosition && !Casts.hasTableNames(
        analyzed.schema,
        base.definition.schema)
    attempt.base.filter(isRenamedFor).fold(analyzed) { base =>
      val renamed = Casts.renamedByPosition(
        analyzed.schema,
        base.definition.schema,
        write.tableName.getOrElse(write.store.toString))
      val columns = analyzed.output.zip(renamed).map { case (column, field) =>
        val zone = Some(spark.sessionState.conf.sessionLocalTimeZone)
        val value =
          if (column.dataType == field.dataType) column else Cast(column, field.dataType, zone)
        Alias(value, field.name)(qualifier = column.qualifier)
      }
      Project(columns, analyzed)
    }
  }

  override def describeRows(request: wire.Empty): wire.Text =
    wire.Text(TableWrite.schemaJson(sourceQuery.schema))

  override def select(rows: wire.Selection): wire.Empty = {
    selection = Some(rows)
    Wire.Done
  }

  override protected lazy val join: (DmlTarget, Expression) = {
    val (target, on) = selection.collect {
      case wire.ReplaceOn(sql, alias) =>
        (DmlTarget.of(attempt, alias), spark.sessionState.sqlParser.parseExpression(sql))
      case wire.ReplaceUsing(columns) =>
        val target = DmlTarget.of(attempt, None)
        (target, equalIn(columns.map(_.names), target.plan, source.get.plan))
    }.get
    (target, Plans.resolve(spark, Seq(on), target.plan, source.get.plan).head)
  }

  private def equalIn(
      columns: Seq[Seq[String]],
      target: LogicalPlan,
      rows: LogicalPlan): Expression = {
    def resolved(side: LogicalPlan) =
      Plans.resolve(spark, columns.map(UnresolvedAttribute(_)), side)
    val (own, theirs) = (resolved(target), resolved(rows))
    (own ++ theirs).find(!_.resolved).foreach { column =>
      throw Errors.invalid(
        ErrorClass.UNRESOLVED_INSERT_REPLACE_USING_COLUMN,
        s"${column.sql} must be in both the table and the data.",
        s"`${column.sql}`",
        if (own.contains(column)) "table" else "query",
        target.output.map(_.name).mkString("`", "`, `", "`"))
    }
    own.zip(theirs).map { case (a, b) => EqualTo(a, b) }.reduce[Expression](And)
  }

  override protected def findRows(step: wire.FindStep): wire.Found = selection match {
    case Some(where: wire.ReplaceWhere) =>
      new RowChanges(attempt, step, DmlTarget.of(attempt, where.alias).bind(attempt))
        .deleteWhere(condition.get)
    case _ =>
      val bound = boundTarget
      new RowChanges(attempt, step, bound).delete(
        source.get.joinedTo(bound.plan, LeftSemi, join._2))
  }

  override protected def insertRows(step: wire.InsertStep): wire.Inserted = {
    val (target, rows) = (new Target(step.rows), source.fold(sourceQuery)(_.plan))
    val (builder, casts) = (new RowBuilder(spark, target), Casts.ofInserts(spark.sessionState.conf))
    val (columns, schema) = (rows.output.toIndexedSeq, rows.schema)
    val values = target.definition.schema.map { field =>
      val value = Casts
        .position(schema, field.name)
        .map(at => casts.to(columns(at), field.dataType, field.name))
      builder.inserted(field, value)
    }
    val gathered =
      if (target.gathersPartitions) Gathering.intoFiles(rows, builder.partitionKeys(values))
      else rows
    Jobs.insert(attempt, target, builder.build(gathered, values, overwriteCheck), builder)
  }

  private def overwriteCheck: Option[OverwriteCheck] = selection.collect {
    case wire.ReplaceWhere(sql, alias, true) =>
      val description = s"Written data does not conform to the overwrite condition '$sql',"
      val refusal =
        RowCheck.Refusal(ErrorClass.DELTA_REPLACE_WHERE_MISMATCH, description)(_ => Seq(sql))
      OverwriteCheck(RowCheck(condition.get, refusal), alias)
  }
}
