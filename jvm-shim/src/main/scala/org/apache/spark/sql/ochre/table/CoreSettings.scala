package org.apache.spark.sql.ochre.table

import scala.jdk.CollectionConverters._

import dev.ochre.wire

import org.apache.spark.SPARK_VERSION
import org.apache.spark.internal.config.ConfigEntry
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{FastPath, Settings, Wire}
import org.apache.spark.sql.ochre.compat.{Reference, SparkSession}
import org.apache.spark.sql.ochre.storage.{NamedLogStore, Store}

/** What the core is told of a session. */
object CoreSettings {
  def apply(spark: SparkSession, store: Store): wire.Settings = {
    val conf = spark.sessionState.conf
    val all = conf.getAllConfs
    val ofHadoop = spark.sparkContext.hadoopConfiguration.getPropsWithPrefix("parquet.").asScala
    wire.Settings(
      delta = Wire.entries(Settings.delta(conf)),
      defaultOptions = Wire.entries(
        Seq(
          "compression" -> conf.parquetCompressionCodec,
          "maxRecordsPerFile" -> conf.maxRecordsPerFile.toString,
          "partitionOverwriteMode" -> conf.partitionOverwriteMode.toString)),
      parquet = Wire.entries(
        ofHadoop.map { case (name, value) => s"parquet.$name" -> value } ++
          all.filter(_._1.startsWith("parquet."))),
      reading = reading(conf),
      writing = writing(conf, store),
      logStores = NamedLogStore.settings(conf),
      engine = s"Apache-Spark/$SPARK_VERSION",
      timeZone = conf.sessionLocalTimeZone,
      maxReruns = Settings.count(conf, Settings.MaxReruns),
      setsPositionsAside = !FastPath.DriverPositions.isOn(conf),
      updatesWholeRows = !FastPath.isOn(conf, FastPath.PatchRows),
      conflictsByFile = !FastPath.isOn(conf, FastPath.RowConflicts),
      previewsWidening = Reference.PreviewsWidening)
  }

  /** `options` are those of one read. */
  def reading(conf: SQLConf, options: Map[String, String] = Map.empty): wire.Reading = {
    def doubts(option: String, mode: ConfigEntry[_]) =
      CaseInsensitiveMap(options).getOrElse(option, conf.getConf(mode).toString) != "CORRECTED"
    wire.Reading(
      byEngine = !FastPath.isOn(conf, FastPath.NativeRead),
      doubtsCalendar = doubts("datetimeRebaseMode", SQLConf.PARQUET_REBASE_MODE_IN_READ),
      doubtsInt96Calendar = doubts("int96RebaseMode", SQLConf.PARQUET_INT96_REBASE_MODE_IN_READ),
      shiftsInt96 = conf.isParquetINT96TimestampConversion)
  }

  /** Where Spark's default differs from the core's way, only a choice counts. */
  private def writing(conf: SQLConf, store: Store) = {
    def isChosenOtherThan(key: String, own: String) =
      conf.contains(key) && !conf.getConfString(key).trim.equalsIgnoreCase(own)
    def mode(entry: ConfigEntry[_]) = conf.getConf(entry).toString
    val (ofDates, ofInt96) =
      (mode(SQLConf.PARQUET_REBASE_MODE_IN_WRITE), mode(SQLConf.PARQUET_INT96_REBASE_MODE_IN_WRITE))
    // Spark goes by the type in which it would store timestamps.
    val ofTimestamps =
      if (mode(SQLConf.PARQUET_OUTPUT_TIMESTAMP_TYPE) == "INT96") ofInt96 else ofDates
    wire.Writing(
      byEngine = !FastPath.isOn(conf, FastPath.NativeWrite),
      encodesAll = !FastPath.isOn(conf, FastPath.CopyChunks),
      movesOldTimes = ofDates == "LEGACY" || ofInt96 == "LEGACY",
      refusesOldDates = ofDates == "EXCEPTION",
      refusesOldTimestamps = ofTimestamps == "EXCEPTION",
      hasOtherTimestamps =
        isChosenOtherThan(SQLConf.PARQUET_OUTPUT_TIMESTAMP_TYPE.key, "TIMESTAMP_MICROS"),
      hasLegacyLayout = conf.writeLegacyParquetFormat,
      annotatesVariants =
        isChosenOtherThan("spark.sql.parquet.variant.annotateLogicalType.enabled", "false"),
      needsAsciiNames = store.needsAsciiNames)
  }
}
