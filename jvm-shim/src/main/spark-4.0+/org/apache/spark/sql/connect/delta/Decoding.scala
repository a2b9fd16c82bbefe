package org.apache.spark.sql.connect.delta

import com.google.protobuf.ByteString
import dev.ochre.connect.{DeltaTable, Envelope}
import dev.ochre.wire.ErrorClass

import org.apache.spark.connect.proto
import org.apache.spark.sql.catalyst.parser.CatalystSqlParser
import org.apache.spark.sql.connect.common.DataTypeProtoConverter
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.types.DataType

/** What both plugins need of a client's messages. */
private object Decoding {

  /** None if it is for another plugin. */
  def contentOf(packed: Array[Byte], kind: String): Option[Array[Byte]] =
    Some(Envelope.parseFrom(packed))
      .filter(_.typeUrl.endsWith(s"/delta.connect.$kind"))
      .map(_.value.toByteArray)

  def table[T](named: Option[DeltaTable])(
      byPath: (String, Map[String, String]) => T,
      byName: String => T): T =
    named
      .flatMap(it =>
        it.path.map(at => byPath(at.path, at.hadoopConf)).orElse(it.tableOrViewName.map(byName)))
      .getOrElse(throw unknown("way to name a table"))

  def dataType(encoded: ByteString): DataType = {
    val stated = proto.DataType.parseFrom(encoded.toByteArray)
    if (stated.hasUnparsed) CatalystSqlParser.parseDataType(stated.getUnparsed.getDataTypeString)
    else DataTypeProtoConverter.toCatalystType(stated)
  }

  def unknown(what: String): Throwable = Errors.unsupported(
    ErrorClass.OCHRE_UNSUPPORTED,
    s"The client has sent a $what that Ochre does not know. Use the client of delta-spark 4.4.")
}
