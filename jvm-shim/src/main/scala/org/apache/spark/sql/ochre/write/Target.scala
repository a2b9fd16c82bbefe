package org.apache.spark.sql.ochre.write

import org.apache.spark.TaskContext
import org.apache.spark.sql.ochre.core.{Definition, Encodable, Packed, Transaction}
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.storage.Store

final case class Check(name: String, sql: String)

final case class Identity(next: Long, step: Long, allowsExplicit: Boolean)

/** What a column gets when a write leaves it out. */
final case class Fill(
    column: String,
    generated: Option[String],
    default: Option[String],
    identity: Option[Identity])

final case class RowRules(checks: Seq[Check], fills: Seq[Fill])

/** The table as a transaction will leave it, and the rules for its rows. */
final case class Target(
    definition: Definition,
    rules: RowRules,
    needs: EngineNeeds,
    packed: String) {
  def fill(column: String): Option[Fill] = rules.fills.find(_.column == column)

  /** `readsRows` is for tasks that copy rows out of the table's files. */
  def forTasks(transaction: Transaction, readsRows: Boolean = false): TaskTarget = {
    val files = new SparkFiles(transaction.spark, transaction.store, transaction.options)
    if (readsRows) files.prepareReader(needs.reads)
    if (needs.writes) files.prepareWriter()
    TaskTarget(transaction.store, Packed(packed), files)
  }
}

object Target {
  def of(transaction: Transaction): Target = transaction.stage("target").as[Target]
}

/** What a task needs to read and write a table's files: the core's `TargetSpec`. */
final case class TaskTarget(store: Store, packed: Packed, files: SparkFiles) extends Encodable {
  override def encoded: Any = {
    val task = Option(TaskContext.get()).fold(0)(_.partitionId())
    obj("store" -> store, "packed" -> packed, "files" -> files, "task" -> task)
  }
}
