package org.apache.spark.sql.ochre.bridge

import dev.ochre.wire

import org.apache.spark.{SparkEnv, TaskContext}
import org.apache.spark.internal.Logging
import org.apache.spark.sql.catalyst.util.DateTimeUtils
import org.apache.spark.util.Utils

/** What the core needs of the JVM whatever the table: its log, its time zones, its disk, its interrupts. */
private object CoreHost extends Callback with wire.Host with Logging {
  override def isInterrupted: Boolean =
    Thread.currentThread().isInterrupted || Option(TaskContext.get()).exists(_.isInterrupted())

  override def warn(warning: wire.Warning): wire.Empty = {
    if (warning.hasCause) ProcessMetrics.toleratedFailures.inc()
    logWarning(warning.text)
    Wire.Done
  }

  override def notePanic(where: wire.Text): wire.Empty = {
    logInfo(where.value)
    Wire.Done
  }

  override def findScratchDirectory(request: wire.Empty): wire.Text =
    wire.Text(Option(SparkEnv.get).fold(sys.props("java.io.tmpdir"))(spark =>
      Utils.getLocalDir(spark.conf)))

  override def placeInZone(time: wire.WallClock): wire.Number = {
    val zoned =
      DateTimeUtils.microsToLocalDateTime(time.micros).atZone(DateTimeUtils.getZoneId(time.zone))
    wire.Number(DateTimeUtils.instantToMicros(zoned.toInstant))
  }
}
