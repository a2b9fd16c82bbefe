package org.apache.spark.sql.ochre.table

import java.time.Instant

import dev.ochre.wire
import dev.ochre.wire.{DataFile, Lender}

import org.apache.spark.sql.ochre.bridge.Core
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store

/**
 * One run of a statement against one version of its table. The core begins and ends it.
 *
 * @param clock
 *   what the current time is throughout the statement
 * @param options
 *   those of the write, if it is one
 */
final class Attempt(
    val spark: SparkSession,
    val store: Store,
    val clock: Instant,
    val options: Map[String, String],
    begun: wire.Attempt) {

  /** None if there is no table yet. */
  val base: Option[Snapshot] = begun.base.map(Snapshot(store, _))

  def recordRead(filter: FileFilter): Unit = Core.reads.recordRead(reading(filter))

  /** The files whose rows the statement may change, each with its number. They are recorded as read. */
  def candidates(filter: FileFilter): Seq[DataFile] =
    Snapshot.drain(Core.reads.prune(reading(filter)), None)

  private def reading(filter: FileFilter)(lender: Lender) =
    wire.FilteredReadSet(readSet = begun.readSet, filter = filter.encoded(lender))
}
