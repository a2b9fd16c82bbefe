package org.apache.spark.sql.ochre.table

import dev.ochre.wire

import org.apache.spark.sql.ochre.bridge.{Core, Settings}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store

/**
 * Takes the checkpoints of large tables off the writer's path, since they take seconds. That of a small
 * table is done before a write returns, since test suites delete the table next.
 */
object Checkpoints {
  private val SmallTableFiles = 10000

  /** False if the core is to write it now. */
  def defers(spark: SparkSession, store: Store, due: wire.DueCheckpoint): Boolean = {
    val isLarge = due.estimatedFiles > SmallTableFiles
    Settings.checkpointsInBackground(spark.sessionState.conf, isLarge) &&
    Background.checkpoints.offer(store, due.version) { _ =>
      Core.operations.writeCheckpoint { implicit lender =>
        wire.SnapshotRef(store = store.encoded, version = due.version, tableId = due.tableId)
      }
    }
  }
}
