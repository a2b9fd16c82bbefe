package org.apache.spark.sql.ochre

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.catalog.CatalogUtils
import org.apache.spark.sql.catalyst.parser.ParserInterface
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, V2WriteCommand}
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.errors.QueryCompilationErrors
import org.apache.spark.sql.execution.command.CreateTableLikeCommand
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation
import org.apache.spark.sql.ochre.catalog.Destination
import org.apache.spark.sql.ochre.commands.{OchreCommand, TableRef}

/** What differs between the lines of Spark. Each has this file in a source folder of its own. */
object SparkLine {
  val Name = "4.1"

  /** INSERT has no WITH SCHEMA EVOLUTION yet. */
  def evolvesSchema(write: V2WriteCommand): Boolean = false

  /** This Spark asks no catalog about CREATE TABLE LIKE. */
  val takeOver: PartialFunction[LogicalPlan, LogicalPlan] = {
    case like: CreateTableLikeCommand if makesDeltaTable(like) => CreateLikeCommand(like)
  }

  abstract class ScanRelation(plain: DataSourceV2ScanRelation)
      extends DataSourceV2ScanRelation(plain.relation, plain.scan, plain.output, plain.keyGroupedPartitioning, plain.ordering)

  abstract class Parser(val delegate: ParserInterface) extends ParserInterface

  abstract class Catalog extends DelegatingCatalogExtension {
    def createDeltaTableLike(name: Identifier, info: TableInfo, source: Table): Option[Table]
  }

  private def makesDeltaTable(like: CreateTableLikeCommand) =
    Destination.isDelta(like.provider.orElse {
      val catalog = SparkSession.active.sessionState.catalog
      if (Destination.isDelta(like.sourceTable.database)) like.sourceTable.database
      else catalog.getTempViewOrPermanentTableMetadata(like.sourceTable).provider
    })

  private final case class CreateLikeCommand(like: CreateTableLikeCommand) extends OchreCommand {
    override protected def summary: String = s"${like.targetTable} LIKE ${like.sourceTable}"

    override protected def execute(spark: SparkSession): Seq[Row] = {
      val manager = spark.sessionState.catalogManager
      val namespace = like.targetTable.database.fold(manager.currentNamespace)(Array(_))
      val name = Identifier.of(namespace, like.targetTable.table)
      val source = TableRef.ByName(like.sourceTable.nameParts).lookUp(spark)
      val location = like.fileFormat.locationUri.map("location" -> CatalogUtils.URIToString(_))
      val info = new TableInfo.Builder()
        .withColumns(source.columns)
        .withPartitions(source.partitioning)
        .withProperties((like.properties ++ location + ("provider" -> "delta")).asJava)
        .build()
      val catalog = manager.v2SessionCatalog.asInstanceOf[Catalog]
      if (!catalog.tableExists(name)) catalog.createDeltaTableLike(name, info, source)
      else if (!like.ifNotExists) throw QueryCompilationErrors.tableAlreadyExistsError(name)
      Nil
    }
  }
}
