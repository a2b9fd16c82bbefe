package org.apache.spark.sql.ochre.catalog

import java.util.{Map => JMap}

import scala.jdk.CollectionConverters._

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.{DataFrame, SaveMode, SQLContext}
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap
import org.apache.spark.sql.connector.catalog.Table
import org.apache.spark.sql.connector.expressions.Transform
import org.apache.spark.sql.execution.datasources.DataSourceUtils
import org.apache.spark.sql.execution.streaming.{Sink, Source}
import org.apache.spark.sql.ochre.bridge.{Errors, NativeLibrary, Settings}
import org.apache.spark.sql.ochre.compat.{AskedForTypes, Clustering, Provider, SparkSession}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.ReadOptions
import org.apache.spark.sql.ochre.write.{ColumnMatching, OchreSink, TableWrite}
import org.apache.spark.sql.sources.{
  BaseRelation,
  CreatableRelationProvider,
  DataSourceRegister,
  StreamSinkProvider,
  StreamSourceProvider
}
import org.apache.spark.sql.streaming.OutputMode
import org.apache.spark.sql.types.{DataType, StructType}
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/** `format("delta")` for tables given by their path. It needs no session setting. */
class OchreProvider
    extends Provider
    with AskedForTypes
    with DataSourceRegister
    with CreatableRelationProvider
    with StreamSinkProvider
    with StreamSourceProvider {

  /** Spark asks this of every provider, so it is the one call that we get beside delta-spark. */
  override def shortName(): String = {
    NativeLibrary.checkClassPath()
    "delta"
  }

  /** The table tells its schema when asked. A write may be about to create it. */
  override def inferSchema(options: CaseInsensitiveStringMap): StructType = new StructType

  override def getTable(
      schema: StructType,
      partitioning: Array[Transform],
      properties: JMap[String, String]): Table = {
    val (spark, options) = (SparkSession.active, properties.asScala.toMap)
    val readOptions = new ReadOptions(options)
    val table = OchreTable.forPath(spark, path(options), options)
    val chosen = readOptions.asOf.fold(table)(table.asOf).forRead(spark, readOptions)
    val hidesVoid =
      Settings.deltaFlag(
        spark.sessionState.conf,
        "createDataFrame.dropNullColumns",
        default = false)
    if (hidesVoid) chosen.withoutVoidColumns else chosen
  }

  /** The core says which types it cannot store, and in which column. */
  override def supportsDataType(dataType: DataType): Boolean = true

  override def createRelation(
      context: SQLContext,
      mode: SaveMode,
      options: Map[String, String],
      data: DataFrame): BaseRelation = {
    val spark = data.sparkSession.asInstanceOf[SparkSession]
    def columns(key: String) =
      options.get(key).toSeq.flatMap(DataSourceUtils.decodePartitioningColumns)
    val clusterBy =
      columns(Clustering.OptionName).map(spark.sessionState.sqlParser.parseMultipartIdentifier)
    TableWrite(
      Store(spark, path(options), asWritten(options)),
      data.queryExecution.analyzed,
      mode,
      asWritten(options),
      ColumnMatching.ByName,
      columns(DataSourceUtils.PARTITIONING_COLUMNS_KEY),
      clusterBy).run(spark)
    new BaseRelation {
      override def sqlContext: SQLContext = context
      override def schema: StructType = data.schema
    }
  }

  override def createSink(
      context: SQLContext,
      options: Map[String, String],
      partitionBy: Seq[String],
      mode: OutputMode): Sink = {
    new OchreSink(
      context.sparkSession.asInstanceOf[SparkSession],
      path(options),
      asWritten(options),
      partitionBy,
      mode)
  }

  /** Spark makes a fallback source for every table read by name, and then streams from the table. */
  override def sourceSchema(
      context: SQLContext,
      schema: Option[StructType],
      provider: String,
      options: Map[String, String]): (String, StructType) = (shortName(), new StructType)

  override def createSource(
      context: SQLContext,
      metadataPath: String,
      schema: Option[StructType],
      provider: String,
      options: Map[String, String]): Source = throw Errors.unsupported(
    ErrorClass.OCHRE_UNSUPPORTED,
    "Ochre's source must not be listed in spark.sql.streaming.disabledV2MicroBatchReaders.")

  private def asWritten(options: Map[String, String]): Map[String, String] = options match {
    case insensitive: CaseInsensitiveMap[String @unchecked] => insensitive.originalMap
    case plain => plain
  }

  private def path(options: Map[String, String]): String =
    CaseInsensitiveMap(options).getOrElse(
      "path", {
        if (CaseInsensitiveMap(options).contains("paths")) {
          throw Errors.illegalArgument(
            ErrorClass.OCHRE_INVALID_PATH,
            "A Delta table is loaded from one path. To read several partitions, filter on them.")
        }
        throw Errors.illegalArgument(ErrorClass.OCHRE_INVALID_PATH, "'path' is not specified.")
      })
}
