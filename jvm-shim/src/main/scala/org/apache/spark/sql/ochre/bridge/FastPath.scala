package org.apache.spark.sql.ochre.bridge

import java.util.concurrent.CopyOnWriteArraySet

import scala.collection.compat._
import scala.jdk.CollectionConverters._

import com.codahale.metrics.Counter
import com.fasterxml.jackson.databind.ObjectMapper
import dev.ochre.wire

import org.apache.spark.sql.internal.SQLConf

/** A shortcut that must give the plain way's answer. A setting turns it off, so that the two can be compared. */
final class FastPath private (val name: String) {
  private[bridge] val taken = new Counter
  private[bridge] val declined = new Counter

  def isOn(conf: SQLConf): Boolean = FastPath.isOn(conf, name)

  /** None if it is off, or if `shortcut` steps aside. */
  def attempt[T](conf: SQLConf)(shortcut: => Option[T]): Option[T] = if (!isOn(conf)) None
  else {
    val result = shortcut
    (if (result.isDefined) taken else declined).inc()
    result
  }

  /** The same, and `detours` hears why not. */
  def attempt[T](conf: SQLConf, detours: Detours, reason: => String)(
      shortcut: => Option[T]): Option[T] = {
    val result = attempt(conf)(shortcut)
    if (result.isEmpty) detours.add(whyNot(conf, reason))
    result
  }

  /** For EXPLAIN. */
  def whyNot(conf: SQLConf, reason: => String): String = FastPath.whyNot(conf, name, reason)

  def isTaken(conf: SQLConf)(applies: => Boolean): Boolean =
    attempt(conf)(Option.when(applies)(())).isDefined
}

/** The fast paths that were considered for one scan and not taken, each with the reason. */
final class Detours {
  private val noted = new CopyOnWriteArraySet[String]

  def add(detour: String): Unit = noted.add(detour)

  def all: Seq[String] = noted.asScala.toSeq
}

object FastPath {
  val LogAggregates = new FastPath("logAggregates")
  val FileSkipping = new FastPath("fileSkipping")
  val Limit = new FastPath("limit")
  val ParquetFilters = new FastPath("parquetFilters")
  val RuntimeFilters = new FastPath("runtimeFilters")
  val MergeKeys = new FastPath("mergeKeys")
  val WholeFiles = new FastPath("wholeFiles")
  val DriverRows = new FastPath("driverRows")
  val DriverPositions = new FastPath("driverPositions")
  val ReadAhead = new FastPath("readAhead")
  val FilterFirst = new FastPath("filterFirst")
  val TopRows = new FastPath("topRows")
  val JoinKeys = new FastPath("joinKeys")
  val PartitionJoins = new FastPath("partitionJoins")
  val DecimalSums = new FastPath("decimalSums")
  val LikeWords = new FastPath("likeWords")
  val CometScan = new FastPath("cometScan")
  val ColumnarWrite = new FastPath("columnarWrite")
  val ShortPlanning = new FastPath("shortPlanning")

  private[bridge] val all =
    Seq(
      LogAggregates,
      FileSkipping,
      Limit,
      ParquetFilters,
      RuntimeFilters,
      MergeKeys,
      WholeFiles,
      DriverRows,
      DriverPositions,
      ReadAhead,
      FilterFirst,
      TopRows,
      JoinKeys,
      PartitionJoins,
      DecimalSums,
      LikeWords,
      CometScan,
      ColumnarWrite,
      ShortPlanning)

  /** The core chooses and counts these. */
  final val NativeScan = "nativeScan"
  final val NativeRead = "nativeRead"
  final val NativeWrite = "nativeWrite"
  final val CopyChunks = "copyChunks"
  final val PatchRows = "patchRows"
  final val RowConflicts = "rowConflicts"

  def isOn(conf: SQLConf, name: String): Boolean =
    Settings.flag(conf, setting(name), default = true)

  def whyNot(conf: SQLConf, name: String, reason: => String): String =
    s"$name (${if (isOn(conf, name)) reason else s"${setting(name)} is false"})"

  private def setting(name: String) = s"spark.ochre.fastPath.$name"

  private[bridge] def settings: Seq[String] = (all.map(_.name) ++ ofCore.map(_._1)).map(setting)

  private[bridge] val ofCore: Seq[(String, wire.Usage => wire.Choices)] =
    Seq(
      NativeScan -> (_.scans),
      NativeRead -> (_.reads),
      NativeWrite -> (_.writes),
      CopyChunks -> (_.copies),
      PatchRows -> (_.patches),
      RowConflicts -> (_.rowConflicts))

  /** How often each was taken and declined in this process, as JSON. */
  def report(): String = {
    val counts = all.map(path =>
      path.name -> wire.Choices(taken = path.taken.getCount, declined = path.declined.getCount)) ++
      ofCore.map { case (name, of) => name -> of(Core.usage) }
    val report = new ObjectMapper().createObjectNode()
    counts.foreach { case (name, count) =>
      report.putObject(name).put("taken", count.taken).put("declined", count.declined)
    }
    report.toString
  }
}
