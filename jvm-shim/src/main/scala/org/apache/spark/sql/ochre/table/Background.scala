package org.apache.spark.sql.ochre.table

import java.util.{Collections, WeakHashMap}

import org.apache.spark.SparkContext
import org.apache.spark.scheduler.{SparkListener, SparkListenerApplicationEnd}
import org.apache.spark.sql.ochre.bridge.{Core, Wire}
import org.apache.spark.util.ShutdownHookManager

/** What goes on after a commit has returned: auto-compaction, a large table's checkpoint, and a checksum file in a distant store. */
object Background {
  val compactions = new Chores("compactions")
  val checkpoints = new Chores("checkpoints")

  private val watched = Collections.newSetFromMap(new WeakHashMap[SparkContext, java.lang.Boolean])

  /** Spark's hooks run before Hadoop closes its file systems. */
  private lazy val atExit = ShutdownHookManager.addShutdownHook(() => await())

  @volatile private var hasCommitted = false

  /** Makes `spark.stop()` and an orderly exit wait. A cluster manager may kill the driver right after either. */
  def noteCommit(context: SparkContext): Unit = synchronized {
    hasCommitted = true
    if (!ShutdownHookManager.inShutdown() && watched.add(context)) {
      atExit
      context.addSparkListener(new SparkListener {
        override def onApplicationEnd(end: SparkListenerApplicationEnd): Unit = await()
      })
    }
  }

  def await(): Unit = if (hasCommitted) {
    // In this order, since each can leave work of the next kind.
    compactions.await()
    checkpoints.await()
    Core.process.awaitBackground(Wire.Done)
  }
}
