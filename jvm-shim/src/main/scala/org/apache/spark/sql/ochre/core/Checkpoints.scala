package org.apache.spark.sql.ochre.core

import java.security.PrivilegedExceptionAction
import java.util.concurrent.ConcurrentHashMap

import org.apache.hadoop.security.UserGroupInformation

import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.util.{ShutdownHookManager, ThreadUtils}

/**
 * Writes checkpoints. That of a small table is done before a write returns, since test suites delete
 * the table next. That of a large one takes seconds, so a daemon does it, which an orderly exit waits for.
 */
object Checkpoints {

  private val SmallTableFiles = 10000

  /** By table. One that has not started when the next falls due is superseded by it. */
  private val pending = new ConcurrentHashMap[String, Runnable]

  private lazy val executor = {
    // Spark's hooks run before Hadoop closes its file systems.
    ShutdownHookManager.addShutdownHook(() => awaitAll())
    ThreadUtils.newDaemonSingleThreadExecutor("ochre-checkpoints")
  }

  @volatile private var wasUsed = false

  /** False if the core is to write it now. */
  def defers(
      spark: SparkSession,
      store: Store,
      version: Long,
      tableId: String,
      files: Long): Boolean = {
    val user = UserGroupInformation.getCurrentUser
    val classLoader = Thread.currentThread().getContextClassLoader
    val action: PrivilegedExceptionAction[Unit] = () => write(store, version, tableId)
    val task: Runnable = { () =>
      Thread.currentThread().setContextClassLoader(classLoader)
      user.doAs(action)
    }
    val isDeferred = Settings.checkpointsInBackground(
      spark.sessionState.conf,
      files > SmallTableFiles) && !isExiting
    if (isDeferred) {
      wasUsed = true
      pending.put(store.location, task)
      executor.execute(() => Option(pending.remove(store.location)).foreach(_.run()))
    }
    isDeferred
  }

  /** Returns when all that was requested so far is written. */
  def awaitAll(): Unit = if (wasUsed) executor.submit((() => ()): Runnable).get()

  private def isExiting = ShutdownHookManager.inShutdown()

  private def write(store: Store, version: Long, tableId: String): Unit =
    Core.call("transaction", "checkpoint", "store" -> store, "version" -> version, "id" -> tableId)
}
