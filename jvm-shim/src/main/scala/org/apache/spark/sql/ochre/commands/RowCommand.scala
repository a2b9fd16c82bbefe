package org.apache.spark.sql.ochre.commands

import dev.ochre.wire

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.ochre.bridge.Core
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.write.{DmlTarget, SparkEngine, Statement}

/** An expression that Spark's analyzer is to leave alone until its command runs. */
final case class Held(expression: Expression)

/** DELETE, UPDATE or MERGE. */
trait RowCommand extends OchreCommand {
  def target: DmlTarget

  def flow(spark: SparkSession): Flow

  /** None if the table already has the application version that the session states. */
  protected def changeRows(
      spark: SparkSession,
      statement: wire.Statement,
      queries: Statement): Option[wire.RowCounts] = {
    target.table.checkIsLatest()
    Core.operations.changeRows { implicit lender =>
      wire.ChangeRowsRequest(
        client = new SparkEngine(spark, target.table.store, justListed = target.justListed).client,
        statement = statement,
        queries = queries.lent)
    }.counts
  }
}
