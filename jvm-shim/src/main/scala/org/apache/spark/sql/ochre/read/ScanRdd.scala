package org.apache.spark.sql.ochre.read

import org.apache.spark.{InterruptibleIterator, Partition, SparkContext, TaskContext}
import org.apache.spark.deploy.SparkHadoopUtil
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.connector.read.{PartitionReader, PartitionReaderFactory}
import org.apache.spark.sql.execution.datasources.FilePartition
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.vectorized.ColumnarBatch

/** The rows or batches of a scan's tasks, counted as Spark's own sources count theirs. */
private final class ScanRdd(
    context: SparkContext,
    @transient private val tasks: Seq[FilePartition],
    factory: PartitionReaderFactory,
    isColumnar: Boolean,
    metrics: Map[String, SQLMetric])
    extends RDD[AnyRef](context, Nil) {

  override protected def getPartitions: Array[Partition] = tasks.toArray

  override def compute(partition: Partition, task: TaskContext): Iterator[AnyRef] = {
    val files = partition.asInstanceOf[FilePartition]
    val items = new Counted(task)(
      if (isColumnar) factory.createColumnarReader(files) else factory.createReader(files))
    task.addTaskCompletionListener[Unit](_ => items.close())
    new InterruptibleIterator(task, items)
  }

  private final class Counted(task: TaskContext)(open: => PartitionReader[_ <: AnyRef])
      extends Iterator[AnyRef] {
    private val (input, outputRows) = (task.taskMetrics().inputMetrics, metrics(ScanRdd.OutputRows))
    private val bytesOfThread = SparkHadoopUtil.get.getFSBytesReadOnThreadCallback()
    private val reader = open
    private var (isReady, isClosed) = (false, false)

    override def hasNext: Boolean = {
      if (!isReady && !isClosed) {
        isReady = reader.next()
        if (!isReady) close()
      }
      isReady
    }

    override def next(): AnyRef = {
      if (!hasNext) throw new NoSuchElementException("The scan has ended.")
      isReady = false
      val item = reader.get()
      val rows = if (isColumnar) item.asInstanceOf[ColumnarBatch].numRows else 1
      input.incRecordsRead(rows)
      outputRows += rows
      item
    }

    def close(): Unit = synchronized {
      if (!isClosed) {
        isClosed = true
        input.incBytesRead(bytesOfThread())
        reader.currentMetricsValues.foreach(count => metrics(count.name) += count.value)
        reader.close()
      }
    }
  }
}

private object ScanRdd {
  val OutputRows = "numOutputRows"
}
