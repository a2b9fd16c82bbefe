package org.apache.spark.sql.ochre.syntax

import scala.jdk.CollectionConverters._

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.expressions.{Alias, Cast, Expression, ExpressionInfo}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, OneRowRelation, Project}
import org.apache.spark.sql.connector.catalog.V1Table
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.commands.TableRef
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.table.{Plans, ReadOptions}
import org.apache.spark.sql.types._
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/** The table functions that read the change data feed. */
object TableChanges {
  private type Builder = Seq[Expression] => LogicalPlan

  val functions: Seq[(FunctionIdentifier, ExpressionInfo, Builder)] = Seq(
    function("table_changes")(name =>
      TableRef.ByName(SparkSession.active.sessionState.sqlParser.parseMultipartIdentifier(name))),
    function("table_changes_by_path")(TableRef.ByPath))

  private def function(name: String)(table: String => TableRef) = {
    val builder: Builder = {
      case Seq(first, bounds @ _*) if bounds.length == 1 || bounds.length == 2 =>
        val spark = SparkSession.active
        val options = bounds
          .zip(Seq("starting", "ending"))
          .map { case (bound, end) =>
            val unit = bound.dataType match {
              case _: IntegralType => "Version"
              case _: StringType | _: DatetimeType | NullType => "Timestamp"
              case other =>
                val message = s"The $end point of $name is a version or a time, not ${other.sql}."
                throw Errors.invalid(
                  ErrorClass.DELTA_UNSUPPORTED_EXPRESSION,
                  message,
                  other,
                  s"$end option",
                  "IntegerType,LongType,StringType,TimestampType")
            }
            s"$end$unit" -> text(spark, name, bound)
          }
          .toMap + ("readChangeFeed" -> "true")
        val changes = table(text(spark, name, first)).lookUp(spark) match {
          case delta: OchreTable => delta.forRead(spark, new ReadOptions(options))
          case V1Table(entry) => throw Errors.onlyForDelta(name, entry.identifier.quotedString)
          case other => throw Errors.onlyForDelta(name, other.name)
        }
        DataSourceV2Relation.create(
          changes,
          None,
          None,
          new CaseInsensitiveStringMap(options.asJava))
      case arguments =>
        throw Errors.invalid(
          ErrorClass.INCORRECT_NUMBER_OF_ARGUMENTS,
          s"$name takes a table, a start and perhaps an end.",
          if (arguments.length < 2) "not enough args" else "too many args",
          name,
          2,
          3)
    }
    (FunctionIdentifier(name), new ExpressionInfo(getClass.getName, name), builder)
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
