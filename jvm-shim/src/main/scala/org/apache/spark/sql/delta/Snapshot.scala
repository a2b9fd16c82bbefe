package org.apache.spark.sql.delta

import scala.collection.mutable

import org.apache.spark.sql.{Dataset, Encoders}
import org.apache.spark.sql.delta.actions.{AddFile, Metadata}
import org.apache.spark.sql.functions.{col, from_json}
import org.apache.spark.sql.ochre.bridge.{Core, Wire}
import org.apache.spark.sql.ochre.commands.LogRows
import org.apache.spark.sql.ochre.compat.{Catalyst, SparkSession}
import org.apache.spark.sql.ochre.table.{Snapshot => Version}
import org.apache.spark.sql.types.StructType

/** A table at one version. Where there is no table, it is empty and its version is -1. */
final class Snapshot private[delta] (spark: SparkSession, private[delta] val own: Option[Version]) {
  private lazy val detail =
    own.map(it => spark.withActive(Core.reads.describeDetail(it.encoded(_))))

  def version: Long = own.fold(-1L)(_.version)

  /** In milliseconds since 1970. */
  def timestamp: Long = detail.fold(-1L)(_.lastModified)

  def schema: StructType = own.fold(new StructType)(_.definition.storedSchema)

  def metadata: Metadata = Metadata(
    own.map(_.definition.told.id).orNull,
    own.flatMap(_.definition.told.description).orNull,
    schema,
    own.toList.flatMap(_.definition.partitionColumns),
    detail.fold(Map.empty[String, String])(it => Wire.map(it.properties)))

  /** Also those that stand for the protocol. */
  def getProperties: mutable.Map[String, String] = mutable.Map(own.toSeq.flatMap(_.properties): _*)

  def numOfFiles: Long = detail.fold(0L)(_.files)

  def sizeInBytes: Long = detail.fold(0L)(_.bytes)

  def allFiles: Dataset[AddFile] = {
    val encoder = Encoders.product[AddFile]
    own.fold[Dataset[AddFile]](spark.emptyDataset(encoder)) { version =>
      val actions = Catalyst.frame(spark, LogRows.actions(version))
      actions.select(from_json(col("add"), encoder.schema).as("add")).select("add.*").as(encoder)
    }
  }
}
