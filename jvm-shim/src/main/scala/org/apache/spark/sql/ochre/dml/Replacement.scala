package org.apache.spark.sql.ochre.dml

import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions.{And, EqualTo, Expression}
import org.apache.spark.sql.catalyst.plans.LeftSemi
import org.apache.spark.sql.ochre.{Errors, Plans}
import org.apache.spark.sql.ochre.core.Transaction
import org.apache.spark.sql.ochre.write.{OverwriteCheck, Target}

/** The rows that a selective overwrite has deleted, and what it asks of the new ones. */
final case class Replacement(
    deletedRows: Long,
    rewritesFiles: Boolean,
    check: Option[OverwriteCheck] = scala.None)

object Replacement {
  val None: Replacement = Replacement(0, rewritesFiles = false)

  private def of(deletion: Deletion) = Replacement(deletion.rows.max(0), deletion.rewritesFiles)

  def where(transaction: Transaction, condition: Expression, alias: Option[String]): Replacement =
    DmlTarget.of(transaction, alias).fold(None) { target =>
      of(
        new RowChanges(transaction, Target.of(transaction), target.bind(transaction))
          .deleteWhere(condition))
    }

  def on(
      transaction: Transaction,
      source: MaterializedSource,
      condition: Expression,
      alias: Option[String]): Replacement =
    matching(transaction, source, alias) { target =>
      Plans.resolve(transaction.spark, Seq(condition), target.plan, source.plan).head
    }

  def using(
      transaction: Transaction,
      source: MaterializedSource,
      columns: Seq[Seq[String]]): Replacement =
    matching(transaction, source, scala.None) { target =>
      val Seq(own, theirs) = Seq(target.plan, source.plan).map { side =>
        Plans.resolve(transaction.spark, columns.map(UnresolvedAttribute(_)), side)
      }: @unchecked
      (own ++ theirs).find(!_.resolved).foreach { column =>
        throw Errors.invalid(
          "UNRESOLVED_INSERT_REPLACE_USING_COLUMN",
          s"${column.sql} must be in both the table and the data.",
          s"`${column.sql}`",
          if (own.contains(column)) "table" else "query",
          target.plan.output.map(_.name).mkString("`", "`, `", "`"))
      }
      val condition = own.zip(theirs).map { case (a, b) => EqualTo(a, b) }.reduce[Expression](And)
      Plans.resolve(transaction.spark, Seq(condition), target.plan, source.plan).head
    }

  private def matching(transaction: Transaction, source: MaterializedSource, alias: Option[String])(
      condition: DmlTarget => Expression): Replacement =
    DmlTarget.of(transaction, alias).fold(None) { target =>
      val on = condition(target)
      val bound = KeyPruning.bind(transaction, target, source, on)
      val changes = new RowChanges(transaction, Target.of(transaction), bound)
      of(changes.delete(source.joinedTo(bound.plan, LeftSemi, on)))
    }
}
