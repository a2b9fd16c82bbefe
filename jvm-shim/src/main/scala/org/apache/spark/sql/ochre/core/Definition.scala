package org.apache.spark.sql.ochre.core

import java.nio.charset.StandardCharsets.UTF_8

import scala.jdk.CollectionConverters._

import com.google.common.cache.CacheBuilder

import org.apache.spark.sql.types._

/** What the core tells of a table's columns. */
final case class Definition(
    id: String,
    schemaJson: String,
    physicalSchemaJson: String,
    mapsById: Boolean,
    partitionColumns: Seq[String],
    /** Generated and identity columns. */
    computedColumns: Seq[String],
    /** Those that older files hold, wholly or in part, in a narrower type. */
    widenedColumns: Seq[String],
    description: Option[String],
    mayHaveDeletionVectors: Boolean,
    /** Where rows are tracked, the stored columns of their ids and commit versions. */
    rowTrackingColumns: Seq[String],
    hasChangeFeed: Boolean,
    packed: String) {

  /** With all of the log's field metadata. */
  def storedSchema: StructType = Definition.parse(schemaJson)

  /** As users see it. */
  lazy val schema: StructType = Definition.withoutMetadata(storedSchema, _.startsWith("delta."))

  /** The shape of `schema`, under the names that files use. */
  def physicalSchema: StructType = Definition.parse(physicalSchemaJson)

  lazy val partitionSchema: StructType = StructType(partitionColumns.map(schema(_)))
}

object Definition {

  /** Each statement is told the same schema again, and wide ones are slow to parse. */
  private val parsed = CacheBuilder.newBuilder().maximumSize(64).build[String, StructType]()

  def parse(json: String): StructType = Option(parsed.getIfPresent(json)).getOrElse {
    val schema = DataType.fromJson(json).asInstanceOf[StructType]
    parsed.put(json, schema)
    schema
  }

  /** Removes field metadata at any depth. */
  def withoutMetadata(schema: StructType, isRemoved: String => Boolean): StructType = {
    def inside(dataType: DataType): DataType = dataType match {
      case struct: StructType => withoutMetadata(struct, isRemoved)
      case array: ArrayType => array.copy(elementType = inside(array.elementType))
      case map: MapType =>
        MapType(inside(map.keyType), inside(map.valueType), map.valueContainsNull)
      case other => other
    }
    StructType(schema.map { field =>
      val keys =
        if (field.metadata.isEmpty) Nil
        else Json.tree(field.metadata.json.getBytes(UTF_8)).fieldNames.asScala.toSeq
      val kept = new MetadataBuilder().withMetadata(field.metadata)
      keys.filter(isRemoved).foreach(kept.remove)
      field.copy(dataType = inside(field.dataType), metadata = kept.build())
    })
  }
}
