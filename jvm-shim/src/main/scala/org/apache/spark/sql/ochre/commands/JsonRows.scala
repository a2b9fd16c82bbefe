package org.apache.spark.sql.ochre.commands

import scala.jdk.CollectionConverters._

import com.fasterxml.jackson.databind.JsonNode

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.types._

/** Reads a reply of the core as a row, field by name. */
object JsonRows {
  def row(json: JsonNode, columns: Seq[Attribute]): Row =
    value(json, DataTypeUtils.fromAttributes(columns)).asInstanceOf[Row]

  private def value(json: JsonNode, dataType: DataType): Any = dataType match {
    case _ if json == null || json.isNull => null
    case struct: StructType =>
      Row.fromSeq(struct.map(field => value(json.get(field.name), field.dataType)))
    case ArrayType(element, _) => json.asScala.toSeq.map(value(_, element))
    case MapType(_, element, _) =>
      json.properties.asScala.map(entry => entry.getKey -> value(entry.getValue, element)).toMap
    case TimestampType => java.time.Instant.ofEpochMilli(json.asLong())
    case LongType => json.asLong()
    case IntegerType => json.asInt()
    case DoubleType => json.asDouble()
    case BooleanType => json.asBoolean()
    case _ => json.asText()
  }
}
