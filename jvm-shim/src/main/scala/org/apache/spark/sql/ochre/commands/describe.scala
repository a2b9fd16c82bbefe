package org.apache.spark.sql.ochre.commands

import java.time.Instant

import dev.ochre.wire
import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.connector.catalog.V1Table
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Wire}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.table.Snapshot
import org.apache.spark.sql.types.StructType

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
    val history = Core.reads.describeHistory { implicit lender =>
      wire.DescribeHistoryRequest(snapshot = snapshot.encoded, limit = limit.map(_.max(0)))
    }
    history.entries.map { entry =>
      ResultRow(
        entry.version,
        Instant.ofEpochMilli(entry.timestamp),
        entry.userId,
        entry.userName,
        entry.operation,
        entry.operationParameters.map(asMap),
        entry.job.map(asStruct("job")),
        entry.notebook.map(asStruct("notebook")),
        entry.clusterId,
        entry.readVersion,
        entry.isolationLevel,
        entry.isBlindAppend,
        entry.operationMetrics.map(asMap),
        entry.userMetadata,
        entry.engineInfo)
    }
  }

  private def asMap(values: wire.FreeForm): Map[String, String] =
    values.fields.map(field => field.name -> field.value.orNull).toMap

  private def asStruct(column: String)(values: wire.FreeForm): Row =
    Row.fromSeq(
      schema(column).dataType
        .asInstanceOf[StructType]
        .map(field => asMap(values).getOrElse(field.name, null)))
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
        Seq(
          ResultRow(
            entry.provider,
            None,
            entry.qualifiedName,
            entry.comment,
            entry.storage.locationUri.map(_.toString),
            Instant.ofEpochMilli(entry.createTime),
            None,
            entry.partitionColumnNames,
            None,
            None,
            None,
            entry.properties,
            None,
            None,
            None))
      case found =>
        Some(found)
          .collect { case delta: OchreTable => delta.store }
          .filterNot(store => store.path.getFileSystem(store.hadoopConf(spark)).exists(store.path))
          .foreach { store =>
            throw Errors.invalid(ErrorClass.DELTA_FILE_NOT_FOUND, s"$store does not exist.", table)
          }
        val delta = table.resolve(spark)
        val detail = Core.reads.describeDetail(delta.planned.encoded(_))
        Seq(
          ResultRow(
            "delta",
            detail.id,
            delta.catalogTable.map(_.qualifiedName).orElse(detail.name),
            detail.description,
            detail.location,
            detail.createdAt.map(Instant.ofEpochMilli),
            Instant.ofEpochMilli(detail.lastModified),
            detail.partitionColumns,
            detail.clusteringColumns,
            detail.files,
            detail.bytes,
            Wire.map(detail.properties),
            detail.minReaderVersion,
            detail.minWriterVersion,
            detail.features))
    }
}
