package org.apache.spark.sql.ochre.compat

import org.apache.spark.sql.execution.datasources.FilePartition
import org.apache.spark.sql.execution.datasources.v2.FileDataSourceV2

/** What Spark's own file sources do. */
object FileScans {

  /** The error with which a query fails on a file. */
  def failure(encodedPath: String, cause: Throwable): Throwable =
    FileDataSourceV2.attachFilePath(encodedPath, cause)

  def splitBytes(spark: SparkSession, totalBytes: Long): Long =
    FilePartition.maxSplitBytes(spark, totalBytes)
}
