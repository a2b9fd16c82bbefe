package org.apache.spark.sql.ochre.core

import scala.collection.mutable
import scala.util.Using

import dev.ochre.jni.Upcall

import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.storage.Store

final case class SnapshotInfo(
    version: Long,
    definition: Definition,
    properties: Map[String, String],
    clusteringColumns: Seq[Seq[String]],
    estimatedFiles: Long)

/** Which commit a file's rows belong to. Without a kind, each row has its own in the file. */
final case class Change(kind: Option[String], version: Long, timestamp: Long)

/** A file to read. Numbers that the log does not have are -1. */
final case class DataFile(
    path: String,
    size: Long,
    modificationTime: Long,
    partition: Seq[Option[String]],
    rows: Long,
    /** The deletion vector of the rows to leave out. */
    without: Option[String],
    /** The deletion vector of the only rows to read. */
    only: Option[String],
    baseRowId: Long,
    defaultRowCommitVersion: Long,
    /** What the transaction that is changing its rows calls it. */
    number: Long,
    change: Option[Change])

/** A predicate in the core's terms, and an exact test of partitions. */
final case class FileFilter(predicate: Any, partitions: Option[Upcall]) extends Encodable {
  override def encoded: Any = obj("predicate" -> predicate, "partitions" -> partitions)
}

object FileFilter {
  val All: FileFilter = FileFilter("unknown", None)
}

/** A table at one version. It holds nothing native, so it needs no closing. */
final case class Snapshot(store: Store, info: SnapshotInfo) extends Encodable {
  def version: Long = info.version

  def definition: Definition = info.definition

  override def encoded: Any = obj("store" -> store, "version" -> version, "id" -> definition.id)

  def read(name: String, fields: (String, Any)*): Reply =
    Core.call("read", name, ("snapshot" -> this) +: fields: _*)

  /** `point` is one of `Snapshot.atVersion` and `Snapshot.atTime`. */
  def asOf(point: Any): Snapshot = copy(info =
    read("asOf", "point" -> point, "withinRetention" -> Snapshot.travelsWithinRetention)
      .as[SnapshotInfo])

  /** Fails unless a query that was planned against `planned` can read this version. */
  def checkReadableAs(planned: Definition): Unit =
    if (planned.packed != definition.packed) {
      read("checkReadableAs", "planned" -> Packed(planned.packed))
    }

  /** The files that a filter keeps, or as many of them as hold `rowLimit` rows. */
  def files(
      filter: FileFilter,
      rowLimit: Option[Long] = None,
      numberedIn: Option[Transaction] = None): Seq[DataFile] =
    Using.resource(read("openScan", "filter" -> filter, "numberedIn" -> numberedIn).handle) {
      scan =>
        val batches = Iterator.continually(Core.call("read", "nextFiles", "scan" -> scan).optional)
        val files = batches.takeWhile(_.isDefined).flatMap(_.get.as[Seq[DataFile]])
        val kept = mutable.ArrayBuffer.empty[DataFile]
        var rows = 0L
        while (rowLimit.forall(rows < _) && files.hasNext) {
          kept += files.next()
          rows += kept.last.rows.max(0)
        }
        kept.toIndexedSeq
    }
}

object Snapshot {
  def latest(store: Store): Snapshot = load(store, required = true).get

  def tryLatest(store: Store): Option[Snapshot] = load(store, required = false)

  private def load(store: Store, required: Boolean): Option[Snapshot] = {
    Settings.applyCacheCapacity()
    val reply = Core.call("read", "latest", "store" -> store, "required" -> required)
    reply.optional.map(info => Snapshot(store, info.as[SnapshotInfo]))
  }

  def atVersion(version: Long): Any = obj("version" -> version)

  def atTime(millis: Long): Any = obj("timestamp" -> millis)

  def travelsWithinRetention: Boolean = Settings.deltaFlag(
    SQLConf.get,
    "vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration",
    default = true)
}
