package org.apache.spark.sql.ochre.catalog

import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.connector.catalog.{TableCatalog, TableChange}
import org.apache.spark.sql.connector.catalog.TableChange._
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.core.{Settings, Snapshot, Transaction}
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.upkeep.BeforeAlter
import org.apache.spark.sql.ochre.write.Dependencies
import org.apache.spark.sql.types.{DataType, MetadataBuilder, StructField}

/** Puts the changes of one ALTER TABLE in the core's terms, and commits them together. */
final class Alterations(spark: SparkSession, table: OchreTable) {

  def run(changes: Seq[TableChange]): Unit = {
    table.checkIsLatest()
    val set = changes.collect { case change: SetProperty => change.property -> change.value }.toMap
    set.get(TableCatalog.PROP_LOCATION) match {
      case Some(location) => move(location)
      case None =>
        val unset = changes.collect { case change: RemoveProperty => change.property }
        val isDone = BeforeAlter.run(spark, table, set, unset) && changes.length == 1
        if (!isDone) commit { transaction =>
          val columns = columnChanges(changes.collect { case change: ColumnChange => change })
          Option
            .when(columns.nonEmpty)(
              obj(
                "columns" -> obj(
                  "changes" -> columns,
                  "dependencies" -> Dependencies.of(transaction))))
            .toSeq ++
            Option.when(set.nonEmpty)(obj("setProperties" -> obj("properties" -> set))) ++
            Option.when(unset.nonEmpty)(obj("unsetProperties" -> obj("keys" -> unset))) ++
            changes.flatMap(other)
        }
    }
  }

  /** Commits the core's `Alteration`s. */
  def commit(alterations: Transaction => Seq[Any]): Unit = Transaction.run(spark, table.store) {
    transaction =>
      Errors.naming(table.quotedName)(alterations(transaction).foreach(alteration =>
        transaction.stage("alter", "alteration" -> alteration)))
      transaction.commit(evenIfEmpty = true)
  }

  private def other(change: TableChange): Option[Any] = change match {
    case _: ColumnChange | _: SetProperty | _: RemoveProperty => None
    case cluster: ClusterBy =>
      Some(
        obj(
          "clusterBy" -> obj("columns" -> cluster.clusteringColumns.toSeq.map(_.fieldNames.toSeq))))
    case drop: DropConstraint =>
      Some(obj("dropConstraint" -> obj("name" -> drop.name, "ifExists" -> drop.ifExists)))
    // CHECK constraints are added by a command of their own, which checks the rows.
    case add: AddConstraint => throw Errors.notAllowed(add.constraint.toDDL)
    case _ => throw Errors.notAllowed(change.getClass.getSimpleName)
  }

  private def columnChanges(changes: Seq[ColumnChange]): Seq[Any] = {
    val added = changes.collect { case add: AddColumn => add }
    // Spark spells REPLACE COLUMNS as dropping every column and adding the new list.
    if (added.nonEmpty && changes.exists(_.isInstanceOf[DeleteColumn])) {
      Seq(obj("replace" -> obj("schema" -> TableSpecs.schema(added.map(field)).json)))
    } else {
      changes.map(_.fieldNames.toSeq).distinct.map { path =>
        changes.filter(_.fieldNames.toSeq == path) match {
          case Seq(add: AddColumn) =>
            val json = TableSpecs.schema(Seq(field(add))).json
            obj(
              "add" -> obj(
                "parent" -> path.init,
                "field" -> json,
                "position" -> Option(add.position).map(position)))
          case Seq(rename: RenameColumn) =>
            obj("rename" -> obj("path" -> path, "name" -> rename.newName))
          case Seq(_: DeleteColumn) => obj("drop" -> obj("path" -> path))
          case edits => obj("edit" -> obj("path" -> path, "edit" -> edits.map(edit).toMap))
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

  private def edit(change: ColumnChange): (String, Any) = change match {
    case comment: UpdateColumnComment => "comment" -> comment.newComment
    case nullability: UpdateColumnNullability => "nullable" -> nullability.nullable
    case move: UpdateColumnPosition => "position" -> position(move.position)
    case default: UpdateColumnDefaultValue =>
      "default" -> Option(default.newCurrentDefault).fold("")(_.getSql)
    case retype: UpdateColumnType => "newType" -> typeJson(retype.newDataType)
    case _ => throw Errors.notAllowed("Changing one column in several ways at once")
  }

  private def typeJson(dataType: DataType) =
    TableSpecs.schema(Seq(StructField("column", dataType))).json

  private def position(position: ColumnPosition): Any =
    obj("after" -> Some(position).collect { case after: After => after.column })

  /** SET LOCATION points the name at another table of the same shape. */
  private def move(location: String): Unit = {
    val entry = table.catalogTable.getOrElse(
      throw Errors.invalid(
        "DELTA_CANNOT_SET_LOCATION_ON_PATH_IDENTIFIER",
        "A table that is named by its path cannot move."))
    val store = Store(spark, location)
    val other =
      Snapshot.tryLatest(store).getOrElse(throw Errors.notADeltaTable(s"`$store`")).definition
    val own = table.planned.definition
    val isAlike =
      other.schema.simpleString == own.schema.simpleString && other.partitionColumns == own.partitionColumns
    if (!isAlike && !Settings.deltaFlag(
        spark.sessionState.conf,
        "alterLocation.bypassSchemaCheck",
        default = false)) {
      val message =
        s"The table at $store has another schema or partitioning: ${other.schema.simpleString}, not ${own.schema.simpleString}."
      throw Errors.invalid(
        "DELTA_SET_LOCATION_SCHEMA_MISMATCH",
        message,
        own.schema.treeString,
        other.schema.treeString)
    }
    spark.sessionState.catalog.alterTable(
      entry.withNewStorage(locationUri = Some(store.path.toUri)))
  }
}
