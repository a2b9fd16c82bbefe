package org.apache.spark.sql.ochre.commands

import scala.jdk.CollectionConverters._
import scala.util.Try

import org.antlr.v4.runtime.{CharStreams, Token}

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.{EqualNullSafe, Literal, Not}
import org.apache.spark.sql.catalyst.parser.SqlBaseLexer
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LocalRelation, Project}
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.catalyst.util.quoteIdentifier
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.functions.{col, max, min}
import org.apache.spark.sql.ochre.{Errors, Plans}
import org.apache.spark.sql.ochre.catalog.{Alterations, OchreTable, TableSpecs}
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.core.{FileFilter, Transaction}
import org.apache.spark.sql.ochre.read.QueryScope
import org.apache.spark.sql.ochre.write.Jobs
import org.apache.spark.sql.types.{BooleanType, DataType, StructType}

object Constraints {
  private val DoubleQuoted = "\"(.*)\"".r

  /** Fails unless `sql` is a condition on a row of `schema` that every writer can evaluate alike. */
  def check(spark: SparkSession, name: String, sql: String, schema: StructType): Unit = {
    val row = LocalRelation(DataTypeUtils.toAttributes(schema))
    val condition =
      Plans.resolve(spark, Seq(spark.sessionState.sqlParser.parseExpression(sql)), row).head
    if (!condition.resolved) Plans.analyze(spark, Filter(condition, row))
    if (condition.dataType != BooleanType) {
      throw Errors.invalid(
        "DELTA_NON_BOOLEAN_CHECK_CONSTRAINT",
        s"CHECK constraint '$name' ($sql) should be a boolean expression.",
        name,
        sql)
    }
    if (!condition.deterministic || condition.exists(TableSpecs.isForbidden)) {
      val message =
        s"CHECK constraint '$name' ($sql) must be deterministic, without aggregates, subqueries or user-defined functions."
      throw Errors.invalid("DELTA_UNSUPPORTED_EXPRESSION_CHECK_CONSTRAINT", message, condition.sql)
    }
  }

  /**
   * A condition as the table keeps it: its tokens, a space apart. Text that spells a column's name
   * goes in single quotes, since other writers put names in double ones.
   */
  def stored(spark: SparkSession, sql: String, schema: StructType): String = {
    // Spark's lexer knows only capitals. Each character keeps its place, so the original can be cut alike.
    val points = sql.codePoints.toArray
    val lexer = new SqlBaseLexer(
      CharStreams.fromString(new String(points.map(Character.toUpperCase), 0, points.length)))
    lexer.removeErrorListeners()
    val tokens =
      lexer.getAllTokens.asScala.filter(_.getChannel == Token.DEFAULT_CHANNEL).map { token =>
        new String(
          points,
          token.getStartIndex,
          token.getStopIndex - token.getStartIndex + 1) match {
          case DoubleQuoted(name) if schema.existsRecursively(holds(name)) =>
            if (spark.sessionState.conf.doubleQuotedIdentifiers) quoteIdentifier(name)
            else Literal(name).sql
          case other => other
        }
      }
    val (parser, spaced) = (spark.sessionState.sqlParser, tokens.mkString(" "))
    if (Try(parser.parseExpression(spaced)).toOption.contains(parser.parseExpression(sql))) spaced
    else sql
  }

  private def holds(name: String)(dataType: DataType): Boolean = dataType match {
    case struct: StructType => struct.fieldNames.exists(_.equalsIgnoreCase(name))
    case _ => false
  }

  private[commands] def rowsOf(transaction: Transaction) =
    DataSourceV2Relation.create(OchreTable.at(transaction.base.get), None, None)
}

/** Adds a CHECK constraint that every existing row meets. */
final case class AddConstraintCommand(table: OchreTable, name: String, sql: String)
    extends OchreCommand {
  override protected def summary: String = s"${table.name} $name CHECK ($sql)"

  override protected def execute(spark: SparkSession): Seq[Row] =
    Transaction.run(spark, table.store) { transaction =>
      transaction.stage(
        "alter",
        "alteration" -> obj(
          "addConstraint" -> obj(
            "name" -> name,
            "sql" -> Constraints.stored(spark, sql, table.schema))))
      val rows = Constraints.rowsOf(transaction)
      Constraints.check(spark, name, sql, rows.schema)
      val isViolated =
        Not(EqualNullSafe(spark.sessionState.sqlParser.parseExpression(sql), Literal.TrueLiteral))
      val query = Project(Nil, Filter(isViolated, rows))
      val count =
        Jobs.run(QueryScope.plan(transaction, query))(_.foldLeft(0L)((count, _) => count + 1)).sum
      if (count > 0) {
        throw Errors.invalid(
          "DELTA_NEW_CHECK_CONSTRAINT_VIOLATION",
          s"$count rows in ${table.name} violate the new CHECK constraint ($sql)",
          count,
          table.name,
          sql)
      }
      transaction.commit()
      Nil
    }
}

/** Moves an identity column's mark past the values that were inserted explicitly. */
final case class SyncIdentityCommand(table: TableRef, column: String) extends OchreCommand {
  override protected def summary: String = s"$table $column"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    new Alterations(spark, table.resolve(spark)).commit { transaction =>
      def sync(range: Option[(Long, Long)]) =
        obj("syncIdentity" -> obj("column" -> column, "range" -> range))
      // Refuses a column that is no identity, before any query is made of it.
      transaction.stage("alter", "alteration" -> sync(None))
      transaction.recordRead(FileFilter.All)
      val values = col(quoteIdentifier(column))
      val query = Plans
        .frame(spark, Constraints.rowsOf(transaction))
        .agg(min(values), max(values))
        .logicalPlan
      val ranges = Jobs.run(QueryScope.plan(transaction, query)) {
        _.filterNot(_.isNullAt(0)).map(row => (row.getLong(0), row.getLong(1))).toList
      }
      Seq(sync(ranges.flatten.headOption))
    }
    Nil
  }
}
