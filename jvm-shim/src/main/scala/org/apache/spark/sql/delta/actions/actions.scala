package org.apache.spark.sql.delta.actions

import org.apache.spark.sql.types.StructType

/** A table's definition. */
final case class Metadata(
    id: String,
    description: String,
    schema: StructType,
    partitionColumns: Seq[String],
    configuration: Map[String, String])

/** A live data file, as the log has it. */
final case class AddFile(
    path: String,
    partitionValues: Map[String, String],
    size: Long,
    modificationTime: Long,
    dataChange: Boolean,
    stats: String,
    tags: Map[String, String],
    deletionVector: DeletionVectorDescriptor,
    baseRowId: Option[Long],
    defaultRowCommitVersion: Option[Long],
    clusteringProvider: Option[String])

final case class DeletionVectorDescriptor(
    storageType: String,
    pathOrInlineDv: String,
    offset: Option[Int],
    sizeInBytes: Int,
    cardinality: Long)
