package org.apache.spark.sql.ochre.catalog

import scala.collection.compat._

import dev.ochre.wire.ErrorClass
import dev.ochre.wire.CreateRequest.Mode

import org.apache.spark.sql.{Column, DataFrame, Row}
import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions.{AttributeReference, Expression}
import org.apache.spark.sql.catalyst.plans.logical.{Assignment, LogicalPlan, MergeIntoTable}
import org.apache.spark.sql.connector.catalog.{CatalogV2Util, TableChange}
import org.apache.spark.sql.connector.expressions.{FieldReference, IdentityTransform, Transform}
import org.apache.spark.sql.errors.QueryCompilationErrors
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.commands.{Alterations, Destination, EvolvingMerge, TableRef}
import org.apache.spark.sql.ochre.compat.{
  Catalyst,
  Classified,
  Clustering,
  SparkSession,
  TableDescription
}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.syntax.Rules
import org.apache.spark.sql.ochre.table.Snapshot
import org.apache.spark.sql.types.StructType

/** What `io.delta.tables` needs of Spark's internals, which only code in Spark's package can reach. */
final class TableApi(session: org.apache.spark.sql.SparkSession) {
  private val spark = session.asInstanceOf[SparkSession]

  def nameParts(name: String): Seq[String] =
    spark.sessionState.sqlParser.parseMultipartIdentifier(name)

  def absolute(path: String): String = Store(spark, path).location

  def isDeltaPath(path: String): Boolean = spark.withActive {
    val store = Store(spark, path)
    Snapshot
      .tryLatest(store)
      .isDefined || OchreTable.forPath(spark, path, Map.empty).partitionOfPath.nonEmpty
  }

  def byPath(path: String, options: Map[String, String]): (DataFrame, TableRef) = spark.withActive {
    options.keys.find(key => !key.startsWith("fs.") && !key.startsWith("dfs.")).foreach { key =>
      throw Errors.invalid(
        ErrorClass.DELTA_TABLE_FOR_PATH_UNSUPPORTED_HADOOP_CONF,
        s"$key is no Hadoop file system setting (fs.* or dfs.*).",
        "[fs.,dfs.]",
        key)
    }
    val table = TableRef.Known(OchreTable(Store(spark, path, options))).resolve(spark)
    (run(DataSourceV2Relation.create(table, None, None)), TableRef.Known(table))
  }

  def byName(name: String): (DataFrame, TableRef) = spark.withActive {
    val table =
      try TableRef.ByName(nameParts(name)).resolve(spark)
      catch {
        case Classified(errorClass)
            if Seq("TABLE_OR_VIEW_NOT_FOUND", Classified.ViewForTable).exists(
              errorClass.startsWith) =>
          throw Errors.notADeltaTable(name)
      }
    (spark.table(name), TableRef.Known(table))
  }

  /** Runs a command, or makes a frame of a query. */
  def run(plan: LogicalPlan): DataFrame = Catalyst.frame(spark, prepared(plan))

  def prepared(plan: LogicalPlan): LogicalPlan = spark.withActive(Rules.beforeAnalysis(plan))

  def plan(frame: org.apache.spark.sql.Dataset[Row]): LogicalPlan = frame.queryExecution.analyzed

  /**
   * A source that was made from the target's DataFrame shares its attributes, and Spark would take each
   * for the target's. By name, such a column is found on its own side or is ambiguous.
   */
  def merge(statement: MergeIntoTable, evolves: Boolean): LogicalPlan = {
    val shared = statement.targetTable.outputSet.intersect(statement.sourceTable.outputSet)
    val merge = statement.transformExpressions {
      case column: AttributeReference if shared.contains(column) =>
        UnresolvedAttribute(column.qualifier.takeRight(1) :+ column.name)
    }
    if (evolves) EvolvingMerge(merge) else merge
  }

  def expression(column: Column): Expression =
    spark.withActive(Catalyst.expression(column))

  def assignments(values: Map[String, Column]): Seq[Assignment] = values.toSeq.map {
    case (name, value) =>
      Assignment(UnresolvedAttribute.quotedString(name), expression(value))
  }

  def setProperties(table: TableRef, properties: (String, String)*): Unit = spark.withActive {
    new Alterations(spark, table.resolve(spark)).run(properties.map { case (key, value) =>
      TableChange.setProperty(key, value)
    })
  }

  def create(
      name: Seq[String],
      mode: Mode,
      ifNotExists: Boolean,
      schema: StructType,
      partitionBy: Seq[String],
      clusterBy: Seq[String],
      properties: Map[String, String]): Unit = spark.withActive {
    val (catalog, identifier) = Destination.resolve(spark, name)
    val layout: Seq[Transform] =
      partitionBy.map(column => IdentityTransform(FieldReference(Seq(column)))) ++
        Option.when(clusterBy.nonEmpty)(Clustering(clusterBy.map(nameParts)))
    val table =
      TableDescription(CatalogV2Util.structTypeToV2Columns(schema).toSeq, layout, properties)
    val exists = catalog.tableExists(identifier)
    if (exists && mode.isCreate) {
      if (!ifNotExists) throw QueryCompilationErrors.tableAlreadyExistsError(identifier)
    } else {
      catalog match {
        case own: OchreCatalog =>
          own
            .stage(identifier, table.copy(properties = properties + ("provider" -> "delta")), mode)
            .commitStagedChanges()
        case _ =>
          Destination
            .staged(catalog, identifier, table, replaces = exists || mode.isReplace)
            .commitStagedChanges()
      }
    }
  }
}
