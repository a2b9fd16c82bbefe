package org.apache.spark.sql.ochre.read

import dev.ochre.wire
import dev.ochre.wire.DataFile

import org.apache.spark.sql.connector.metric.CustomTaskMetric
import org.apache.spark.sql.execution.datasources.PartitionedFile
import org.apache.spark.sql.ochre.bridge.{Core, Handle, TaskMemory}
import org.apache.spark.sql.ochre.storage.Store

/** The core's side of one task's scan. It gives the rows of each split, or says that Spark has to read it. */
private final class NativeScan(
    store: Store,
    splits: Array[PartitionedFile],
    request: wire.ScanRequest)
    extends AutoCloseable {
  private val grant = TaskMemory.grant()

  private val cursor = new Handle(Core.scans.openSplits { implicit lender =>
    wire.OpenSplitsRequest(
      store = store.encoded,
      splits = splits.toSeq.map(it =>
        wire.Split(file = NativeScan.fileOf(it), start = it.start, length = it.length)),
      request = request,
      // A writer in the same task gets a whole grant too.
      memory = grant.bytes.map(_ / 2))
  })

  private var progress =
    wire.ScanProgress(step = None, fetchedBytes = 0, prunedRows = 0, filteredRows = 0)
  @volatile private var reader = Thread.currentThread()

  /** The rows of the step before must not be read any more. */
  def next(): Option[wire.ScanStep] = {
    reader = Thread.currentThread()
    val fetchedBefore = progress.fetchedBytes
    progress = Core.scans.nextStep(cursor.ref)
    store.countAsRead(progress.fetchedBytes - fetchedBefore)
    progress.step
  }

  def metrics: Array[CustomTaskMetric] = ScanMetrics.ofTask(progress)

  /**
   * Another thread, such as the one that feeds Python in Spark 3.5, may outlive the task and still be reading
   * the last rows. Their memory then stays until this is garbage.
   */
  override def close(): Unit = {
    if ((reader eq Thread.currentThread()) || !reader.isAlive) cursor.close()
    grant.close()
  }
}

private object NativeScan {

  /** Under this key a `PartitionedFile` carries its `DataFile`. */
  val FileKey = "ochre"

  def fileOf(split: PartitionedFile): DataFile =
    split.otherConstantMetadataColumnValues(FileKey).asInstanceOf[DataFile]
}
