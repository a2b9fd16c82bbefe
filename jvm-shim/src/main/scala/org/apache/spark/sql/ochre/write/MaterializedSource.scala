package org.apache.spark.sql.ochre.write

import scala.collection.compat._

import org.roaringbitmap.longlong.Roaring64NavigableMap

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{
  Attribute,
  AttributeReference,
  Expression,
  JoinedRow
}
import org.apache.spark.sql.catalyst.plans.{JoinType, LeftAnti}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.execution.{LogicalRDD, SQLExecution}
import org.apache.spark.sql.ochre.bridge.{Errors, FastPath, Settings}
import org.apache.spark.sql.ochre.read.QueryScope
import org.apache.spark.sql.ochre.table.Attempt
import org.apache.spark.sql.types.LongType
import org.apache.spark.storage.StorageLevel

/**
 * A query's rows, computed once and numbered from 0. A few are kept on the driver, and more by the executors.
 *
 * @param wasLost
 *   this is not the statement's first try, so each block gets a second copy
 */
final class MaterializedSource(attempt: Attempt, query: LogicalPlan, wasLost: Boolean)
    extends AutoCloseable {
  import MaterializedSource._

  private val spark = attempt.spark
  private val number: Attribute = AttributeReference(Number, LongType, nullable = false)()
  private val output = query.output :+ number
  private var stored = Option.empty[RDD[_]]

  private val (contents, size) = compute()

  private def compute(): (Either[Seq[InternalRow], RDD[InternalRow]], Size) = {
    val execution = QueryScope.plan(attempt, query)
    val (schema, columns) = (execution.analyzed.schema, query.output.length)
    def local(rows: Seq[InternalRow]) = Left(rows.zipWithIndex.map { case (row, at) =>
      new JoinedRow(row, InternalRow(at.toLong))
    })
    Jobs.onDriver(execution, MaxLocalRows) match {
      case Some(rows) => (local(rows), Size(rows.length, 0))
      case None =>
        Errors.unwrapping(SQLExecution.withNewExecutionId(execution, Some("ochre")) {
          val batches = execution.toRdd.mapPartitionsInternal(rows =>
            RowBuffer.batched(Jobs.asUnsafe(rows, schema)))
          stored = Some(
            batches.persist(
              if (wasLost) StorageLevel.MEMORY_AND_DISK_2 else StorageLevel.MEMORY_AND_DISK))
          val share = MaxLocalBytes / batches.getNumPartitions.max(1)
          val blocks =
            try Jobs.onEachPartition(batches)(HeldRows.describe(columns, MaxLocalRows, share))
            catch {
              case failure: Throwable => close(); throw failure
            }
          val size = Size(blocks.map(_.rows).sum, blocks.map(_.bytes).sum)
          val isLocal =
            FastPath.DriverRows.isOn(spark.sessionState.conf) && size.rows <= MaxLocalRows && blocks
              .forall(_.batches.isDefined)
          def few = blocks.flatMap(_.batches.get).flatMap(RowBuffer.rows(_, columns).map(_.copy()))
          (if (isLocal) local(few) else Right(new HeldRows(batches, columns, blocks)), size)
        })
    }
  }

  def rows: Long = size.rows

  /** How many read it. */
  def tasks: Int = contents.fold(_ => 1, _.getNumPartitions)

  /** With the query's own attributes. */
  def plan: LogicalPlan = Project(query.output, relation(contents))

  /** Its number is the last column. A small source is broadcast, so that the target is never shuffled for its sake. */
  def joinedTo(target: LogicalPlan, kind: JoinType, condition: Expression): LogicalPlan = {
    PlanDriverSources.install(spark)
    val hint = JoinHint(None, Option.when(fitsBroadcast)(HintInfo(Some(BROADCAST))))
    Join(target, relation(contents), kind, Some(condition), hint)
  }

  /** The rows that match none of the target's. */
  def unmatchedBy(target: LogicalPlan, condition: Expression): LogicalPlan =
    Join(relation(contents), target, LeftAnti, Some(condition), JoinHint.NONE)

  /** The driver builds the hash table, and holds it several times over while it sends it. */
  private def fitsBroadcast: Boolean = {
    val (session, context) = (spark.sessionState.conf, spark.sparkContext)
    val heaps = Seq(Runtime.getRuntime.maxMemory) ++ Option.unless(context.isLocal)(
      context.executorMemory.toLong << 20)
    val most = Settings.bytes(session, Settings.BroadcastBytes, "128m").min(heaps.min / 16)
    session.autoBroadcastJoinThreshold >= 0 && size.bytes + size.rows * HashTableBytesPerRow <= most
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
        val wanted = (remaining / RowsPerTask).min(spark.sparkContext.defaultParallelism).toInt
        if (wanted > tasks) Repartition(wanted, shuffle = true, rest) else rest
    }
  }

  private def relation(rows: Either[Seq[InternalRow], RDD[InternalRow]]): LogicalPlan = rows.fold(
    LocalRelation(output, _),
    LogicalRDD(output, _)(spark, Some(Statistics(size.bytes, Some(size.rows)))))

  override def close(): Unit = stored.foreach(_.unpersist(blocking = false))
}

private object MaterializedSource {
  val Number = "__ochre_source"

  private final case class Size(rows: Long, bytes: Long)

  /** The optimizer works through a local relation's rows one by one, several times. */
  private val MaxLocalRows = 2000
  private val MaxLocalBytes = 4L << 20
  private val RowsPerTask = 100000

  /** A short key, the row's number, and the slots that point to it. */
  private val HashTableBytesPerRow = 80
}
