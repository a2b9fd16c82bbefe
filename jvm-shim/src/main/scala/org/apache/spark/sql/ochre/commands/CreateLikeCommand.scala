package org.apache.spark.sql.ochre.commands

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.catalog.{CatalogTableType, CatalogUtils}
import org.apache.spark.sql.connector.catalog.{CatalogManager, Identifier, V1Table}
import org.apache.spark.sql.errors.QueryCompilationErrors
import org.apache.spark.sql.execution.command.CreateTableLikeCommand
import org.apache.spark.sql.ochre.compat.{SparkSession, TableDescription}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.table.Entries

/** CREATE TABLE LIKE, where Spark asks no catalog and would enter a Delta table that has no log. */
final case class CreateLikeCommand(like: CreateTableLikeCommand) extends OchreCommand {
  override protected def summary: String = s"${like.targetTable} LIKE ${like.sourceTable}"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val manager = spark.sessionState.catalogManager
    val namespace = like.targetTable.database.fold(manager.currentNamespace)(Array(_))
    val name = Identifier.of(namespace, like.targetTable.table)
    val isView = !Entries.isDelta(like.sourceTable.database) && CreateLikeCommand
      .entryOf(like)
      .tableType == CatalogTableType.VIEW
    val source =
      if (isView) V1Table(CreateLikeCommand.entryOf(like))
      else TableRef.ByName(like.sourceTable.nameParts).lookUp(spark)
    val location = like.fileFormat.locationUri.map("location" -> CatalogUtils.URIToString(_))
    val info =
      TableDescription(source.columns.toSeq, source.partitioning.toSeq, like.properties ++ location)
    val (catalog, _) = Destination.resolve(
      spark,
      CatalogManager.SESSION_CATALOG_NAME +: namespace.toSeq :+ name.name)
    if (!catalog.tableExists(name)) {
      val staged = Destination.staged(catalog, name, info, replaces = false)
      Some(source)
        .collect { case own: OchreTable => staged.like(own.planned) }
        .getOrElse(staged)
        .commitStagedChanges()
    } else if (!like.ifNotExists) throw QueryCompilationErrors.tableAlreadyExistsError(name)
    Nil
  }
}

object CreateLikeCommand {
  def makesDeltaTable(like: CreateTableLikeCommand): Boolean =
    Entries.isDelta(like.provider.orElse {
      if (Entries.isDelta(like.sourceTable.database)) like.sourceTable.database
      else entryOf(like).provider
    })

  private def entryOf(like: CreateTableLikeCommand) =
    SparkSession.active.sessionState.catalog.getTempViewOrPermanentTableMetadata(like.sourceTable)
}
