package org.apache.spark.sql.ochre.write

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.{DataFrame, SaveMode}
import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.delta.sources.DeltaSink
import org.apache.spark.sql.execution.LogicalRDD
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.QueryScope
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.Entries
import org.apache.spark.sql.streaming.OutputMode

/** Commits each batch once: the core skips one whose number the table already has. */
final class OchreSink(
    session: SparkSession,
    path: String,
    options: Map[String, String],
    partitionBy: Seq[String],
    outputMode: OutputMode,
    entry: Option[CatalogTable] = None)
    extends DeltaSink {

  /** Not before it is known whether a catalog has credentials for it. */
  private lazy val store =
    entry.fold(Store(session, path, options))(Entries.storeOf(session, _, options))

  def into(table: CatalogTable): OchreSink =
    new OchreSink(session, path, options, partitionBy, outputMode, Some(table))

  /** Fails now if the store cannot be used, and not in the first batch. */
  def opened: OchreSink = {
    store
    this
  }

  private val mode = outputMode match {
    case append if append == OutputMode.Append => SaveMode.Append
    case complete if complete == OutputMode.Complete => SaveMode.Overwrite
    case other =>
      val message = s"Data source delta does not support the output mode $other."
      throw Errors.invalid(
        ErrorClass.DELTA_UNSUPPORTED_OUTPUT_MODE,
        message,
        "org.apache.spark.sql.delta.sources.DeltaDataSource",
        other)
  }

  override def addBatch(batchId: Long, data: DataFrame): Unit = {
    val spark = data.sparkSession.asInstanceOf[SparkSession]
    val queryId = spark.sparkContext.getLocalProperty("sql.streaming.queryId")
    // The batch was planned with its state and offsets, so its rows are taken as they come.
    val rows = LogicalRDD(data.queryExecution.analyzed.output, data.queryExecution.toRdd)(spark)
    val hasRead = QueryScope.versionRead(data.queryExecution, store)
    TableWrite(store, rows, mode, options, ColumnMatching.ByNameWithCasts, partitionBy)
      .copy(batch = Some(queryId -> batchId), hasRead = hasRead)
      .run(spark)
  }

  override def toString: String = s"DeltaSink[$store]"
}
