package io.delta.tables

import java.util.{Map => JMap}

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.{Column, DataFrame}
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.functions.expr
import org.apache.spark.sql.ochre.catalog.TableApi
import org.apache.spark.sql.ochre.compat.Catalyst

/** Builds a MERGE. Each method returns a new builder. */
class DeltaMergeBuilder private (api: TableApi, merge: MergeIntoTable, evolves: Boolean) {
  def whenMatched(): DeltaMergeMatchedActionBuilder = matched(None)
  def whenMatched(condition: String): DeltaMergeMatchedActionBuilder = whenMatched(expr(condition))
  def whenMatched(condition: Column): DeltaMergeMatchedActionBuilder = matched(Some(condition))

  def whenNotMatched(): DeltaMergeNotMatchedActionBuilder = notMatched(None)
  def whenNotMatched(condition: String): DeltaMergeNotMatchedActionBuilder = whenNotMatched(
    expr(condition))
  def whenNotMatched(condition: Column): DeltaMergeNotMatchedActionBuilder = notMatched(
    Some(condition))

  def whenNotMatchedBySource(): DeltaMergeNotMatchedBySourceActionBuilder = bySource(None)
  def whenNotMatchedBySource(condition: String): DeltaMergeNotMatchedBySourceActionBuilder =
    whenNotMatchedBySource(expr(condition))
  def whenNotMatchedBySource(condition: Column): DeltaMergeNotMatchedBySourceActionBuilder =
    bySource(Some(condition))

  def withSchemaEvolution(): DeltaMergeBuilder =
    new DeltaMergeBuilder(api, merge, evolves = true)

  def execute(): DataFrame = api.run(api.merge(merge, evolves))

  private def matched(condition: Option[Column]) = new DeltaMergeMatchedActionBuilder(
    clause(condition)(action => merge.copy(matchedActions = merge.matchedActions :+ action)))

  private def notMatched(condition: Option[Column]) = new DeltaMergeNotMatchedActionBuilder(
    clause(condition)(action => merge.copy(notMatchedActions = merge.notMatchedActions :+ action)))

  private def bySource(condition: Option[Column]) = new DeltaMergeNotMatchedBySourceActionBuilder(
    clause(condition)(action =>
      merge.copy(notMatchedBySourceActions = merge.notMatchedBySourceActions :+ action)))

  private def clause(condition: Option[Column])(add: MergeAction => MergeIntoTable) =
    new OpenClause(
      api,
      condition.map(api.expression),
      action => new DeltaMergeBuilder(api, add(action), evolves))
}

private object DeltaMergeBuilder {
  def apply(target: DataFrame, source: DataFrame, on: Column): DeltaMergeBuilder = {
    val api = new TableApi(target.sparkSession)
    new DeltaMergeBuilder(
      api,
      Catalyst.merge(api.plan(target), api.plan(source), api.expression(on)),
      evolves = false)
  }
}

/** A WHEN clause that lacks its action. */
private final class OpenClause(
    api: TableApi,
    condition: Option[Expression],
    add: MergeAction => DeltaMergeBuilder) {
  def close(action: Option[Expression] => MergeAction): DeltaMergeBuilder = add(action(condition))

  def update(set: Map[String, Column]): DeltaMergeBuilder = close(
    UpdateAction(_, api.assignments(set)))

  def insert(values: Map[String, Column]): DeltaMergeBuilder = close(
    InsertAction(_, api.assignments(values)))
}

/** What both kinds of clause can do to a row of the target. */
sealed abstract class DeltaMergeChangeBuilder private[tables] (clause: OpenClause) {
  def update(set: collection.Map[String, Column]): DeltaMergeBuilder = clause.update(set.toMap)
  def update(set: JMap[String, Column]): DeltaMergeBuilder = update(set.asScala.toMap)
  def updateExpr(set: collection.Map[String, String]): DeltaMergeBuilder = update(
    DeltaTable.parsed(set.toMap))
  def updateExpr(set: JMap[String, String]): DeltaMergeBuilder = updateExpr(set.asScala.toMap)
  def delete(): DeltaMergeBuilder = clause.close(DeleteAction)
}

class DeltaMergeMatchedActionBuilder private[tables] (clause: OpenClause)
    extends DeltaMergeChangeBuilder(clause) {
  def updateAll(): DeltaMergeBuilder = clause.close(UpdateStarAction)
}

class DeltaMergeNotMatchedBySourceActionBuilder private[tables] (clause: OpenClause)
    extends DeltaMergeChangeBuilder(clause)

class DeltaMergeNotMatchedActionBuilder private[tables] (clause: OpenClause) {
  def insert(values: collection.Map[String, Column]): DeltaMergeBuilder =
    clause.insert(values.toMap)
  def insert(values: JMap[String, Column]): DeltaMergeBuilder = insert(values.asScala.toMap)
  def insertExpr(values: collection.Map[String, String]): DeltaMergeBuilder = insert(
    DeltaTable.parsed(values.toMap))
  def insertExpr(values: JMap[String, String]): DeltaMergeBuilder = insertExpr(values.asScala.toMap)
  def insertAll(): DeltaMergeBuilder = clause.close(InsertStarAction)
}
