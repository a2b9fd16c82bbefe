package org.apache.spark.sql.ochre.write

import scala.collection.mutable

import org.roaringbitmap.longlong.Roaring64NavigableMap

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{
  Alias,
  Attribute,
  Expression,
  MonotonicallyIncreasingID,
  UnsafeRow
}
import org.apache.spark.sql.catalyst.plans.JoinType
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.execution.{LogicalRDD, SQLExecution}
import org.apache.spark.sql.ochre.bridge.{Errors, FastPath, Settings}
import org.apache.spark.sql.ochre.read.QueryScope
import org.apache.spark.sql.ochre.table.Attempt

/**
 * A query's rows, computed exactly once and numbered. A few are kept on the driver and more by the
 * executors, with their lineage cut, so that a lost block is an error and never other rows.
 */
final class MaterializedSource(attempt: Attempt, query: LogicalPlan) extends AutoCloseable {
  import MaterializedSource._

  private val spark = attempt.spark
  private val numbering = Alias(MonotonicallyIncreasingID(), "__ochre_source")()
  private val output = query.output :+ numbering.toAttribute
  private var stored = Option.empty[RDD[InternalRow]]

  private val (contents, size) = compute()

  private def compute(): (Either[Seq[InternalRow], RDD[InternalRow]], Size) = {
    val execution = QueryScope.plan(attempt, Project(query.output :+ numbering, query))
    val schema = execution.analyzed.schema
    Jobs.onDriver(execution, MaxLocalRows) match {
      case Some(rows) => (Left(rows), Size(rows.length, 0))
      case None =>
        Errors.unwrapping(SQLExecution.withNewExecutionId(execution, Some("ochre")) {
          val rdd =
            execution.toRdd.mapPartitionsInternal[InternalRow](
              Jobs.asUnsafe(_, schema).map(_.copy()))
          stored = Some(rdd.localCheckpoint())
          val share = MaxLocalBytes / rdd.getNumPartitions.max(1)
          val parts =
            try Jobs.onEachPartition(rdd)(measure(share))
            catch {
              case failure: Throwable => close(); throw failure
            }
          val size = Size(parts.map(_._1.rows).sum, parts.map(_._1.bytes).sum)
          val isLocal = FastPath.DriverRows.isOn(
            spark.sessionState.conf) && size.rows <= MaxLocalRows && parts.forall(_._2.isDefined)
          (if (isLocal) Left(parts.flatMap(_._2.get)) else Right(rdd), size)
        })
    }
  }

  def rows: Long = size.rows

  def number: Attribute = numbering.toAttribute

  /** With the query's own attributes. */
  def plan: LogicalPlan = Project(query.output, relation(contents))

  /** A small source is broadcast, so that the target is never shuffled for its sake. */
  def joinedTo(target: LogicalPlan, kind: JoinType, condition: Expression): LogicalPlan = {
    val isSmall =
      size.bytes <= Settings.bytes(spark.sessionState.conf, Settings.BroadcastBytes, "128m")
    val hint = JoinHint(None, Option.when(isSmall)(HintInfo(Some(BROADCAST))))
    Join(target, relation(contents), kind, Some(condition), hint)
  }

  /** The rows with other numbers than these, spread over enough tasks. */
  def without(numbers: Roaring64NavigableMap): LogicalPlan = {
    val (at, remaining) = (output.length - 1, rows - numbers.getLongCardinality)
    contents match {
      case Left(local) => relation(Left(local.filterNot(row => numbers.contains(row.getLong(at)))))
      case Right(rdd) =>
        val shared = spark.sparkContext.broadcast(Jobs.pack(numbers))
        val rest = relation(Right(rdd.mapPartitionsInternal { rows =>
          val taken = Jobs.unpack[Roaring64NavigableMap](shared.value)
          rows.filterNot(row => taken.contains(row.getLong(at)))
        }))
        val tasks = (remaining / RowsPerTask).min(spark.sparkContext.defaultParallelism).toInt
        if (tasks > rdd.getNumPartitions) Repartition(tasks, shuffle = true, rest) else rest
    }
  }

  private def relation(rows: Either[Seq[InternalRow], RDD[InternalRow]]): LogicalPlan = rows.fold(
    LocalRelation(output, _),
    LogicalRDD(output, _)(spark, Some(Statistics(size.bytes, Some(size.rows)))))

  override def close(): Unit = stored.foreach(_.unpersist(blocking = false))
}

private object MaterializedSource {
  private final case class Size(rows: Long, bytes: Long)

  /** The optimizer works through a local relation's rows one by one, several times. */
  private val MaxLocalRows = 2000
  private val MaxLocalBytes = 4L << 20
  private val RowsPerTask = 100000

  /** A partition's size, and its rows if they are few. */
  private def measure(maxBytes: Long): Iterator[InternalRow] => (Size, Option[Seq[InternalRow]]) = {
    rows =>
      val kept = mutable.ArrayBuffer.empty[InternalRow]
      var (count, bytes) = (0L, 0L)
      rows.foreach { row =>
        count += 1
        bytes += row.asInstanceOf[UnsafeRow].getSizeInBytes
        if (count <= MaxLocalRows && bytes <= maxBytes) kept += row
      }
      (Size(count, bytes), Option.when(kept.length == count)(kept.toSeq))
  }
}
