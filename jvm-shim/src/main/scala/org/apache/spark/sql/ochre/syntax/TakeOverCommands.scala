package org.apache.spark.sql.ochre.syntax

import org.apache.spark.sql.catalyst.analysis.{
  ResolvedIdentifier,
  ResolvedTable,
  UnresolvedPartitionSpec
}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.command.{
  CreateTableLikeCommand,
  InsertIntoDataSourceDirCommand
}
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.catalog.{Destination, OchreCatalog, OchreTable}
import org.apache.spark.sql.ochre.commands._
import org.apache.spark.sql.ochre.dml._
import org.apache.spark.sql.ochre.write.InsertCommand

/** Replaces the statements that Spark parses with Ochre's commands, where they are on its tables. */
object TakeOverCommands extends Rule[LogicalPlan] {
  override def apply(plan: LogicalPlan): LogicalPlan = plan.resolveOperatorsDown {
    case write: V2WriteCommand => InsertCommand.takeOver(write).getOrElse(write)
    // Spark refuses these itself, once the plan is whole.
    case statement @ (_: DeleteFromTable | _: UpdateTable)
        if PlanHelper.specialExpressionsInUnsupportedOperator(statement).nonEmpty =>
      statement
    case directory: InsertIntoDataSourceDirCommand
        if Destination.isDelta(Some(directory.provider)) =>
      throw Errors.notAllowed("INSERT OVERWRITE DIRECTORY")
    case delete @ DeleteFromTable(AsTarget(target), condition) if delete.resolved =>
      DeleteCommand(target.changeable("DELETE"), Some(Held(condition)))
    case update @ UpdateTable(AsTarget(target), _, _) if update.resolved =>
      UpdateCommand.of(update, target.changeable("UPDATE"))

    case merge @ MergeIntoTable(AsTarget(target), source, _, _, _, _, _) if source.resolved =>
      MergeCommand(target.changeable("MERGE"), HeldMerge(merge))
    case TruncateTable(Named(table)) =>
      DeleteCommand(DmlTarget(DataSourceV2Relation.create(table, None, None), table), None)
    case TruncatePartition(Named(_), _) =>
      val message =
        "Operation not allowed: TRUNCATE TABLE on Delta tables does not support partition predicates. Use DELETE."
      throw Errors.invalid("DELTA_TRUNCATE_TABLE_PARTITION_NOT_SUPPORTED", message)
    case ShowPartitions(Named(table), spec, _) =>
      ShowPartitionsCommand(
        table,
        spec.collect { case stated: UnresolvedPartitionSpec => stated.spec }.getOrElse(Map.empty))
    case ShowCreateTable(Named(table), false, output) => ShowCreateTableCommand(table, output)
    case add: AddCheckConstraint =>
      val table = add.child.collectFirst {
        case DataSourceV2Relation(table: OchreTable, _, _, _, _, _) => table
      }
      table.fold[LogicalPlan](add)(
        AddConstraintCommand(_, add.checkConstraint.name, add.checkConstraint.condition))
    case create: V2CreateTablePlan if needsCatalog(create) => throw Errors.notConfigured
    case like: CreateTableLikeCommand if CreateLikeCommand.makesDeltaTable(like) =>
      CreateLikeCommand(like)
  }

  private def needsCatalog(create: V2CreateTablePlan): Boolean = {
    val spec = create.productIterator.collectFirst { case spec: TableSpecBase => spec }
    val catalog = Some(create.name).collect { case name: ResolvedIdentifier =>
      name.catalog
    }
    Destination.isDelta(spec.flatMap(_.provider)) &&
    catalog.exists(catalog =>
      catalog.name == "spark_catalog" && !catalog.isInstanceOf[OchreCatalog])
  }

  private object Named {
    def unapply(plan: LogicalPlan): Option[OchreTable] =
      Some(plan).collect { case ResolvedTable(_, _, table: OchreTable, _) => table }
  }

  private object AsTarget {
    def unapply(plan: LogicalPlan): Option[DmlTarget] = DmlTarget.find(plan)
  }
}
