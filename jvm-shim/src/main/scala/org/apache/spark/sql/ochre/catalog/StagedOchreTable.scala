package org.apache.spark.sql.ochre.catalog

import java.util.{Locale, Set => JSet}

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.SaveMode
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.catalog.constraints.Check
import org.apache.spark.sql.connector.write.{LogicalWriteInfo, WriteBuilder}
import org.apache.spark.sql.execution.datasources.PartitioningUtils
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.commands.Constraints
import org.apache.spark.sql.ochre.core.{Snapshot, Transaction}
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.write.{ColumnMatching, TableWrite}
import org.apache.spark.sql.types.StructType

/**
 * A CREATE or REPLACE that has not happened yet. With the rows of its query it is one commit.
 *
 * @param mode
 *   the core's `CreateMode`
 */
final class StagedOchreTable(
    spark: SparkSession,
    identifier: Identifier,
    info: TableInfo,
    mode: String,
    like: Option[Snapshot] = None)
    extends StagedTable
    with SupportsWrite {

  private val stated = info.properties.asScala.toMap
  private val (partitionBy, clusterBy) =
    TableSpecs.layout(Destination.quoted(identifier), info.partitions.toSeq)
  private val destination = Destination(spark, identifier, stated.get(TableCatalog.PROP_LOCATION))
  private var isCommitted = false

  def store: Store = destination.store

  def table: OchreTable = destination.table

  override def name: String = identifier.toString

  override lazy val schema: StructType = TableSpecs.schema(info.columns.toSeq.map(TableSpecs.field))

  override def capabilities: JSet[TableCapability] = OchreTable.Capabilities

  override def newWriteBuilder(info: LogicalWriteInfo): WriteBuilder = throw Errors.notConfigured

  override def commitStagedChanges(): Unit = if (!isCommitted) commit(None)

  override def abortStagedChanges(): Unit = ()

  def commit(rows: Option[TableWrite]): Unit = {
    val options = rows.fold(Map.empty[String, String])(_.options.filter(_._2 != null))
    TableSpecs.checkGeneratedColumns(spark, schema)
    // Spark's own errors come first, as they do for any table in its catalog.
    if (partitionBy.nonEmpty && partitionBy.forall(schema.fieldNames.contains)) {
      PartitioningUtils.validatePartitionColumn(schema, partitionBy, caseSensitive = false)
    }
    val request = obj(
      "mode" -> mode,
      "schema" -> TableWrite.schemaJson(schema),
      "partitionBy" -> partitionBy,
      "clusterBy" -> clusterBy,
      "properties" -> (options.filter(
        _._1.toLowerCase(Locale.ROOT).startsWith("delta.")) ++ tableProperties),
      "description" -> stated.get(TableCatalog.PROP_COMMENT),
      "isManaged" -> destination.isManaged,
      "asSelect" -> rows.isDefined,
      "options" -> options,
      "keepsExisting" -> options.contains(StagedOchreTable.FromSaveAsTable))
    val isNew = Transaction.run(spark, store, options) { transaction =>
      val isStaged =
        Errors
          .naming(Destination.quoted(identifier))(
            transaction.stage("create", "request" -> request, "like" -> like))
          .tree
          .asBoolean() &&
          rows.forall { write =>
            val mode = if (transaction.base.isEmpty) SaveMode.Append else write.mode
            write
              .copy(mode = mode, matching = ColumnMatching.ByName, partitionBy = partitionBy)
              .stage(transaction)
          }
      if (isStaged) transaction.commit(evenIfEmpty = true)
      transaction.base.isEmpty
    }
    destination.register(isNew)
    isCommitted = true
    rows.foreach(_.finish(spark))
  }

  /** Without Spark's own entries, and without Hadoop's settings, which may be credentials. */
  private def tableProperties: Map[String, String] = {
    val own = (stated -- CatalogV2Util.TABLE_RESERVED_PROPERTIES).filterNot { case (key, _) =>
      val plain = key.stripPrefix(TableCatalog.OPTION_PREFIX).toLowerCase(Locale.ROOT)
      plain == "path" || Seq("fs.", "dfs.").exists(plain.startsWith)
    }
    val constraints = info.constraints.toSeq.filter(_ => like.isEmpty).map {
      case check: Check =>
        s"delta.constraints.${check.name.toLowerCase(Locale.ROOT)}" -> Constraints
          .stored(spark, check.predicateSql, schema)
      case other => throw Errors.notAllowed(other.toDDL)
    }
    (own ++ constraints).tapEach { case (key, sql) =>
      if (key.toLowerCase(Locale.ROOT).startsWith("delta.constraints."))
        Constraints.check(spark, key, sql, schema)
    }
  }
}

object StagedOchreTable {

  /** The option by which Spark tells an overwriting `saveAsTable` from a true REPLACE. */
  val FromSaveAsTable: String = SupportsV1OverwriteWithSaveAsTable.OPTION_NAME
}
