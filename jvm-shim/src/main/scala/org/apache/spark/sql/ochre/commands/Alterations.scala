package org.apache.spark.sql.ochre.commands

import scala.collection.compat._

import dev.ochre.wire
import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.connector.catalog.TableChange
import org.apache.spark.sql.connector.catalog.TableChange._
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Settings, Wire}
import org.apache.spark.sql.ochre.compat.{
  Clustering,
  ConstraintAdded,
  ConstraintDropped,
  DefaultChanged,
  SparkSession
}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.Snapshot
import org.apache.spark.sql.ochre.write.{SparkEngine, Statement}
import org.apache.spark.sql.types.{DataType, MetadataBuilder, StructField}

/** Puts the changes of one ALTER TABLE in the core's terms, and commits them together. */
final class Alterations(spark: SparkSession, table: OchreTable) {

  def run(changes: Seq[TableChange]): Unit = {
    table.checkIsLatest()
    val set = changes.collect { case change: SetProperty => change.property -> change.value }.toMap
    val unset = changes.collect { case change: RemoveProperty => change.property }
    val columns = columnChanges(changes.collect { case change: ColumnChange => change })
    commit(
      Option.when(columns.nonEmpty)(wire.ChangeColumns(columns)).toSeq ++
        Option.when(set.nonEmpty)(wire.SetProperties(Wire.entries(set))) ++
        Option.when(unset.nonEmpty)(wire.UnsetProperties(unset)) ++ changes.flatMap(other))
  }

  /** `queries` is for the alterations that depend on the table's rows. */
  def commit(
      alterations: Seq[wire.Alteration],
      queries: Statement = new Statement(spark, table.store, "ALTER TABLE")): Unit =
    spark.withActive {
      Errors.naming(table.quotedName)(Core.operations.alter { implicit lender =>
        wire.AlterRequest(
          client = new SparkEngine(spark, table.store).client,
          alterations = alterations,
          queries = queries.lent)
      })
    }

  private def other(change: TableChange): Option[wire.Alteration] = change match {
    case _: ColumnChange | _: SetProperty | _: RemoveProperty => None
    case Clustering.Changed(columns) => Some(wire.ClusterBy(Wire.paths(columns)))
    case ConstraintDropped(name, ifExists) =>
      Some(wire.DropConstraint(name = name, ifExists = ifExists))
    // CHECK constraints are added by a command of their own, which checks the rows.
    case ConstraintAdded(ddl) => throw Errors.notAllowed(ddl)
    case _ => throw Errors.notAllowed(change.getClass.getSimpleName)
  }

  private def columnChanges(changes: Seq[ColumnChange]): Seq[wire.ColumnChange] = {
    val added = changes.collect { case add: AddColumn => add }
    // Spark spells REPLACE COLUMNS as dropping every column and adding the new list.
    if (added.nonEmpty && changes.exists(_.isInstanceOf[DeleteColumn])) {
      Seq(wire.ReplaceColumns(TableSpecs.schema(added.map(field)).json))
    } else {
      changes.map(_.fieldNames.toSeq).distinct.map { path =>
        changes.filter(_.fieldNames.toSeq == path) match {
          case Seq(add: AddColumn) =>
            wire.AddColumn(
              parent = path.init,
              field = TableSpecs.schema(Seq(field(add))).json,
              position = Option(add.position).map(position))
          case Seq(rename: RenameColumn) => wire.RenameColumn(path = path, name = rename.newName)
          case Seq(_: DeleteColumn) => wire.DropColumn(path)
          case edits =>
            edits.foldLeft(
              wire.EditColumn(
                path = path,
                comment = None,
                nullable = None,
                newType = None,
                position = None,
                defaultSql = None))(edited)
        }
      }
    }
  }

  private def field(add: AddColumn): StructField = {
    val metadata = new MetadataBuilder
    Option(add.comment).foreach(metadata.putString("comment", _))
    Option(add.defaultValue).foreach(default =>
      metadata.putString("CURRENT_DEFAULT", default.getSql))
    StructField(add.fieldNames.last, add.dataType, add.isNullable, metadata.build())
  }

  private def edited(edit: wire.EditColumn, change: ColumnChange): wire.EditColumn = change match {
    case comment: UpdateColumnComment => edit.copy(comment = Option(comment.newComment))
    case nullability: UpdateColumnNullability => edit.copy(nullable = Some(nullability.nullable))
    case move: UpdateColumnPosition => edit.copy(position = Some(position(move.position)))
    case DefaultChanged(sql) => edit.copy(defaultSql = Some(sql))
    case retype: UpdateColumnType => edit.copy(newType = Some(typeJson(retype.newDataType)))
    case _ => throw Errors.notAllowed("Changing one column in several ways at once")
  }

  private def typeJson(dataType: DataType) =
    TableSpecs.schema(Seq(StructField("column", dataType))).json

  private def position(position: ColumnPosition) =
    wire.ColumnPosition(after = Some(position).collect { case after: After => after.column })

  /** SET LOCATION points the name at another table of the same shape. */
  def move(location: String)(inCatalog: (CatalogTable, Store) => Unit): Unit = {
    table.checkIsLatest()
    val entry = table.catalogTable.getOrElse(
      throw Errors.invalid(
        ErrorClass.DELTA_CANNOT_SET_LOCATION_ON_PATH_IDENTIFIER,
        "A table that is named by its path cannot move."))
    if (table.store.isInCatalog) throw Errors.notAllowed("SET LOCATION in Unity Catalog")
    val store = Store(spark, location, table.store.options)
    val other =
      Snapshot.tryLatest(store).getOrElse(throw Errors.notADeltaTable(s"`$store`")).definition
    val own = table.planned.definition
    val isAlike =
      DataTypeUtils.equalsIgnoreNullability(
        other.schema,
        own.schema) && other.partitionColumns == own.partitionColumns
    if (!isAlike && !Settings.deltaFlag(
        spark.sessionState.conf,
        "alterLocation.bypassSchemaCheck",
        default = false)) {
      val message =
        s"The table at $store has another schema or partitioning: ${other.schema.catalogString}, not ${own.schema.catalogString}."
      throw Errors.invalid(
        ErrorClass.DELTA_SET_LOCATION_SCHEMA_MISMATCH,
        message,
        own.schema.treeString,
        other.schema.treeString)
    }
    inCatalog(entry, store)
  }
}
