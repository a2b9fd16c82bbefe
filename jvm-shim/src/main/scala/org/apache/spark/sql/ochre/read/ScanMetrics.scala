package org.apache.spark.sql.ochre.read

import dev.ochre.wire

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
final class BytesFetched extends ScanMetric("fetchedBytes", "fetched by the native scan (bytes)")
final class RowsPruned extends ScanMetric("prunedRows", "rows skipped without decoding")
final class RowsFiltered extends ScanMetric("filteredRows", "rows dropped by the filter's columns")

private object ScanMetrics {
  private val driverKinds =
    Array[CustomMetric](
      new FilesRead,
      new FilesSkipped,
      new BytesRead,
      new PlanningTime,
      new NativeMemory)
  private val taskKinds = Array[CustomMetric](new BytesFetched, new RowsPruned, new RowsFiltered)

  val all: Array[CustomMetric] = driverKinds ++ taskKinds

  def ofDriver(read: Long, skipped: Long, bytes: Long, millis: Long): Array[CustomTaskMetric] =
    values(driverKinds, read, skipped, bytes, millis, Core.usage.nativeBytes)

  def ofTask(progress: wire.ScanProgress): Array[CustomTaskMetric] =
    values(taskKinds, progress.fetchedBytes, progress.prunedRows, progress.filteredRows)

  private def values(kinds: Array[CustomMetric], counts: Long*): Array[CustomTaskMetric] =
    kinds.zip(counts).map { case (metric, count) =>
      new CustomTaskMetric {
        override def name: String = metric.name
        override def value: Long = count
      }
    }
}
