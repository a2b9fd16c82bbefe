package org.apache.spark.sql.ochre.commands

import scala.jdk.CollectionConverters._
import scala.util.Try

import dev.ochre.wire
import dev.ochre.wire.ErrorClass
import org.antlr.v4.runtime.{CharStreams, Token}

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.{EqualNullSafe, Literal, Not, UnsafeRow}
import org.apache.spark.sql.catalyst.parser.SqlBaseLexer
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LocalRelation, Project}
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.catalyst.util.quoteIdentifier
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.functions.{col, max, min}
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.{Catalyst, SparkSession}
import org.apache.spark.sql.ochre.read.{OchreTable, QueryScope}
import org.apache.spark.sql.ochre.table.{Attempt, Plans}
import org.apache.spark.sql.ochre.write.{Jobs, Statement}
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
        ErrorClass.DELTA_NON_BOOLEAN_CHECK_CONSTRAINT,
        s"CHECK constraint '$name' ($sql) should be a boolean expression.",
        name,
        sql)
    }
    if (!condition.deterministic || condition.exists(TableSpecs.isForbidden)) {
      val message =
        s"CHECK constraint '$name' ($sql) must be deterministic, without aggregates, subqueries or user-defined functions."
      throw Errors.invalid(
        ErrorClass.DELTA_UNSUPPORTED_EXPRESSION_CHECK_CONSTRAINT,
        message,
        condition.sql)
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

  private[commands] val count: Iterator[UnsafeRow] => Long = _.foldLeft(0L)((count, _) => count + 1)

  private[commands] val ranges: Iterator[UnsafeRow] => Seq[wire.Range] =
    _.filterNot(_.isNullAt(0))
      .map(row => wire.Range(lowest = row.getLong(0), highest = row.getLong(1)))
      .toList

  private[commands] def rowsOf(attempt: Attempt) =
    DataSourceV2Relation.create(OchreTable.at(attempt.base.get), None, None)
}

/** Adds a CHECK constraint that every existing row meets. */
final case class AddConstraintCommand(target: TableRef, name: String, sql: String)
    extends OchreCommand {
  override protected def summary: String = s"$target $name CHECK ($sql)"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val table = target.resolveFor(spark, "ALTER TABLE ... ADD CONSTRAINT")
    val queries = new Statement(spark, table.store, "ADD CONSTRAINT") {
      override protected def violations: wire.Number = {
        val rows = Constraints.rowsOf(attempt)
        Constraints.check(spark, name, sql, rows.schema)
        val isViolated = Not(
          EqualNullSafe(spark.sessionState.sqlParser.parseExpression(sql), Literal.TrueLiteral))
        val query = Project(Nil, Filter(isViolated, rows))
        wire.Number(Jobs.run(QueryScope.plan(attempt, query))(Constraints.count).sum)
      }
    }
    val constraint = wire.AddConstraint(
      name = name,
      sql = Constraints.stored(spark, sql, table.schema),
      tableName = table.name)
    new Alterations(spark, table).commit(Seq(constraint), queries)
    Nil
  }
}

/** Moves an identity column's mark past the values that were inserted explicitly. */
final case class SyncIdentityCommand(table: TableRef, column: String) extends OchreCommand {
  override protected def summary: String = s"$table $column"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val target = table.resolve(spark)
    val queries = new Statement(spark, target.store, "SYNC IDENTITY") {
      override protected def rangeOf(column: wire.Text): wire.OptionalRange = {
        val values = col(quoteIdentifier(column.value))
        val query = Catalyst
          .frame(spark, Constraints.rowsOf(attempt))
          .agg(min(values), max(values))
          .logicalPlan
        wire.OptionalRange(
          Jobs.run(QueryScope.plan(attempt, query))(Constraints.ranges).flatten.headOption)
      }
    }
    new Alterations(spark, target).commit(Seq(wire.SyncIdentity(column)), queries)
    Nil
  }
}
