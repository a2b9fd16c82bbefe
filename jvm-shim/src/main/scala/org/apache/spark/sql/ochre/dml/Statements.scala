package org.apache.spark.sql.ochre.dml

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.core.{Packed, Transaction}

/** An expression that Spark's analyzer is to leave alone until its command runs. */
final case class Held(expression: Expression)

/** The core's `Counts`. */
final case class Counts(
    source: Long = 0,
    inserted: Long = 0,
    updated: Long = 0,
    deleted: Long = 0,
    unmatchedUpdated: Long = 0,
    unmatchedDeleted: Long = 0,
    sourceMillis: Long = 0,
    scanMillis: Long = 0,
    rewriteMillis: Long = 0,
    totalMillis: Long = 0)

/** What a statement did: its counts, its new files, and the identity columns that it filled. */
private final case class Outcome(
    counts: Counts,
    written: Seq[Packed] = Nil,
    generated: Seq[String] = Nil)

private object Statements {

  /**
   * Runs `body` in a transaction and commits it, again after a conflict where that is allowed. None
   * if the table already has the application version that the session states.
   */
  def run(spark: SparkSession, target: DmlTarget, statement: Any, mayRerun: Boolean = true)(
      body: (Transaction, Stopwatch) => Outcome): Option[Counts] = {
    target.table.checkIsLatest()

    val counts = Transaction.rerunning(spark, target.table.store, mayRerun) { transaction =>
      if (!transaction.stage("beginStatement", "statement" -> statement).tree.asBoolean())
        None
      else {
        val watch = new Stopwatch
        val outcome = body(transaction, watch)
        transaction.stage(
          "finishStatement",
          "statement" -> statement,
          "written" -> outcome.written,
          "generated" -> outcome.generated,
          "counts" -> outcome.counts.copy(totalMillis = watch.total))
        transaction.commit()
        Some(outcome.counts)
      }
    }
    Transaction.resetAppVersion(spark, target.table.store, Map.empty)
    counts
  }
}
