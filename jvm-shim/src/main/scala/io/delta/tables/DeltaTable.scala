package io.delta.tables

import java.util.{HashMap => JHashMap, Map => JMap}

import scala.jdk.CollectionConverters._

import dev.ochre.wire.ErrorClass
import dev.ochre.wire.CreateRequest.Mode

import org.apache.spark.sql.{Column, DataFrame, Dataset, Row, SparkSession}
import org.apache.spark.sql.catalyst.expressions.Literal
import org.apache.spark.sql.catalyst.plans.logical.{DeleteFromTable, UpdateTable}
import org.apache.spark.sql.functions.{expr, lit}
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.catalog.TableApi
import org.apache.spark.sql.ochre.commands.{
  AsOf,
  CloneCommand,
  ConvertCommand,
  DescribeDetailCommand,
  DescribeHistoryCommand,
  DropFeatureCommand,
  GenerateCommand,
  RestoreCommand,
  TableRef,
  VacuumCommand
}
import org.apache.spark.sql.types.StructType

/** A Delta table, with delta-spark's methods. Each does what the SQL statement of its name does. */
class DeltaTable private (
    @transient private val target: DataFrame,
    @transient private val table: TableRef)
    extends Serializable {

  /** A closure may take a table along to an executor, where it is of no use. */
  private def frame: DataFrame = Option(target).getOrElse {
    throw Errors.illegalState(
      ErrorClass.DELTA_TABLE_FOUND_IN_EXECUTOR,
      "A DeltaTable cannot be used in a task.")
  }
  private def api = new TableApi(frame.sparkSession)

  def toDF: Dataset[Row] = frame

  def as(alias: String): DeltaTable = new DeltaTable(frame.as(alias), table)
  def alias(alias: String): DeltaTable = as(alias)

  def delete(): Unit = delete(lit(true))
  def delete(condition: String): Unit = delete(expr(condition))
  def delete(condition: Column): Unit =
    api.run(DeleteFromTable(api.plan(frame), api.expression(condition)))

  def update(set: Map[String, Column]): Unit = update(None, set)
  def update(set: JMap[String, Column]): Unit = update(set.asScala.toMap)
  def update(condition: Column, set: Map[String, Column]): Unit = update(Some(condition), set)
  def update(condition: Column, set: JMap[String, Column]): Unit =
    update(condition, set.asScala.toMap)
  def updateExpr(set: Map[String, String]): Unit = update(DeltaTable.parsed(set))
  def updateExpr(set: JMap[String, String]): Unit = updateExpr(set.asScala.toMap)
  def updateExpr(condition: String, set: Map[String, String]): Unit =
    update(expr(condition), DeltaTable.parsed(set))
  def updateExpr(condition: String, set: JMap[String, String]): Unit =
    updateExpr(condition, set.asScala.toMap)

  private def update(condition: Option[Column], set: Map[String, Column]): Unit =
    api.run(UpdateTable(api.plan(frame), api.assignments(set), condition.map(api.expression)))

  def merge(source: DataFrame, condition: String): DeltaMergeBuilder =
    merge(source, expr(condition))
  def merge(source: DataFrame, condition: Column): DeltaMergeBuilder =
    DeltaMergeBuilder(frame, source, condition)

  def history(): DataFrame = api.run(DescribeHistoryCommand(table, None))
  def history(limit: Int): DataFrame = api.run(DescribeHistoryCommand(table, Some(limit)))

  def detail(): DataFrame = api.run(DescribeDetailCommand(table))

  def vacuum(): DataFrame = vacuum(None)
  def vacuum(retentionHours: Double): DataFrame = vacuum(Some(retentionHours))

  private def vacuum(hours: Option[Double]): DataFrame = {
    api.run(VacuumCommand(table, hours, isDryRun = false, isLite = None, inventoryQuery = None))
    frame.sparkSession.emptyDataFrame
  }

  def optimize(): DeltaOptimizeBuilder = new DeltaOptimizeBuilder(api, table)

  def restoreToVersion(version: Long): DataFrame =
    api.run(RestoreCommand(table, AsOf.Version(version)))
  def restoreToTimestamp(timestamp: String): DataFrame =
    api.run(RestoreCommand(table, at(timestamp)))

  private def at(timestamp: String) = AsOf.Time(Literal(timestamp).sql)

  def generate(mode: String): Unit = api.run(GenerateCommand(table, mode))

  def upgradeTableProtocol(readerVersion: Int, writerVersion: Int): Unit =
    api.setProperties(
      table,
      "delta.minReaderVersion" -> s"$readerVersion",
      "delta.minWriterVersion" -> s"$writerVersion")

  def addFeatureSupport(feature: String): Unit =
    api.setProperties(table, s"delta.feature.$feature" -> "supported")

  def dropFeatureSupport(feature: String): Unit =
    dropFeatureSupport(feature, truncateHistory = false)
  def dropFeatureSupport(feature: String, truncateHistory: Boolean): Unit =
    api.run(DropFeatureCommand(table, feature, truncateHistory))

  private type Properties = Map[String, String]
  private type JProperties = JHashMap[String, String]

  def clone(target: String, isShallow: Boolean): DeltaTable =
    clone(target, isShallow, replace = false)
  def clone(target: String, isShallow: Boolean, replace: Boolean): DeltaTable =
    clone(target, isShallow, replace, Map.empty[String, String])
  def clone(
      target: String,
      isShallow: Boolean,
      replace: Boolean,
      properties: JProperties): DeltaTable = clone(target, isShallow, replace, orNone(properties))
  def clone(
      target: String,
      isShallow: Boolean,
      replace: Boolean,
      properties: Properties): DeltaTable = cloneTo(None, target, isShallow, replace, properties)

  def cloneAtVersion(version: Long, target: String, isShallow: Boolean): DeltaTable =
    cloneAtVersion(version, target, isShallow, replace = false)
  def cloneAtVersion(
      version: Long,
      target: String,
      isShallow: Boolean,
      replace: Boolean): DeltaTable =
    cloneAtVersion(version, target, isShallow, replace, Map.empty[String, String])
  def cloneAtVersion(
      version: Long,
      target: String,
      isShallow: Boolean,
      replace: Boolean,
      properties: JProperties): DeltaTable =
    cloneAtVersion(version, target, isShallow, replace, orNone(properties))
  def cloneAtVersion(
      version: Long,
      target: String,
      isShallow: Boolean,
      replace: Boolean,
      properties: Properties): DeltaTable =
    cloneTo(Some(AsOf.Version(version)), target, isShallow, replace, properties)

  def cloneAtTimestamp(timestamp: String, target: String, isShallow: Boolean): DeltaTable =
    cloneAtTimestamp(timestamp, target, isShallow, replace = false)
  def cloneAtTimestamp(
      timestamp: String,
      target: String,
      isShallow: Boolean,
      replace: Boolean): DeltaTable =
    cloneAtTimestamp(timestamp, target, isShallow, replace, Map.empty[String, String])
  def cloneAtTimestamp(
      timestamp: String,
      target: String,
      isShallow: Boolean,
      replace: Boolean,
      properties: JProperties): DeltaTable =
    cloneAtTimestamp(timestamp, target, isShallow, replace, orNone(properties))
  def cloneAtTimestamp(
      timestamp: String,
      target: String,
      isShallow: Boolean,
      replace: Boolean,
      properties: Properties): DeltaTable =
    cloneTo(Some(at(timestamp)), target, isShallow, replace, properties)

  private def orNone(properties: JProperties): Properties =
    Option(properties).fold(Map.empty[String, String])(_.asScala.toMap)

  private def cloneTo(
      asOf: Option[AsOf],
      target: String,
      isShallow: Boolean,
      replace: Boolean,
      properties: Properties): DeltaTable = {
    val isPath = target.contains('/') && !target.contains('`')
    val name = if (isPath) Seq("delta", target) else api.nameParts(target)
    api.run(
      CloneCommand(
        name,
        table,
        asOf,
        isShallow,
        mayCreate = true,
        replace,
        ifNotExists = false,
        properties,
        None))
    if (isPath) DeltaTable.forPath(frame.sparkSession, target)
    else DeltaTable.forName(frame.sparkSession, target)
  }
}

