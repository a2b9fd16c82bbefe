package org.apache.spark.sql.ochre.write

import scala.reflect.ClassTag
import scala.util.Using

import com.google.protobuf.ByteString
import dev.ochre.wire

import org.apache.spark.{Partition, SparkContext, TaskContext}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.catalyst.plans.logical.{LocalRelation, LogicalPlan}
import org.apache.spark.sql.execution.{LogicalRDD, QueryExecution, SQLExecution}
import org.apache.spark.sql.ochre.bridge.{Errors, FastPath}
import org.apache.spark.sql.ochre.read.QueryScope
import org.apache.spark.sql.ochre.table.Attempt
import org.apache.spark.sql.types.StructType
import org.apache.spark.util.Utils

/** Runs a statement's queries. */
object Jobs {

  /** So few rows, already on the driver, are handled there: a job would cost more than they do. */
  val MaxDriverRows = 10000

  /** The results of `task` on each partition of a query. It may reuse the rows it is given. */
  def run[R](execution: QueryExecution)(task: Iterator[UnsafeRow] => R): Seq[R] = {
    val schema = execution.analyzed.schema
    onDriver(execution, MaxDriverRows) match {
      case Some(rows) => Seq(task(asUnsafe(rows.iterator, schema)))
      case None =>
        Errors.unwrapping(SQLExecution.withNewExecutionId(execution, Some("ochre")) {
          onEachPartition(execution.toRdd)(rows => task(asUnsafe(rows, schema)))
        })
    }
  }

  /** The same, but one more task makes one result of those of many, so that they never meet on the driver. */
  def runMerging[R](execution: QueryExecution)(task: Iterator[UnsafeRow] => R)(
      merge: Iterator[R] => R): Seq[R] = {
    val schema = execution.analyzed.schema
    Errors.unwrapping(SQLExecution.withNewExecutionId(execution, Some("ochre")) {
      val results =
        execution.toRdd.mapPartitionsInternal(rows => Iterator(pack(task(asUnsafe(rows, schema)))))
      onEachPartition(results.repartition(1))(packed => merge(packed.map(unpack[R])))
    })
  }

  /** A query's rows, if the optimizer has already worked them out and they are few. */
  def onDriver(execution: QueryExecution, maxRows: Int): Option[Seq[InternalRow]] =
    FastPath.DriverRows.attempt(execution.sparkSession.sessionState.conf) {
      localRows(execution).filter(_.length <= maxRows)
    }

  private def localRows(execution: QueryExecution): Option[Seq[InternalRow]] = {
    def rowsOf(plan: LogicalPlan) = Some(plan).collect { case local: LocalRelation => local.data }
    rowsOf(execution.analyzed).orElse(rowsOf(execution.optimizedPlan))
  }

  def onEachPartition[T, R](rdd: RDD[T])(task: Iterator[T] => R): Seq[R] =
    rdd.context.runJob(rdd, new Task(task), rdd.partitions.indices).toSeq.map(unpack[R])

  /** Not a lambda, for which Spark would parse class files at every job. */
  private final class Task[T, R](task: Iterator[T] => R)
      extends ((TaskContext, Iterator[T]) => Array[Byte])
      with Serializable {
    override def apply(context: TaskContext, items: Iterator[T]): Array[Byte] = pack(task(items))
  }

  /**
   * Results and broadcasts go through `spark.serializer`, which may be one that mangles our classes
   * or wants them registered. Every serializer leaves bytes alone.
   */
  def pack(value: Any): Array[Byte] = Utils.serialize(value)

  def unpack[T](bytes: Array[Byte]): T = Utils.deserialize[T](bytes, getClass.getClassLoader)

  /** A partition for each item. Unlike `parallelize`, it does not involve `spark.serializer`. */
  def spread[T: ClassTag](context: SparkContext, items: Seq[T]): RDD[T] = new Spread(context, items)

  private final class Item[T](val index: Int, val item: T) extends Partition

  private final class Spread[T: ClassTag](
      context: SparkContext,
      @transient private val items: Seq[T])
      extends RDD[T](context, Nil) {
    override protected def getPartitions: Array[Partition] =
      items.zipWithIndex.map { case (item, index) => new Item(index, item) }.toArray

    override def compute(partition: Partition, task: TaskContext): Iterator[T] =
      Iterator(partition.asInstanceOf[Item[T]].item)
  }

  /**
   * Runs the streaming batches in a query whose write is skipped. Their stateful operators must still
   * see them, or the state falls behind the batch's number.
   */
  def drainBatches(query: LogicalPlan): Unit =
    query.collectWithSubqueries { case batch: LogicalRDD => batch.rdd }.distinct.foreach { rdd =>
      Errors.unwrapping(onEachPartition(rdd)(_.size))
    }

  def asUnsafe(rows: Iterator[InternalRow], schema: StructType): Iterator[UnsafeRow] = {
    lazy val convert = UnsafeProjection.create(schema)
    rows.map {
      case unsafe: UnsafeRow => unsafe
      case other => convert(other)
    }
  }

  /** Writes a plan's rows, which have the table's columns and were made by `builder`. */
  def insert(
      attempt: Attempt,
      target: Target,
      rows: LogicalPlan,
      builder: RowBuilder): wire.Inserted = {
    val forTasks = target.forTasks(attempt)
    val execution = QueryScope.plan(attempt, rows)
    val columnar =
      if (localRows(execution).isDefined) None
      else
        FastPath.ColumnarWrite.attempt(attempt.spark.sessionState.conf)(ColumnarQuery.of(execution))
    val (written, counts) = columnar.fold(writeRows(execution, forTasks))(_.write(forTasks)).unzip
    wire.Inserted(written = written.flatten, rows = counts.sum, generated = builder.generated)
  }

  private def writeRows(
      execution: QueryExecution,
      target: TaskTarget): Seq[(Option[ByteString], Long)] =
    run(execution) { partition =>
      Using.resource(new FileSink(target)) { sink =>
        partition.foreach(sink.write)
        (sink.finish(), sink.rows)
      }
    }
}
