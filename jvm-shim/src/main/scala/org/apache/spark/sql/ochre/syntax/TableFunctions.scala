package org.apache.spark.sql.ochre.syntax

import scala.jdk.CollectionConverters._

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.expressions.{Alias, Cast, Expression, ExpressionInfo}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, OneRowRelation, Project}
import org.apache.spark.sql.connector.catalog.V1Table
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.commands.{
  DescribeDetailCommand,
  DescribeHistoryCommand,
  LogRows,
  OchreCommand,
  TableRef
}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.table.{Plans, ReadOptions, Snapshot}
import org.apache.spark.sql.types._
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/** The table functions that read the change data feed, and those that show the log as tables. */
object TableFunctions {
  private type Builder = Seq[Expression] => LogicalPlan

  val all: Seq[(FunctionIdentifier, ExpressionInfo, Builder)] = Seq(
    changes("table_changes")(byName),
    changes("table_changes_by_path")(TableRef.ByPath),
    ofVersion("table_files")((_, snapshot) => LogRows.files(snapshot)),
    ofVersion("table_partitions")(LogRows.partitions),
    described("table_history")(DescribeHistoryCommand(_, None)),
    described("table_detail")(DescribeDetailCommand))

  private def byName(name: String): TableRef =
    TableRef.ByName(SparkSession.active.sessionState.sqlParser.parseMultipartIdentifier(name))

  private def function(name: String, takes: String, least: Int, most: Int)(builder: Builder) = {
    val checked: Builder = { arguments =>
      if (arguments.length < least || arguments.length > most) {
        val fault = if (arguments.length < least) "not enough args" else "too many args"
        throw Errors.invalid(
          ErrorClass.INCORRECT_NUMBER_OF_ARGUMENTS,
          s"$name takes $takes.",
          fault,
          name,
          least,
          most)
      }
      builder(arguments)
    }
    (FunctionIdentifier(name), new ExpressionInfo(getClass.getName, name), checked)
  }

  private def ofVersion(name: String)(plan: (SparkSession, Snapshot) => LogicalPlan) =
    function(name, "a table, and perhaps a version or a time", 1, 2) { arguments =>
      val spark = SparkSession.active
      val table = byName(text(spark, name, arguments.head)).resolveFor(spark, name)
      if (table.partitionOfPath.nonEmpty) throw Errors.onlyForDelta(name)
      val point = arguments.lift(1).flatMap { bound =>
        new ReadOptions(Map(s"${unit(name, "second", bound)}AsOf" -> text(spark, name, bound))).asOf
      }
      plan(spark, point.fold(table)(table.asOf).planned)
    }

  private def described(name: String)(command: TableRef => OchreCommand) =
    function(name, "a table", 1, 1) { arguments =>
      val spark = SparkSession.active
      LogRows.of(
        spark,
        command(TableRef.Known(byName(text(spark, name, arguments.head)).resolveFor(spark, name))))
    }

  private def unit(function: String, end: String, bound: Expression): String =
    bound.dataType match {
      case _: IntegralType => "Version"
      case _: StringType | _: DatetimeType | NullType => "Timestamp"
      case other =>
        val message = s"The $end argument of $function is a version or a time, not ${other.sql}."
        throw Errors.invalid(
          ErrorClass.DELTA_UNSUPPORTED_EXPRESSION,
          message,
          other,
          s"$end option",
          "IntegerType,LongType,StringType,TimestampType")
    }

  private def changes(name: String)(table: String => TableRef) =
    function(name, "a table, a start and perhaps an end", 2, 3) { arguments =>
      val spark = SparkSession.active
      val options = arguments.tail
        .zip(Seq("starting", "ending"))
        .map { case (bound, end) => s"$end${unit(name, end, bound)}" -> text(spark, name, bound) }
        .toMap + ("readChangeFeed" -> "true")
      val changes = table(text(spark, name, arguments.head)).lookUp(spark) match {
        case delta: OchreTable => delta.forRead(spark, new ReadOptions(options))
        case V1Table(entry) => throw Errors.onlyForDelta(name, entry.identifier.quotedString)
        case other => throw Errors.onlyForDelta(name, other.name)
      }
      DataSourceV2Relation.create(changes, None, None, new CaseInsensitiveStringMap(options.asJava))
    }

  private def text(spark: SparkSession, function: String, argument: Expression): String = {
    val query = Plans.analyze(
      spark,
      Project(Seq(Alias(Cast(argument, StringType), "text")()), OneRowRelation()))
    val constant = Plans.evaluable(spark, query).expressions.head.children.head
    if (!constant.foldable) {
      val message = s"The arguments of $function must be constants, unlike ${argument.sql}."
      throw Errors.invalid(
        ErrorClass.DELTA_CDC_NON_CONSTANT_ARGUMENT,
        message,
        "argument",
        "",
        function,
        argument.sql)
    }
    Option(constant.eval()).map(_.toString).getOrElse {
      throw Errors
        .invalid(
          ErrorClass.DELTA_CDC_READ_NULL_RANGE_BOUNDARY,
          s"No argument of $function can be null.")
    }
  }
}