object DeltaTable {
  private def of(found: (DataFrame, TableRef)) = new DeltaTable(found._1, found._2)

  private[tables] def parsed(values: Map[String, String]): Map[String, Column] = values.map {
    case (name, sql) => name -> expr(sql)
  }

  def forPath(path: String): DeltaTable = forPath(SparkSession.active, path)
  def forPath(spark: SparkSession, path: String): DeltaTable =
    forPath(spark, path, Map.empty[String, String])
  def forPath(spark: SparkSession, path: String, hadoopConf: JMap[String, String]): DeltaTable =
    forPath(spark, path, hadoopConf.asScala)
  def forPath(
      spark: SparkSession,
      path: String,
      hadoopConf: scala.collection.Map[String, String]): DeltaTable =
    of(new TableApi(spark).byPath(path, hadoopConf.toMap))

  def forName(name: String): DeltaTable = forName(SparkSession.active, name)
  def forName(spark: SparkSession, name: String): DeltaTable = of(new TableApi(spark).byName(name))

  def isDeltaTable(path: String): Boolean = isDeltaTable(SparkSession.active, path)
  def isDeltaTable(spark: SparkSession, path: String): Boolean =
    new TableApi(spark).isDeltaPath(path)

  def create(): DeltaTableBuilder = create(SparkSession.active)
  def create(spark: SparkSession): DeltaTableBuilder = new DeltaTableBuilder(spark, Mode.Create)

  def createIfNotExists(): DeltaTableBuilder = createIfNotExists(SparkSession.active)
  def createIfNotExists(spark: SparkSession): DeltaTableBuilder =
    new DeltaTableBuilder(spark, Mode.Create, ifNotExists = true)

  def replace(): DeltaTableBuilder = replace(SparkSession.active)
  def replace(spark: SparkSession): DeltaTableBuilder = new DeltaTableBuilder(spark, Mode.Replace)

  def createOrReplace(): DeltaTableBuilder = createOrReplace(SparkSession.active)
  def createOrReplace(spark: SparkSession): DeltaTableBuilder =
    new DeltaTableBuilder(spark, Mode.CreateOrReplace)

  def columnBuilder(name: String): DeltaColumnBuilder = new DeltaColumnBuilder(name)
  def columnBuilder(spark: SparkSession, name: String): DeltaColumnBuilder = columnBuilder(name)

  def convertToDelta(spark: SparkSession, identifier: String): DeltaTable =
    convert(spark, identifier, None)
  def convertToDelta(spark: SparkSession, identifier: String, partitionSchema: String): DeltaTable =
    convertToDelta(spark, identifier, StructType.fromDDL(partitionSchema))
  def convertToDelta(
      spark: SparkSession,
      identifier: String,
      partitionSchema: StructType): DeltaTable =
    convert(spark, identifier, Some(partitionSchema))

  private def convert(spark: SparkSession, identifier: String, partitions: Option[StructType]) = {
    val api = new TableApi(spark)
    val name = api.nameParts(identifier)
    api.run(ConvertCommand(name, partitions, collectsStatistics = true))
    if (name.last.contains('/')) forPath(spark, name.last) else forName(spark, identifier)
  }
}
