package org.apache.spark.sql.ochre.core

import java.util.ConcurrentModificationException

import scala.annotation.tailrec
import scala.util.{Failure, Success, Try, Using}

import org.apache.spark.SparkThrowable
import org.apache.spark.internal.Logging
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.storage.Store

final case class Commit(
    version: Long,
    retries: Long,
    isCheckpointDue: Boolean,
    isUpkeepDue: Boolean)

/** A change to a table, staged in the core until it commits or is closed. */
final class Transaction private (
    val spark: SparkSession,
    val store: Store,
    /** None if there is no table yet. */
    val base: Option[Snapshot],
    handle: Handle)
    extends AutoCloseable
    with Encodable {

  override def encoded: Any = handle

  def stage(step: String, fields: (String, Any)*): Reply =
    Core.call("transaction", "stage", "transaction" -> this, "step" -> Map(step -> fields.toMap))

  def recordRead(filter: FileFilter): Unit = stage("recordRead", "filter" -> filter)

  /** None if nothing was staged and so nothing was committed. */
  def commit(evenIfEmpty: Boolean = false): Option[Commit] = {
    val reply =
      Core.call("transaction", "commit", "transaction" -> this, "evenIfEmpty" -> evenIfEmpty)
    reply.optional.map(_.as[Transaction.Committed]).map { committed =>
      Transaction.announce(spark, store, committed.commit, committed.id)
      committed.commit
    }
  }

  override def close(): Unit = handle.close()
}

object Transaction extends Logging {
  private[core] final case class Begun(base: Option[SnapshotInfo], handle: Long)
  private[core] final case class Committed(commit: Commit, id: String)

  /** Tells the session of a commit, and has its checkpoint written if one is due. */
  def announce(spark: SparkSession, store: Store, commit: Commit, tableId: String): Unit = {
    ProcessMetrics.commits.inc()
    ProcessMetrics.commitRetries.inc(commit.retries)
    val conf = spark.sessionState.conf
    conf.setConfString(s"${Settings.DeltaPrefix}lastCommitVersionInSession", s"${commit.version}")
    if (Settings.deltaFlag(conf, "write.txnVersion.autoReset.enabled", default = false)) {
      conf.unsetConf(s"${Settings.DeltaPrefix}write.txnVersion")
    }
    if (commit.isCheckpointDue) Checkpoints.request(spark, store, commit.version, tableId)
    CachedData.refresh(spark, store)
  }

  /** Begins a transaction on the latest version, and closes it after `body`. */
  def run[T](spark: SparkSession, store: Store)(body: Transaction => T): T = spark.withActive {
    Settings.applyCacheCapacity()
    val settings = Settings.forCore(spark.sessionState.conf)
    val begun =
      Core.call("transaction", "begin", "store" -> store, "settings" -> settings).as[Begun]
    val base = begun.base.map(Snapshot(store, _))
    Using.resource(new Transaction(spark, store, base, new Handle(begun.handle)))(body)
  }

  /** Like `run`, and again on a newer version for as long as the core allows after a conflict. */
  def rerunning[T](spark: SparkSession, store: Store, mayRerun: => Boolean = true)(
      body: Transaction => T): T = {
    @tailrec def attempt(failures: Int): T = Try(run(spark, store)(body)) match {
      case Success(result) => result
      case Failure(conflict: ConcurrentModificationException with SparkThrowable) if mayRerun =>
        val delay = Core.call(
          "transaction",
          "rerunDelay",
          "class" -> conflict.getCondition,
          "failures" -> (failures + 1),
          "settings" -> Settings.forCore(spark.sessionState.conf))
        Thread.sleep(delay.optional.getOrElse(throw conflict).tree.asLong())
        logInfo(s"Running a statement again. ${conflict.getMessage}")
        ProcessMetrics.statementReruns.inc()
        attempt(failures + 1)
      case Failure(other) => throw other
    }
    attempt(0)
  }
}
