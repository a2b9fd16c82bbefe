package org.apache.spark.sql.ochre.read

import org.apache.spark.sql.connector.metric.{CustomMetric, CustomSumMetric, CustomTaskMetric}
import org.apache.spark.sql.ochre.bridge.Core

/** Spark's UI makes each metric anew from its class's name, so each needs a class. */
abstract class ScanMetric(override val name: String, override val description: String)
    extends CustomSumMetric

final class FilesRead extends ScanMetric("numFilesRead", "number of files read")
final class FilesSkipped extends ScanMetric("numFilesSkipped", "number of files skipped")
final class BytesRead extends ScanMetric("filesSize", "size of files read (bytes)")
final class PlanningTime extends ScanMetric("planningTime", "planning time (ms)")
final class NativeMemory extends ScanMetric("nativeBytes", "native memory of the driver (bytes)")

private object ScanMetrics {
  val all: Array[CustomMetric] =
    Array(new FilesRead, new FilesSkipped, new BytesRead, new PlanningTime, new NativeMemory)

  def values(read: Long, skipped: Long, bytes: Long, millis: Long): Array[CustomTaskMetric] =
    all.zip(Seq(read, skipped, bytes, millis, Core.usage.nativeBytes)).map { case (metric, count) =>
      new CustomTaskMetric {
        override def name: String = metric.name
        override def value: Long = count
      }
    }
}
