package org.apache.spark.sql.ochre.syntax

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.analysis.{
  ResolvedIdentifier,
  ResolvedTable,
  UnresolvedPartitionSpec
}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.streaming.WriteToStream
import org.apache.spark.sql.execution.command.{
  CreateTableLikeCommand,
  ExplainCommand,
  InsertIntoDataSourceDirCommand
}
import org.apache.spark.sql.execution.datasources.v2.{DataSourceV2Relation, V2SessionCatalog}
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.commands.{
  AddConstraintCommand,
  CreateLikeCommand,
  DeleteCommand,
  ExplainChangeCommand,
  Held,
  EvolvingMerge,
  HeldExplain,
  HeldMerge,
  InsertCommand,
  MergeCommand,
  ShowCreateTableCommand,
  ShowPartitionsCommand,
  TableRef,
  UpdateCommand
}
import org.apache.spark.sql.ochre.compat.{Catalyst, CheckAdded}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.table.Entries
import org.apache.spark.sql.ochre.write.{DmlTarget, OchreSink}

/** Replaces the statements that Spark parses with Ochre's commands, where they are on its tables. */
object TakeOverCommands extends Rule[LogicalPlan] {
  override def apply(plan: LogicalPlan): LogicalPlan = plan.resolveOperatorsDown {
    case write: V2WriteCommand => InsertCommand.takeOver(write).getOrElse(write)
    // Spark refuses these itself, once the plan is whole.
    case statement @ (_: DeleteFromTable | _: UpdateTable)
        if PlanHelper.specialExpressionsInUnsupportedOperator(statement).nonEmpty =>
      statement
    case directory: InsertIntoDataSourceDirCommand if Entries.isDelta(Some(directory.provider)) =>
      throw Errors.notAllowed("INSERT OVERWRITE DIRECTORY")
    case delete @ DeleteFromTable(AsTarget(target), condition) if delete.resolved =>
      DeleteCommand(target.changeable("DELETE"), Some(Held(condition)))
    case update @ UpdateTable(AsTarget(target), _, _) if update.resolved =>
      UpdateCommand.of(update, target.changeable("UPDATE"))
    case statement @ EvolvingMerge(merge: MergeIntoTable) =>
      takeOver(merge, evolves = true).getOrElse(statement)
    case merge: MergeIntoTable => takeOver(merge, Catalyst.evolvesSchema(merge)).getOrElse(merge)
    case TruncateTable(Named(table)) =>
      DeleteCommand(DmlTarget(DataSourceV2Relation.create(table, None, None), table), None)
    case TruncatePartition(Named(_), _) =>
      val message =
        "Operation not allowed: TRUNCATE TABLE on Delta tables does not support partition predicates. Use DELETE."
      throw Errors.invalid(ErrorClass.DELTA_TRUNCATE_TABLE_PARTITION_NOT_SUPPORTED, message)
    case ShowPartitions(Named(table), spec, _) =>
      ShowPartitionsCommand(
        table,
        spec.collect { case stated: UnresolvedPartitionSpec => stated.spec }.getOrElse(Map.empty))
    // Spark 3.5 shows those of no such table itself.
    case ShowColumns(ResolvedTable(_, name, table: OchreTable, _), database, output)
        if database.forall(parts => name.namespace.exists(conf.resolver(_, parts.last))) =>
      LocalRelation.fromExternalRows(output, table.schema.map(column => Row(column.name)))
    case ShowCreateTable(Named(table), false, output) => ShowCreateTableCommand(table, output)
    case add @ CheckAdded(child, name, condition) =>
      val tables = child.collect { case relation: DataSourceV2Relation => relation.table }
      tables
        .collectFirst { case table: OchreTable =>
          AddConstraintCommand(TableRef.Known(table), name, condition)
        }
        .getOrElse(add)
    case create: V2CreateTablePlan if needsCatalog(create) => throw Errors.notConfigured
    case like: CreateTableLikeCommand if CreateLikeCommand.makesDeltaTable(like) =>
      CreateLikeCommand(like)
    case explain: ExplainCommand if ExplainChangeCommand.mayChangeRows(explain.logicalPlan) =>
      ExplainChangeCommand(HeldExplain(explain))
    // Spark makes the sink of `toTable` from the table's path alone.
    case stream: WriteToStream =>
      stream.sink match {
        case sink: OchreSink => stream.copy(sink = stream.catalogTable.fold(sink)(sink.into).opened)
        case _ => stream
      }
  }

  private def takeOver(merge: MergeIntoTable, evolves: Boolean): Option[LogicalPlan] =
    if (!merge.sourceTable.resolved) None
    else
      DmlTarget
        .find(merge.targetTable)
        .map(target => MergeCommand(target.changeable("MERGE"), HeldMerge(merge), evolves))

  private def needsCatalog(create: V2CreateTablePlan): Boolean = {
    val spec = create.productIterator.collectFirst { case spec: TableSpecBase => spec }
    val catalog = Some(create.name).collect { case name: ResolvedIdentifier =>
      name.catalog
    }
    Entries.isDelta(spec.flatMap(_.provider)) &&
    catalog.exists(_.isInstanceOf[V2SessionCatalog])
  }

  private object Named {
    def unapply(plan: LogicalPlan): Option[OchreTable] =
      Some(plan).collect { case ResolvedTable(_, _, table: OchreTable, _) => table }
  }

  private object AsTarget {
    def unapply(plan: LogicalPlan): Option[DmlTarget] = DmlTarget.find(plan)
  }
}
