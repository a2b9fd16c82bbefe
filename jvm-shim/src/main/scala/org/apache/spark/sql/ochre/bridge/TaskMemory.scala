package org.apache.spark.sql.ochre.bridge

import scala.collection.compat._

import org.apache.spark.{SparkConf, SparkEnv, TaskContext}
import org.apache.spark.memory.{MemoryConsumer, MemoryMode}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.util.Utils

/** How much native memory a task may use for rows and pages. What does not fit waits on disk. */
object TaskMemory {

  /** A task gains nothing from more. */
  private val MostBytes = 256L << 20

  /** What an executor's JVM needs of the overhead itself. */
  private val JvmBytes = 320L << 20

  /** `bytes` is None where no container sets a limit. What it has from Spark goes back when it is closed or the task ends. */
  final class Grant(val bytes: Option[Long], pooled: Option[MemoryConsumer] = None)
      extends AutoCloseable {
    override def close(): Unit = synchronized(pooled.foreach(it => it.freeMemory(it.getUsed)))
  }

  def grant(): Grant = Option(TaskContext.get()).fold(new Grant(None)) { task =>
    val (session, conf) = (SQLConf.get, SparkEnv.get.conf)
    // The other half is for encoders and uploads.
    def ofOwnContainer = ((overhead(conf) - JvmBytes) / 2 / slots(conf)).max(1)
    val ofOverhead = if (Utils.isLocalMaster(conf)) 0 else ofOwnContainer.min(MostBytes)
    if (session.contains(Settings.TaskBytes)) {
      new Grant(Some(Settings.bytes(session, Settings.TaskBytes, "0")))
    } else if (task.taskMemoryManager().getTungstenMemoryMode == MemoryMode.OFF_HEAP) {
      // Most of a task's share stays for the other operators, since this cannot be spilled on demand.
      val ofPool = conf.getSizeAsBytes("spark.memory.offHeap.size") / 4 / slots(conf)
      fromPool(task, ofOverhead, ofPool.min(MostBytes - ofOverhead))
    } else new Grant(Option.when(ofOverhead > 0)(ofOverhead))
  }

  private def overhead(conf: SparkConf): Long = {
    val byFactor = conf.getSizeAsMb("spark.executor.memory", "1g") * conf.getDouble(
      "spark.executor.memoryOverheadFactor",
      0.1)
    val default = byFactor.toLong.max(conf.getSizeAsMb("spark.executor.minMemoryOverhead", "384m"))
    conf.getSizeAsMb("spark.executor.memoryOverhead", s"${default}m") << 20
  }

  /** How many tasks one executor runs at once. */
  def slots(conf: SparkConf): Int =
    (conf.getInt("spark.executor.cores", Runtime.getRuntime.availableProcessors) / conf.getDouble(
      "spark.task.cpus",
      1)).toInt.max(1)

  private def fromPool(task: TaskContext, besides: Long, wanted: Long): Grant = {
    val consumer = new MemoryConsumer(task.taskMemoryManager(), MemoryMode.OFF_HEAP) {
      override def spill(size: Long, trigger: MemoryConsumer): Long = 0
    }
    val grant = new Grant(Some(besides + consumer.acquireMemory(wanted)), Some(consumer))
    task.addTaskCompletionListener[Unit](_ => grant.close())
    grant
  }
}
