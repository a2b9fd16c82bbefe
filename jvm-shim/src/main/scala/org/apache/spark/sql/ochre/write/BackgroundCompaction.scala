package org.apache.spark.sql.ochre.write

import scala.util.control.NonFatal

import dev.ochre.wire

import org.apache.spark.sql.ochre.bridge.{Core, ProcessMetrics, Settings, Wire}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.Background

/** The engine of an auto-compaction that runs after the write has returned. `spark` is a copy of the writer's session. */
private final class BackgroundCompaction(spark: SparkSession, store: Store)
    extends SparkEngine(spark, store) {

  /** `spark.stop()` waits for the compaction but takes no more jobs, so the driver does what is left. */
  override def runJob(job: wire.Job): wire.Texts =
    try super.runJob(job)
    catch {
      case NonFatal(_) if spark.sparkContext.isStopped =>
        wire.Texts(job.tasks.map(task => taskOf(job)(Iterator(task))))
    }

  /** No row has changed, so what Spark has cached still holds. */
  override def committed(commit: wire.Commit): wire.Empty = {
    ProcessMetrics.commits.inc()
    ProcessMetrics.commitRetries.inc(commit.retries)
    Wire.Done
  }
}

private object BackgroundCompaction {

  /** False if the core is to do it now. */
  def defers(writer: SparkSession, store: Store, version: Long): Boolean =
    Settings.flag(writer.sessionState.conf, Settings.BackgroundCompaction, default = true) && {
      val spark = writer.cloneSession()
      val engine = new BackgroundCompaction(spark, store)
      Background.compactions.offer(store, version) { versions =>
        // The thread has the job group of the first writer, who may cancel that.
        spark.sparkContext.setLocalProperties(new java.util.Properties)
        spark.withActive {
          Core.operations.compactAfter(implicit lender =>
            wire.CompactAfterRequest(client = engine.client, versions = versions))
        }
      }
    }
}
