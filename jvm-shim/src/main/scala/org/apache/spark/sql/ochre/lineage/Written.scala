package org.apache.spark.sql.ochre.lineage

import java.util.{EnumSet, Map => JMap, Set => JSet}

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.SaveMode
import org.apache.spark.sql.catalyst.expressions.{Alias, Attribute, Literal, NamedExpression, Or}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap
import org.apache.spark.sql.connector.catalog.{Table, TableCapability}
import org.apache.spark.sql.execution.datasources.SaveIntoDataSourceCommand
import org.apache.spark.sql.ochre.commands.{InsertCommand, RowCommand}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{OpenLineage, Snapshot}
import org.apache.spark.sql.ochre.write.{Casts, ColumnMatching, TableWrite}
import org.apache.spark.sql.sources.DataSourceRegister
import org.apache.spark.sql.types.StructType

/** A table that need not exist yet, with the columns that a statement will leave it with. */
private final case class Dataset(store: Store, override val schema: StructType) extends Table {
  override def name: String =
    store.metastoreName.fold(store.path.getName)(_.copy(catalog = None).unquotedString)

  override def capabilities: JSet[TableCapability] = EnumSet.of(TableCapability.ACCEPT_ANY_SCHEMA)

  override def properties: JMap[String, String] =
    OpenLineage.naming(store, Snapshot.tryLatest(store).map(_.version)).asJava
}

/** What a command writes. The columns of `rows` are named as the table's are. */
private final case class Written(table: Dataset, rows: LogicalPlan, overwrites: Boolean)

private object Written {
  def by(spark: SparkSession, command: LogicalPlan): Option[Written] = command match {
    case change: RowCommand => Some(ofChange(spark, change))
    case InsertCommand(write, creating) => Some(ofWrite(write, creating.map(_.schema)))
    case SaveIntoDataSourceCommand(query, source: DataSourceRegister, options, mode)
        if source.shortName() == "delta" =>
      CaseInsensitiveMap(options).get("path").map { path =>
        ofWrite(
          TableWrite(Store(spark, path, options), query, mode, options, ColumnMatching.ByName),
          None)
      }
    case _ => None
  }

  /** The table takes on the columns that it lacks, or else the statement fails. */
  private def evolved(store: Store, schema: StructType, columns: Seq[Attribute]): Dataset = {
    val added = columns.filter(column => Casts.position(schema, column.name).isEmpty)
    Dataset(store, added.foldLeft(schema)((all, column) => all.add(column.name, column.dataType)))
  }

  private def spelled(schema: StructType, name: String): String =
    Casts.position(schema, name).fold(name)(schema(_).name)

  private def ofWrite(write: TableWrite, stated: Option[StructType]): Written = {
    val replacesSchema =
      CaseInsensitiveMap(write.options).get("overwriteSchema").exists("true".equalsIgnoreCase)
    val known = stated.orElse(
      Snapshot.tryLatest(write.store).filterNot(_ => replacesSchema).map(_.definition.schema))
    val schema = known.getOrElse(new StructType)
    val columns = write.query.output.zipWithIndex.map { case (column, at) =>
      val byPosition = schema.lift(at).filter(_ => write.matching == ColumnMatching.ByPosition)
      Alias(column, byPosition.fold(spelled(schema, column.name))(_.name))()
    }
    val rows = Project(columns, write.query)
    Written(evolved(write.store, schema, rows.output), rows, write.mode == SaveMode.Overwrite)
  }

  /** A column that several clauses assign has an alias for each, all with one id. */
  private def ofChange(spark: SparkSession, command: RowCommand): Written = {
    val (flow, target) = (command.flow(spark), command.target)
    val kept = target.plan.output.flatMap(column => target.columnOf(column).map(_ -> column))
    val assigned =
      flow.assigned.flatMap(it => it.value.map(spelled(target.table.schema, it.path.head) -> _))
    val values = if (assigned.isEmpty) kept else assigned
    val names = values.map(_._1).distinct
    val ids = names.map(_ -> NamedExpression.newExprId).toMap
    val guarded = Filter(flow.conditions.reduceOption(Or).getOrElse(Literal.TrueLiteral), flow.rows)
    val rows = Project(values.map { case (name, value) => Alias(value, name)(ids(name)) }, guarded)
    val columns = names.flatMap(name => rows.output.find(_.name == name))
    Written(evolved(target.table.store, target.table.schema, columns), rows, overwrites = false)
  }
}
