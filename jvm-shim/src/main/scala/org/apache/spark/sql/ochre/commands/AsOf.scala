package org.apache.spark.sql.ochre.commands

import dev.ochre.wire

import org.apache.spark.sql.catalyst.expressions.{Alias, Cast}
import org.apache.spark.sql.catalyst.plans.logical.{OneRowRelation, Project}
import org.apache.spark.sql.ochre.compat.{Catalyst, SparkSession}
import org.apache.spark.sql.ochre.table.ReadOptions
import org.apache.spark.sql.types.StringType

/** A point in a table's history, as a statement gives it. */
sealed trait AsOf {

  /** The point in the core's terms, and the text of a time. */
  private[commands] def evaluate(spark: SparkSession): (wire.AsOf, Option[String])
}

object AsOf {
  final case class Version(number: Long) extends AsOf {
    override private[commands] def evaluate(spark: SparkSession) = (wire.AtVersion(number), None)
  }

  /** A constant SQL expression, such as `'2024-01-01'`. */
  final case class Time(sql: String) extends AsOf {
    override private[commands] def evaluate(spark: SparkSession) = spark.withActive {
      val value = Cast(spark.sessionState.sqlParser.parseExpression(sql), StringType)
      val query = Catalyst.frame(spark, Project(Seq(Alias(value, "time")()), OneRowRelation()))
      val text = String.valueOf(query.head().get(0))
      (wire.AtTime(ReadOptions.millis(text)), Some(text))
    }
  }
}
