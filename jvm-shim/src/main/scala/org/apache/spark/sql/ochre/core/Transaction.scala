package org.apache.spark.sql.ochre.core

import java.time.Instant
import java.util.ConcurrentModificationException

import scala.annotation.tailrec
import scala.util.{Failure, Success, Try, Using}

import org.apache.spark.SparkThrowable
import org.apache.spark.internal.Logging
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.storage.Store

final case class Commit(version: Long, retries: Long)

/** A change to a table, staged in the core until it commits or is closed. */
final class Transaction private (
    val spark: SparkSession,
    val store: Store,
    /** None if there is no table yet. */
    val base: Option[Snapshot],
    /** What the current time is throughout the statement. */
    val clock: Instant,
    /** Those of the write, if it is one. */
    val options: Map[String, String],
    handle: Handle)
    extends AutoCloseable
    with Encodable {

  override def encoded: Any = handle

  def stage(step: String, fields: (String, Any)*): Reply =
    Core.call("transaction", "stage", "transaction" -> this, "step" -> Map(step -> fields.toMap))

  def recordRead(filter: FileFilter): Unit = stage("recordRead", "filter" -> filter)

  def commit(evenIfEmpty: Boolean = false): Unit = Core.call(
    "transaction",
    "commit",
    "transaction" -> this,
    "evenIfEmpty" -> evenIfEmpty,
    "session" -> new org.apache.spark.sql.ochre.upkeep.Upkeep(spark, store).session)

  override def close(): Unit = handle.close()
}

object Transaction extends Logging {
  private[core] final case class Begun(base: Option[SnapshotInfo], handle: Long)

  /** Tells the session of a commit. */
  def announce(spark: SparkSession, store: Store, commit: Commit): Unit = {
    ProcessMetrics.commits.inc()
    ProcessMetrics.commitRetries.inc(commit.retries)
    val conf = spark.sessionState.conf
    conf.setConfString(s"${Settings.DeltaPrefix}lastCommitVersionInSession", s"${commit.version}")
    CachedData.refresh(spark, store)
  }

  /** Call it when a statement that honours the session's application version is done, or was skipped. */
  def resetAppVersion(spark: SparkSession, store: Store, options: Map[String, String]): Unit = {
    val (conf, key) = (spark.sessionState.conf, s"${Settings.DeltaPrefix}write.txnVersion")
    def resets = Core.call(
      "transaction",
      "resetsAppVersion",
      "settings" -> Settings.forCore(spark, store),
      "options" -> options)
    if (conf.contains(key) && resets.tree.asBoolean()) conf.unsetConf(key)
  }

  /** Begins a transaction on `base` or else the latest version, and closes it after `body`. */
  def run[T](
      spark: SparkSession,
      store: Store,
      options: Map[String, String] = Map.empty,
      base: Option[Snapshot] = None,
      clock: Instant = Instant.now())(body: Transaction => T): T = spark.withActive {
    Settings.applyCacheCapacity()
    val settings = Settings.forCore(spark, store)
    val begun =
      Core
        .call("transaction", "begin", "store" -> store, "settings" -> settings, "base" -> base)
        .as[Begun]
    val (snapshot, handle) = (begun.base.map(Snapshot(store, _)), new Handle(begun.handle))
    Using.resource(new Transaction(spark, store, snapshot, clock, options, handle))(body)
  }

  /** Like `run`, and again on a newer version for as long as the core allows after a conflict. */
  def rerunning[T](spark: SparkSession, store: Store, mayRerun: => Boolean = true)(
      body: Transaction => T): T = {
    val clock = Instant.now()
    @tailrec def attempt(failures: Int): T = Try(run(spark, store, clock = clock)(body)) match {
      case Success(result) => result
      case Failure(conflict: ConcurrentModificationException with SparkThrowable) if mayRerun =>
        val delay = Core.call(
          "transaction",
          "rerunDelay",
          "class" -> conflict.getCondition,
          "failures" -> (failures + 1),
          "settings" -> Settings.forCore(spark, store))
        Thread.sleep(delay.optional.getOrElse(throw conflict).tree.asLong())
        logInfo(s"Running a statement again. ${conflict.getMessage}")
        ProcessMetrics.statementReruns.inc()
        attempt(failures + 1)
      case Failure(other) => throw other
    }
    attempt(0)
  }
}
