package org.apache.spark.sql.ochre.read

import scala.collection.compat._
import scala.collection.mutable

import com.google.common.cache.CacheBuilder

import org.apache.spark.sql.catalyst.QueryPlanningTracker
import org.apache.spark.sql.catalyst.plans.logical.{LocalRelation, LogicalPlan}
import org.apache.spark.sql.execution.QueryExecution
import org.apache.spark.sql.execution.columnar.InMemoryRelation
import org.apache.spark.sql.ochre.bridge.FastPath
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Attempt, FileFilter, Snapshot}

/** Chooses the version that a scan reads while its query is optimized, on the optimizing thread. */
object QueryScope {

  /** One run of the optimizer. A tracker may serve several, but each ends in a new summary. */
  private final class Run(tracker: QueryPlanningTracker) {
    private val earlier = Run.summary(tracker)
    val snapshots: mutable.Map[Store, Snapshot] = mutable.Map.empty

    def isOver(tracker: QueryPlanningTracker): Boolean = Run.summary(tracker) ne earlier
  }

  private object Run {
    def summary(of: QueryPlanningTracker): AnyRef =
      of.phases.get(QueryPlanningTracker.OPTIMIZATION).orNull
  }

  /** The last of each tracker. A query can be optimized in the middle of another. */
  private val runs = CacheBuilder.newBuilder().weakKeys().build[QueryPlanningTracker, Run]()
  private val writing = new ThreadLocal[Attempt]

  /** The attempt that the query being planned is part of, if it is on this table. */
  def attemptOn(store: Store): Option[Attempt] =
    Option(writing.get).filter(attempt => attempt.store == store)

  /** A query sees one version of each table: its attempt's, or else the latest. */
  def snapshot(planned: Snapshot): Snapshot = attemptOn(planned.store).flatMap(_.base).getOrElse {
    val store = planned.store
    QueryPlanningTracker.get.fold(Snapshot.latest(store)) { tracker =>
      val run =
        Option(runs.getIfPresent(tracker)).filterNot(_.isOver(tracker)).getOrElse(new Run(tracker))
      runs.put(tracker, run)
      def current = if (planned.isFreshFor(tracker)) Snapshot.atLeast(store, planned.version)
      else Snapshot.latest(store)
      run.snapshots.getOrElseUpdate(store, current)
    }
  }

  /** The version of a table that a query reads which was planned outside any attempt. */
  def versionRead(execution: QueryExecution, store: Store): Option[Snapshot] =
    Option.when(OchreTable.isReadBy(execution.analyzed, store)) {
      execution.optimizedPlan
      // Cached data has no scan, and follows each commit of this process.
      Option(runs.getIfPresent(execution.tracker))
        .flatMap(_.snapshots.get(store))
        .getOrElse(Snapshot.latest(store))
    }

  /** Plans a query so that what it reads of the attempt's table is recorded as read. */
  def plan(attempt: Attempt, query: LogicalPlan): QueryExecution =
    FastPath.ShortPlanning.attempt(attempt.spark.sessionState.conf)(ShortPlanning(query)) match {
      case Some(rows: LocalRelation) => attempt.spark.sessionState.executePlan(rows)
      case analyzed => optimize(attempt, analyzed.getOrElse(query))
    }

  private def optimize(attempt: Attempt, query: LogicalPlan): QueryExecution = {
    val outer = writing.get
    writing.set(attempt)
    try {
      val execution = attempt.spark.sessionState.executePlan(query)
      val usesCache = execution.withCachedData.collectWithSubqueries { case _: InMemoryRelation =>
        ()
      }.nonEmpty
      // What went into cached data is no longer known.
      if (usesCache && OchreTable.isReadBy(execution.analyzed, attempt.store)) {
        attempt.recordRead(FileFilter.All)
      }
      // After the cache was asked, since cached rows keep the time at which they were made.
      val timed = Clock
        .stopped(execution.withCachedData, attempt.clock)
        .fold(execution)(attempt.spark.sessionState.executePlan(_))
      timed.optimizedPlan
      timed
    } finally writing.set(outer)
  }
}
