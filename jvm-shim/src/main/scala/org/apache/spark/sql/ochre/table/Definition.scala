package org.apache.spark.sql.ochre.table

import scala.jdk.CollectionConverters._

import com.fasterxml.jackson.databind.ObjectMapper
import com.google.common.cache.CacheBuilder
import dev.ochre.wire

import org.apache.spark.sql.ochre.compat.Catalyst
import org.apache.spark.sql.types._

/** What the core tells of a table's columns. The schema has what each field of `told` means. */
final case class Definition(told: wire.Definition) {
  def partitionColumns: Seq[String] = told.partitionColumns

  /** With all of the log's field metadata. */
  def storedSchema: StructType = Definition.parse(told.schema)

  /** As users see it. */
  lazy val schema: StructType = Definition.withoutMetadata(
    storedSchema,
    key => key.startsWith("delta.") || key.startsWith("ochre."))

  /** The shape of `schema`, under the names that files use. */
  def physicalSchema: StructType = Definition.parse(told.physicalSchema)

  lazy val partitionSchema: StructType = StructType(partitionColumns.map(schema(_)))
}

object Definition {

  /** Each statement is told the same schema again, and wide ones are slow to parse. */
  private val parsed = CacheBuilder.newBuilder().maximumSize(64).build[String, StructType]()

  private val mapper = new ObjectMapper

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
        if (Catalyst.isEmpty(field.metadata)) Nil
        else mapper.readTree(field.metadata.json).fieldNames.asScala.toSeq
      val kept = new MetadataBuilder().withMetadata(field.metadata)
      keys.filter(isRemoved).foreach(kept.remove)
      field.copy(dataType = inside(field.dataType), metadata = kept.build())
    })
  }
}
