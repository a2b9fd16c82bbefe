package org.apache.spark.sql.ochre.write

import com.google.protobuf.ByteString
import dev.ochre.wire
import dev.ochre.wire.Lender

import org.apache.spark.TaskContext
import org.apache.spark.sql.ochre.bridge.TaskMemory
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Attempt, Definition}

/** The table as a statement will leave it, and the rules for its rows. */
final class Target(rows: wire.NewRows) {
  val definition: Definition = Definition(rows.definition)

  def gathersPartitions: Boolean = rows.gathersPartitions

  def checks: Seq[wire.Check] = rows.checks

  def fill(column: String): Option[wire.Fill] = rows.fills.find(_.column == column)

  def forTasks(attempt: Attempt): TaskTarget = {
    val files = new SparkFiles(attempt.spark, attempt.store, attempt.options)
    if (rows.needs.writes) files.prepareWriter()
    TaskTarget(TaskPlace(attempt.store, files), rows.packed)
  }
}

/** What a task needs to read and write a table's files. */
final case class TaskPlace(store: Store, files: SparkFiles) {
  def encoded(implicit lender: Lender): wire.TaskPlace =
    wire.TaskPlace(
      store = store.encoded,
      files = files.lent,
      number = TaskContext.getPartitionId(),
      memory = TaskMemory.grant().bytes)
}

/** What a task needs to write new rows. */
final case class TaskTarget(place: TaskPlace, packed: ByteString)
