package io.delta.tables

import scala.annotation.varargs

import dev.ochre.wire.ErrorClass
import dev.ochre.wire.CreateRequest.Mode

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.catalog.TableApi
import org.apache.spark.sql.ochre.commands.TableSpecs
import org.apache.spark.sql.types.{DataType, MetadataBuilder, StructField, StructType}

/** Builds a CREATE TABLE or REPLACE TABLE. */
class DeltaTableBuilder private[tables] (
    spark: SparkSession,
    mode: Mode,
    ifNotExists: Boolean = false) {
  private var name = Option.empty[String]
  private var columns = Seq.empty[StructField]
  private var partitionBy = Seq.empty[String]
  private var clusterColumns = Seq.empty[String]
  private var properties = Map.empty[String, String]

  private def set(change: => Unit): DeltaTableBuilder = {
    change
    this
  }

  def tableName(identifier: String): DeltaTableBuilder = set { name = Some(identifier) }
  def location(location: String): DeltaTableBuilder = property("location", location)
  def comment(comment: String): DeltaTableBuilder = property("comment", comment)
  def property(key: String, value: String): DeltaTableBuilder = set(properties += key -> value)

  def addColumn(column: StructField): DeltaTableBuilder = set(columns :+= column)
  def addColumns(schema: StructType): DeltaTableBuilder = set(columns ++= schema)
  def addColumn(name: String, dataType: String): DeltaTableBuilder =
    addColumn(name, dataType, nullable = true)
  def addColumn(name: String, dataType: DataType): DeltaTableBuilder =
    addColumn(name, dataType, nullable = true)
  def addColumn(name: String, dataType: String, nullable: Boolean): DeltaTableBuilder =
    addColumn(name, DataType.fromDDL(dataType), nullable)
  def addColumn(name: String, dataType: DataType, nullable: Boolean): DeltaTableBuilder = addColumn(
    StructField(name, dataType, nullable))

  @varargs
  def partitionedBy(columns: String*): DeltaTableBuilder = set { partitionBy = columns }

  @varargs
  def clusterBy(columns: String*): DeltaTableBuilder = set { clusterColumns = columns }

  def execute(): DeltaTable = {
    val api = new TableApi(spark)
    def path = properties.getOrElse(
      "location", {
        throw Errors.invalid(
          ErrorClass.DELTA_CREATE_TABLE_MISSING_TABLE_NAME_OR_LOCATION,
          "Table name or location has to be specified.")
      })
    val parts = name.fold(Seq("delta", api.absolute(path)))(api.nameParts)
    api.create(
      parts,
      mode,
      ifNotExists,
      StructType(columns),
      partitionBy,
      clusterColumns,
      properties)
    name.fold(DeltaTable.forPath(spark, path))(DeltaTable.forName(spark, _))
  }
}

/** Builds a column for `DeltaTableBuilder`. */
class DeltaColumnBuilder private[tables] (name: String) {
  private var columnType = Option.empty[DataType]
  private var isNullable = true
  private val metadata = new MetadataBuilder

  private def set(change: => Unit): DeltaColumnBuilder = {
    change
    this
  }

  def dataType(dataType: String): DeltaColumnBuilder = this.dataType(DataType.fromDDL(dataType))
  def dataType(dataType: DataType): DeltaColumnBuilder = set { columnType = Some(dataType) }
  def nullable(nullable: Boolean): DeltaColumnBuilder = set { isNullable = nullable }
  def comment(comment: String): DeltaColumnBuilder = set(metadata.putString("comment", comment))

  def generatedAlwaysAs(sql: String): DeltaColumnBuilder = set(
    metadata.putString(TableSpecs.GenerationKey, sql))

  def generatedAlwaysAsIdentity(): DeltaColumnBuilder = generatedAlwaysAsIdentity(1, 1)
  def generatedAlwaysAsIdentity(start: Long, step: Long): DeltaColumnBuilder =
    set(TableSpecs.withIdentity(metadata, start, step, allowsExplicit = false))

  def generatedByDefaultAsIdentity(): DeltaColumnBuilder = generatedByDefaultAsIdentity(1, 1)
  def generatedByDefaultAsIdentity(start: Long, step: Long): DeltaColumnBuilder =
    set(TableSpecs.withIdentity(metadata, start, step, allowsExplicit = true))

  def build(): StructField = {
    val dataType = columnType.getOrElse {
      throw Errors.invalid(
        ErrorClass.DELTA_COLUMN_MISSING_DATA_TYPE,
        s"The data type of the column $name was not provided.",
        s"`$name`")
    }
    StructField(name, dataType, isNullable, metadata.build())
  }
}
