package org.apache.spark.sql.ochre.core

import java.util.concurrent.atomic.AtomicLong

import scala.jdk.CollectionConverters._

import org.apache.spark.SPARK_VERSION
import org.apache.spark.internal.config.ConfigEntry
import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.storage.Store

/** The session's settings. Most of delta-spark's go to the core unread. */
object Settings {
  val DeltaPrefix = "spark.databricks.delta."

  private val appliedCacheCapacity = new AtomicLong(-1)

  def delta(conf: SQLConf): Map[String, String] = conf.getAllConfs.collect {
    case (key, value) if key.startsWith(DeltaPrefix) => key.stripPrefix(DeltaPrefix) -> value
  }

  def deltaFlag(conf: SQLConf, name: String, default: Boolean): Boolean =
    flag(conf, DeltaPrefix + name, default)

  def flag(conf: SQLConf, key: String, default: Boolean): Boolean = {
    val text = conf.getConfString(key, default.toString)
    text.trim.toBooleanOption.getOrElse(throw invalid(key, text, "true or false"))
  }

  private def count(conf: SQLConf, key: String): Option[Int] =
    Option(conf.getConfString(key, null)).map { text =>
      text.trim.toIntOption.filter(_ >= 0).getOrElse(throw invalid(key, text, "0 or more"))
    }

  private def invalid(key: String, text: String, expected: String): Throwable =
    Errors.illegalArgument("OCHRE_INVALID_SETTING", s"$key is '$text', and must be $expected.")

  def bytes(conf: SQLConf, key: String, default: String): Long = {
    val text = conf.getConfString(key, default)
    try JavaUtils.byteStringAsBytes(text)
    catch { case _: NumberFormatException => throw invalid(key, text, "a size such as 64m") }
  }

  def checkpointsInBackground(conf: SQLConf, default: Boolean): Boolean =
    flag(conf, "spark.ochre.checkpoint.background", default)

  /** The core's `Settings`. */
  def forCore(spark: SparkSession, store: Store): Any = {
    val conf = spark.sessionState.conf
    val all = conf.getAllConfs
    val ofHadoop = spark.sparkContext.hadoopConfiguration.getPropsWithPrefix("parquet.").asScala
    obj(
      "delta" -> delta(conf),
      "defaultOptions" -> obj(
        "compression" -> conf.parquetCompressionCodec,
        "maxRecordsPerFile" -> conf.maxRecordsPerFile.toString,
        "partitionOverwriteMode" -> conf.partitionOverwriteMode.toString),
      "parquet" -> (ofHadoop.map { case (name, value) => s"parquet.$name" -> value } ++
        all.filter(_._1.startsWith("parquet."))),
      "reading" -> reading(conf),
      "writing" -> writing(conf, store),
      "logStores" -> all.collect {
        case (s"spark.delta.logStore.$name", value) => name -> value
        case (s"delta.logStore.$name", value) => name -> value
      },
      "engine" -> s"Apache-Spark/$SPARK_VERSION",
      "timeZone" -> conf.sessionLocalTimeZone,
      "maxReruns" -> count(conf, "spark.ochre.conflicts.maxReruns"))
  }

  private def doubts(conf: SQLConf, mode: ConfigEntry[_]): Boolean =
    conf.getConf(mode).toString != "CORRECTED"

  /** The core's `Reading`. */
  private def reading(conf: SQLConf): Any = obj(
    "byEngine" -> !FastPath.isOn(conf, FastPath.NativeRead),
    "doubtsCalendar" -> doubts(conf, SQLConf.PARQUET_REBASE_MODE_IN_READ),
    "doubtsInt96Calendar" -> doubts(conf, SQLConf.PARQUET_INT96_REBASE_MODE_IN_READ),
    "shiftsInt96" -> conf.isParquetINT96TimestampConversion)

  /** The core's `Writing`. Where Spark's default differs from the core's way, only a choice counts. */
  private def writing(conf: SQLConf, store: Store): Any = {
    def isChosenOtherThan(key: String, own: String) =
      conf.contains(key) && !conf.getConfString(key).trim.equalsIgnoreCase(own)
    obj(
      "byEngine" -> !FastPath.isOn(conf, FastPath.NativeWrite),
      "doubtsCalendar" -> (doubts(conf, SQLConf.PARQUET_REBASE_MODE_IN_WRITE) ||
        doubts(conf, SQLConf.PARQUET_INT96_REBASE_MODE_IN_WRITE)),
      "hasOtherTimestamps" ->
        isChosenOtherThan(SQLConf.PARQUET_OUTPUT_TIMESTAMP_TYPE.key, "TIMESTAMP_MICROS"),
      "hasLegacyLayout" -> conf.writeLegacyParquetFormat,
      "annotatesVariants" ->
        isChosenOtherThan("spark.sql.parquet.variant.annotateLogicalType.enabled", "false"),
      "needsAsciiNames" -> store.needsAsciiNames)
  }

  /** The cache is the process's, so the session that last used it sets its size. */
  private[core] def applyCacheCapacity(): Unit = {
    val capacity = bytes(SQLConf.get, "spark.ochre.cache.maxBytes", "1g")
    if (appliedCacheCapacity.getAndSet(capacity) != capacity) {
      Core.call("process", "setCacheCapacity", "bytes" -> capacity)
    }
  }
}
