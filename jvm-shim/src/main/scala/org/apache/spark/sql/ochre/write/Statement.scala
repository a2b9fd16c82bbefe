package org.apache.spark.sql.ochre.write

import java.time.Instant

import scala.jdk.CollectionConverters._

import com.google.common.base.Throwables
import dev.ochre.wire
import dev.ochre.wire.ErrorClass
import dev.ochre.wire.Failure.Kind

import org.apache.spark.internal.Logging
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.ochre.bridge.{Callback, Errors, ProcessMetrics, Wire}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.{QueryScope, ScanFilter}
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.Attempt

/**
 * The steps of one statement that need Spark. The core calls those that the statement has, in its own order,
 * and may begin again after a conflict. A subclass overrides the steps of its kind of statement.
 */
class Statement(
    spark: SparkSession,
    store: Store,
    operation: String,
    options: Map[String, String] = Map.empty)
    extends Callback
    with wire.Queries
    with Logging {
  private val clock = Instant.now()
  private var current = Option.empty[Attempt]

  protected def attempt: Attempt = current.get

  /** Names the queries of a step in the SQL tab. */
  private[write] def named[T](doing: String)(body: => T): T =
    SqlTab.step(spark, s"$operation: $doing ($store)")(body)

  override def begin(begun: wire.Attempt): wire.Empty = {
    if (current.isDefined) {
      logInfo(s"Running a statement on $store again after a conflict, or the loss of its source.")
      ProcessMetrics.statementReruns.inc()
    }
    current = Some(new Attempt(spark, store, clock, options, begun))
    Wire.Done
  }

  override def skip(request: wire.Empty): wire.Empty = Wire.Done

  override def describeRows(request: wire.Empty): wire.Text = lacks("rows")

  override def select(selection: wire.Selection): wire.Empty = lacks("rows to replace")

  override def holdSource(request: wire.Empty): wire.Number = lacks("source")

  override def summarizeKeys(request: wire.Empty): wire.OptionalKeys = lacks("keys")

  override def nameAssignedColumns(request: wire.Empty): wire.Texts = lacks("assignments")

  /** The rows that `find` would mark in the present attempt. None if it could find others when it is run again. */
  protected def search: Option[LogicalPlan] = None

  override def mayFindIn(probe: wire.Attempt): wire.Flag = {
    val real = current
    current = Some(new Attempt(spark, store, clock, options, probe))
    try
      named("checking another writer's rows") {
        wire.Flag(search.forall(rows =>
          Jobs.run(QueryScope.plan(attempt, Project(Nil, rows)))(_.hasNext).contains(true)))
      }
    finally current = real
  }

  protected def findRows(step: wire.FindStep): wire.Found = lacks("rows to find")

  protected def insertRows(step: wire.InsertStep): wire.Inserted = lacks("rows to insert")

  final override def find(step: wire.FindStep): wire.Found = named("finding rows")(findRows(step))

  final override def insert(step: wire.InsertStep): wire.Inserted =
    named("writing new rows")(insertRows(step))

  protected def violations: wire.Number = lacks("constraint")

  protected def rangeOf(column: wire.Text): wire.OptionalRange = lacks("identity column")

  final override def countViolations(request: wire.Empty): wire.Number =
    named("checking rows")(violations)

  final override def findRange(column: wire.Text): wire.OptionalRange =
    named("reading values")(rangeOf(column))

  private def lacks(what: String): Nothing =
    throw Errors.illegalState(
      ErrorClass.OCHRE_INTERNAL_ERROR,
      s"Ochre has a bug; please report it: the statement has no $what.")
}

/** A statement that joins a source to its target. Closing it lets go of the source's rows. */
abstract class JoiningStatement(
    spark: SparkSession,
    store: Store,
    operation: String,
    options: Map[String, String] = Map.empty)
    extends Statement(spark, store, operation, options)
    with AutoCloseable {
  private var held = Option.empty[MaterializedSource]
  private var keys = Option.empty[KeyPruning]

  protected def sourceQuery: LogicalPlan

  /** The target, and the resolved condition by which the source matches its rows. */
  protected def join: (DmlTarget, Expression)

  protected def source: Option[MaterializedSource] = held

  /** The target, less some of the rows that no row of the source can match. */
  protected def boundTarget: BoundTarget =
    keys.foldLeft(join._1.bind(attempt))((bound, keys) => keys.narrow(bound))

  override protected def described(failure: Throwable): Throwable =
    Throwables
      .getCausalChain(failure)
      .asScala
      .collectFirst { case lost: HeldRows.Lost =>
        Callback.failure(Kind.Storage, ErrorClass.OCHRE_SOURCE_LOST, lost.getMessage, failure)
      }
      .getOrElse(super.described(failure))

  override def holdSource(request: wire.Empty): wire.Number = {
    close()
    held = Some(
      named("reading the source")(
        new MaterializedSource(attempt, sourceQuery, wasLost = held.isDefined)))
    wire.Number(held.get.rows)
  }

  override def summarizeKeys(request: wire.Empty): wire.OptionalKeys = {
    keys = named("summarizing the source's keys")(KeyPruning(attempt, join._1, held.get, join._2))
    wire.OptionalKeys(
      keys
        .filter(_ => ScanFilter.usesStatistics(spark.sessionState.conf))
        .map(keys => wire.Keys(keys.summaries)))
  }

  override def skip(request: wire.Empty): wire.Empty = {
    Jobs.drainBatches(sourceQuery)
    Wire.Done
  }

  override def close(): Unit = held.foreach(_.close())
}
