package org.apache.spark.sql.ochre.syntax

import org.apache.spark.sql.catalyst.analysis.{AnalysisContext, UnresolvedRelation}
import org.apache.spark.sql.catalyst.plans.logical.{InsertIntoStatement, LogicalPlan, SubqueryAlias}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.OchreTable

/**
 * Spark resolves a name once in a statement, and gives every mention the options of the first. A
 * mention of an Ochre table that has options is resolved before that, by itself.
 */
object ResolveMentionsApart extends Rule[LogicalPlan] {
  override def apply(plan: LogicalPlan): LogicalPlan = plan.resolveOperatorsDown {
    case insert: InsertIntoStatement =>
      Apart.unapply(insert.table).fold(insert) { case (_, relation) =>
        insert.copy(table = relation)
      }
    case mention @ Apart(alias, relation) =>
      // Without its name, neither a temporary view nor the cache looks it up again without the options.
      val read = ApplyReadOptions.toBatch(relation).copy(catalog = None, identifier = None)
      val result = alias.withNewChildren(Seq(read))
      result.copyTagsFrom(mention)
      result
  }

  private object Apart {
    def unapply(plan: LogicalPlan): Option[(SubqueryAlias, DataSourceV2Relation)] = plan match {
      case mention: UnresolvedRelation
          if !mention.isStreaming && !mention.clearWritePrivileges.options.isEmpty =>
        Some(resolved(mention)).collect {
          case alias @ SubqueryAlias(_, relation: DataSourceV2Relation)
              if relation.table.isInstanceOf[OchreTable] =>
            (alias, relation)
        }
      case _ => None
    }

    private def resolved(mention: UnresolvedRelation): LogicalPlan = {
      val known = AnalysisContext.get.relationCache
      val before = known.toSeq
      known.clear()
      try SparkSession.active.sessionState.analyzer.ResolveRelations(mention)
      finally {
        known.clear()
        known ++= before
      }
    }
  }
}
