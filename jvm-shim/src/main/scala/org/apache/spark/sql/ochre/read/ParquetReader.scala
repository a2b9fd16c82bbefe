package org.apache.spark.sql.ochre.read

import org.apache.spark.TaskContext
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.datasources.PartitionedFile
import org.apache.spark.sql.internal.SQLConf

/** Spark's reader of one schema. A columnar one yields batches in place of rows. */
private final class ParquetReader(
    open: PartitionedFile => Iterator[InternalRow],
    val width: Int,
    val isColumnar: Boolean,
    matchesById: Boolean)
    extends Serializable {

  def read(split: PartitionedFile): Iterator[InternalRow] = {
    // The row-based reader asks the session's settings, which a task has as its properties.
    if (matchesById) {
      TaskContext
        .get()
        .getLocalProperties
        .setProperty(SQLConf.PARQUET_FIELD_ID_READ_ENABLED.key, "true")
    }
    open(split)
  }
}
