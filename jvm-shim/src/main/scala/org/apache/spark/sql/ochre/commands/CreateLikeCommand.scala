package org.apache.spark.sql.ochre.commands

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.catalog.{CatalogTableType, CatalogUtils}
import org.apache.spark.sql.connector.catalog.{Identifier, V1Table}
import org.apache.spark.sql.errors.QueryCompilationErrors
import org.apache.spark.sql.execution.command.CreateTableLikeCommand
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.{SessionCatalog, SparkSession, TableDescription}

/** CREATE TABLE LIKE, where Spark asks no catalog and would enter a Delta table that has no log. */
final case class CreateLikeCommand(like: CreateTableLikeCommand) extends OchreCommand {
  override protected def summary: String = s"${like.targetTable} LIKE ${like.sourceTable}"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val manager = spark.sessionState.catalogManager
    val namespace = like.targetTable.database.fold(manager.currentNamespace)(Array(_))
    val name = Identifier.of(namespace, like.targetTable.table)
    val isView = !Destination.isDelta(like.sourceTable.database) && CreateLikeCommand
      .entryOf(like)
      .tableType == CatalogTableType.VIEW
    val source =
      if (isView) V1Table(CreateLikeCommand.entryOf(like))
      else TableRef.ByName(like.sourceTable.nameParts).lookUp(spark)
    val location = like.fileFormat.locationUri.map("location" -> CatalogUtils.URIToString(_))
    val info = TableDescription(
      source.columns.toSeq,
      source.partitioning.toSeq,
      like.properties ++ location + ("provider" -> "delta"))
    val catalog = manager.v2SessionCatalog match {
      case own: SessionCatalog => own
      case _ => throw Errors.notConfigured
    }
    if (!catalog.tableExists(name)) catalog.createLike(name, info, source)
    else if (!like.ifNotExists) throw QueryCompilationErrors.tableAlreadyExistsError(name)
    Nil
  }
}

object CreateLikeCommand {
  def makesDeltaTable(like: CreateTableLikeCommand): Boolean =
    Destination.isDelta(like.provider.orElse {
      if (Destination.isDelta(like.sourceTable.database)) like.sourceTable.database
      else entryOf(like).provider
    })

  private def entryOf(like: CreateTableLikeCommand) =
    SparkSession.active.sessionState.catalog.getTempViewOrPermanentTableMetadata(like.sourceTable)
}
