package org.apache.spark.sql.ochre.commands

import scala.collection.compat._
import scala.util.Try

import org.apache.spark.sql.{AnalysisException, Row}
import org.apache.spark.sql.catalyst.analysis.ResolvedTable
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.connector.catalog.{Identifier, Table}
import org.apache.spark.sql.execution.command.LeafRunnableCommand
import org.apache.spark.sql.execution.datasources.v2.V2SessionCatalog
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.{Classified, Resolution, SparkSession}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Plans, Snapshot}
import org.apache.spark.sql.types.StructType

/** A statement that does all its work when it runs, so that EXPLAIN does none. */
trait OchreCommand extends LeafRunnableCommand {
  protected def execute(spark: SparkSession): Seq[Row]

  /** What plans show of it. Options stay out, since they may hold credentials. */
  protected def summary: String

  final override def run(spark: org.apache.spark.sql.SparkSession): Seq[Row] =
    spark.withActive(execute(spark.asInstanceOf[SparkSession]))

  final override def stringArgs: Iterator[Any] = Iterator(summary)
}

object OchreCommand {
  def columns(ddl: String): Seq[Attribute] = DataTypeUtils.toAttributes(StructType.fromDDL(ddl))
}

/** A row of a command's result, in which None is null. */
private object ResultRow {
  def apply(values: Any*): Row = Row.fromSeq(values.map {
    case optional: Option[_] => optional.getOrElse(null)
    case value => value
  })
}

/** The table that a statement names. It is looked up when the statement runs. */
sealed trait TableRef {

  /** Any kind of table. `operation` is for the error if it is a view. */
  def lookUp(spark: SparkSession, operation: String = "This Delta command"): Table

  /** A Delta table that exists, as of now. */
  def resolve(spark: SparkSession): OchreTable = lookUp(spark) match {
    case table: OchreTable if table.isPinned || Snapshot.tryLatest(table.store).isDefined => table
    case other => throw Errors.notADeltaTable(other.name)
  }

  /** The same, for an operation whose refusal names it. */
  def resolveFor(spark: SparkSession, operation: String): OchreTable =
    lookUp(spark, operation) match {
      case table: OchreTable if table.isPinned || Snapshot.tryLatest(table.store).isDefined => table
      case _: OchreTable => throw Errors.onlyForDelta(operation, quotedPath)
      case _ => throw Errors.onlyForDelta(operation)
    }

  private def quotedPath: String = s"`${toString.stripPrefix("delta.")}`"
}

object TableRef {
  final case class ByName(parts: Seq[String]) extends TableRef {
    override def lookUp(spark: SparkSession, operation: String): Table = {
      val path = Destination.pathOf(Identifier.of(parts.init.toArray, parts.last))
      if (spark.sessionState.catalogManager.v2SessionCatalog.isInstanceOf[V2SessionCatalog]) {
        // Another catalog may still serve Delta tables.
        Try(inCatalog(spark, operation)).toOption
          .filter(_.isInstanceOf[OchreTable])
          .getOrElse(throw Errors.notConfigured)
      } else path.fold(inCatalog(spark, operation))(OchreTable.forPath(spark, _, Map.empty))
    }

    private def inCatalog(spark: SparkSession, operation: String): Table = {
      val resolved =
        spark.sessionState.analyzer.execute(Resolution.table(parts, operation))
      Some(resolved).collect { case table: ResolvedTable => table.table }.getOrElse {
        Plans.analyze(spark, resolved)
        throw Errors.notADeltaTable(toString)
      }
    }

    override def toString: String = parts.mkString(".")
  }

  final case class ByPath(path: String) extends TableRef {
    override def lookUp(spark: SparkSession, operation: String): Table = OchreTable(
      Store(spark, path))

    override def toString: String = path.replaceFirst("://[^/@:]*:[^/@]*@", "://")
  }

  final case class Known(table: OchreTable) extends TableRef {
    override def lookUp(spark: SparkSession, operation: String): Table = table.refreshed

    override def toString: String = table.name
  }
}

/** Spark's refusal of a view where a table is needed, with the view's name. */
object IsView {
  def unapply(failure: AnalysisException): Option[String] =
    Option.when(Classified.unapply(failure).exists(_.startsWith(Classified.ViewForTable)))(
      failure.messageParameters(Classified.ViewParameter).replace("`", ""))
}
