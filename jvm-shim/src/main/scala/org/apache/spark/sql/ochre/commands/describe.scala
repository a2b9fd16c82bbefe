package org.apache.spark.sql.ochre.commands

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.connector.catalog.V1Table
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.catalog.OchreTable
import org.apache.spark.sql.ochre.core.{Json, Snapshot}

final case class DescribeHistoryCommand(table: TableRef, limit: Option[Int]) extends OchreCommand {
  override val output: Seq[Attribute] = OchreCommand.columns(
    """version long, timestamp timestamp, userId string, userName string, operation string,
      |operationParameters map<string, string>,
      |job struct<jobId: string, jobName: string, jobRunId: string, runId: string,
      |  jobOwnerId: string, triggerType: string>,
      |notebook struct<notebookId: string>, clusterId string, readVersion long,
      |isolationLevel string, isBlindAppend boolean, operationMetrics map<string, string>,
      |userMetadata string, engineInfo string""".stripMargin)

  override protected def summary: String = table.toString

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val snapshot = Snapshot.latest(table.resolveFor(spark, "DESCRIBE HISTORY").store)
    val entries = snapshot.read("history", "limit" -> limit.map(_.max(0))).tree
    entries.asScala.toSeq.map(JsonRows.row(_, output))
  }

}

final case class DescribeDetailCommand(table: TableRef) extends OchreCommand {
  override val output: Seq[Attribute] = OchreCommand.columns(
    """format string, id string, name string, description string, location string,
      |createdAt timestamp, lastModified timestamp, partitionColumns array<string>,
      |clusteringColumns array<string>, numFiles long, sizeInBytes long,
      |properties map<string, string>, minReaderVersion int, minWriterVersion int,
      |tableFeatures array<string>""".stripMargin)

  override protected def summary: String = table.toString

  override protected def execute(spark: SparkSession): Seq[Row] =
    table.lookUp(spark, "DESCRIBE DETAIL") match {
      case V1Table(entry) =>
        val detail = Json.obj(
          "format" -> entry.provider,
          "name" -> entry.qualifiedName,
          "description" -> entry.comment,
          "location" -> entry.storage.locationUri.map(_.toString),
          "createdAt" -> entry.createTime,
          "partitionColumns" -> entry.partitionColumnNames,
          "properties" -> entry.properties)
        Seq(JsonRows.row(Json.tree(Json.write(detail)._1), output))
      case found =>
        Some(found)
          .collect { case delta: OchreTable => delta.store }
          .filterNot(store => store.path.getFileSystem(store.hadoopConf(spark)).exists(store.path))
          .foreach { store =>
            throw Errors.fromCore(
              "Missing",
              "DELTA_FILE_NOT_FOUND",
              s"$store does not exist.",
              Seq(table))
          }
        val delta = table.resolve(spark)
        val detail = JsonRows.row(delta.planned.read("detail").tree, output).toSeq
        val at = output.indexWhere(_.name == "name")
        Seq(Row.fromSeq(delta.catalogTable.fold(detail)(entry =>
          detail.updated(at, entry.qualifiedName))))
    }
}
