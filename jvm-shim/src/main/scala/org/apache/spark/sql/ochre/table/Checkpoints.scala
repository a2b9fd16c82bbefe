package org.apache.spark.sql.ochre.table

import java.security.PrivilegedExceptionAction
import java.util.concurrent.ConcurrentHashMap

import dev.ochre.wire
import org.apache.hadoop.security.UserGroupInformation

import org.apache.spark.sql.ochre.bridge.{Core, Settings}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.util.{ShutdownHookManager, ThreadUtils}

/**
 * Takes the checkpoints of large tables off the writer's path: they take seconds, so a daemon writes them,
 * which `Background` waits for. That of a small table is done before a write returns, since test suites
 * delete the table next.
 */
object Checkpoints {
  private val SmallTableFiles = 10000

  /** By table. One that has not started when the next falls due is superseded by it. */
  private val pending = new ConcurrentHashMap[String, Runnable]

  private lazy val executor = ThreadUtils.newDaemonSingleThreadExecutor("ochre-checkpoints")

  @volatile private var wasUsed = false

  /** False if the core is to write it now. */
  def defers(spark: SparkSession, store: Store, due: wire.DueCheckpoint): Boolean = {
    val isLarge = due.estimatedFiles > SmallTableFiles
    val isDeferred =
      Settings.checkpointsInBackground(spark.sessionState.conf, isLarge) && !ShutdownHookManager
        .inShutdown()
    if (isDeferred) {
      wasUsed = true
      pending.put(store.location, asThisCaller(write(store, due)))
      executor.execute(() => Option(pending.remove(store.location)).foreach(_.run()))
    }
    isDeferred
  }

  /** Returns when all that was requested so far is written. */
  private[table] def awaitAll(): Unit = if (wasUsed) executor.submit((() => ()): Runnable).get()

  private def asThisCaller(work: => Unit): Runnable = {
    val (user, classLoader) =
      (UserGroupInformation.getCurrentUser, Thread.currentThread().getContextClassLoader)
    () => {
      Thread.currentThread().setContextClassLoader(classLoader)
      user.doAs((() => work): PrivilegedExceptionAction[Unit])
    }
  }

  private def write(store: Store, due: wire.DueCheckpoint): Unit = Core.operations.writeCheckpoint {
    implicit lender =>
      wire.SnapshotRef(store = store.encoded, version = due.version, tableId = due.tableId)
  }
}
