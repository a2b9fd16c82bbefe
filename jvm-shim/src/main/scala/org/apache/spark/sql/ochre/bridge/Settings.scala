package org.apache.spark.sql.ochre.bridge

import java.util.concurrent.atomic.AtomicLong

import scala.collection.compat._

import dev.ochre.wire
import dev.ochre.wire.ErrorClass

import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.compat.Reference
import org.apache.spark.unsafe.types.UTF8String

/** The session's settings. Most of delta-spark's go to the core unread. */
object Settings {
  val DeltaPrefix = "spark.databricks.delta."

  private val OwnPrefix = "spark.ochre."
  final val CacheBytes = "spark.ochre.cache.maxBytes"
  final val BackgroundCheckpoints = "spark.ochre.checkpoint.background"
  final val BackgroundCompaction = "spark.ochre.autoCompact.background"
  final val MaxReruns = "spark.ochre.conflicts.maxReruns"
  final val BroadcastBytes = "spark.ochre.merge.broadcastBytes"
  final val JoinKeysRows = "spark.ochre.scan.joinKeys.minRows"
  final val TaskBytes = "spark.ochre.task.maxBytes"
  final val NativeBytes = "spark.ochre.native.maxBytes"
  final val NativeDirectory = "spark.ochre.native.directory"
  final val NativeLibraryPath = "spark.ochre.native.library"
  final val StorageRoute = "spark.ochre.storage.route"
  final val AtomicRenameSchemes = "spark.ochre.storage.atomicRenameSchemes"

  private val own = Set(
    CacheBytes,
    BackgroundCheckpoints,
    BackgroundCompaction,
    MaxReruns,
    BroadcastBytes,
    JoinKeysRows,
    TaskBytes,
    NativeBytes,
    NativeDirectory,
    NativeLibraryPath,
    StorageRoute,
    AtomicRenameSchemes) ++ FastPath.settings

  private val appliedCacheCapacity = new AtomicLong(-1)

  def delta(conf: SQLConf): Map[String, String] = Reference.Defaults ++ conf.getAllConfs.collect {
    case (key, value) if key.startsWith(DeltaPrefix) => key.stripPrefix(DeltaPrefix) -> value
  }

  def deltaFlag(conf: SQLConf, name: String, default: Boolean): Boolean =
    flag(conf, DeltaPrefix + name, Reference.Defaults.get(name).fold(default)(_.toBoolean))

  def flag(conf: SQLConf, key: String, default: Boolean): Boolean = {
    val text = conf.getConfString(key, default.toString)
    text.trim.toBooleanOption.getOrElse(throw invalid(key, text, "true or false"))
  }

  def count(conf: SQLConf, key: String): Option[Int] =
    Option(conf.getConfString(key, null)).map { text =>
      text.trim.toIntOption.filter(_ >= 0).getOrElse(throw invalid(key, text, "0 or more"))
    }

  private def invalid(key: String, text: String, expected: String): Throwable =
    Errors.illegalArgument(
      ErrorClass.OCHRE_INVALID_SETTING,
      s"$key is '$text', and must be $expected.")

  def bytes(conf: SQLConf, key: String, default: String): Long = {
    val text = conf.getConfString(key, default)
    try JavaUtils.byteStringAsBytes(text)
    catch { case _: NumberFormatException => throw invalid(key, text, "a size such as 64m") }
  }

  def checkpointsInBackground(conf: SQLConf, default: Boolean): Boolean =
    flag(conf, BackgroundCheckpoints, default)

  /** Called whenever a session opens a table. */
  def takeEffect(): Unit = {
    val conf = SQLConf.get
    conf.getAllConfs.keys.find(key => key.startsWith(OwnPrefix) && !own(key)).foreach { key =>
      val nearest = own.minBy(known =>
        UTF8String.fromString(known).levenshteinDistance(UTF8String.fromString(key)))
      throw Errors.illegalArgument(
        ErrorClass.OCHRE_INVALID_SETTING,
        s"Ochre has no setting $key. Did you mean $nearest?")
    }
    // The cache is the process's, so the session that last used it sets its size.
    val capacity = bytes(conf, CacheBytes, "1g")
    if (appliedCacheCapacity.getAndSet(capacity) != capacity) {
      Core.process.setCacheCapacity(wire.ByteCount(capacity))
    }
  }
}
