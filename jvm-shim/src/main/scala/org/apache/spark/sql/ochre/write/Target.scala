package org.apache.spark.sql.ochre.write

import com.google.protobuf.ByteString
import dev.ochre.wire
import dev.ochre.wire.Lender

import org.apache.spark.{SparkEnv, TaskContext}
import org.apache.spark.sql.ochre.bridge.TaskMemory
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Attempt, Definition}

/** The table as a statement will leave it, and the rules for its rows. */
final class Target(rows: wire.NewRows) {
  val definition: Definition = Definition(rows.definition)

  def gathersPartitions: Boolean = rows.gathersPartitions

  def patching: Option[wire.Patching] = rows.patching

  def checks: Seq[wire.Check] = rows.checks

  def fill(column: String): Option[wire.Fill] = rows.fills.find(_.column == column)

  def forTasks(attempt: Attempt): TaskTarget = {
    val files = new SparkFiles(attempt.spark, attempt.store, attempt.options)
    if (rows.needs.writes) files.prepareWriter()
    TaskTarget(
      TaskPlace(attempt.store, files, attempt.spark.sparkContext.defaultParallelism),
      rows.packed)
  }
}

/** What a task needs to read and write a table's files. `parallelism` is how many tasks the cluster runs at once. */
final case class TaskPlace(store: Store, files: SparkFiles, parallelism: Int) {
  def encoded(implicit lender: Lender): wire.TaskPlace =
    wire.TaskPlace(
      store = store.encoded,
      files = files.lent,
      number = TaskContext.getPartitionId(),
      memory = TaskMemory.grant().bytes,
      threads = threads)

  /** Slots that get no task lend their cores to those that do. */
  private def threads: Int = {
    val slots = Option(SparkEnv.get).fold(1)(env => TaskMemory.slots(env.conf))
    (parallelism / TaskPlace.tasksOfStage).min(slots).max(1)
  }
}

object TaskPlace {
  def tasksOfStage: Int = Option(TaskContext.get()).fold(1)(_.numPartitions())
}

/** What a task needs to write new rows. */
final case class TaskTarget(place: TaskPlace, packed: ByteString) {
  def request(asColumns: Seq[Int] = Nil)(implicit lender: Lender): wire.OpenWriterRequest =
    wire.OpenWriterRequest(place = place.encoded, rows = packed, asColumns = asColumns)
}
