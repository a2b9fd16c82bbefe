package org.apache.spark.sql.ochre.commands

import java.util.{Locale, Set => JSet}

import dev.ochre.wire
import dev.ochre.wire.Lender

import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.write.{LogicalWriteInfo, WriteBuilder}
import org.apache.spark.sql.execution.datasources.PartitioningUtils
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Wire}
import org.apache.spark.sql.ochre.compat.{
  Provider,
  SparkSession,
  StatedConstraint,
  TableDescription
}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.Snapshot
import org.apache.spark.sql.ochre.write.{ColumnMatching, SparkEngine, TableWrite}
import org.apache.spark.sql.types.StructType

/** A CREATE or REPLACE that has not happened yet. With the rows of its query it is one commit. */
final class StagedOchreTable(
    spark: SparkSession,
    registry: Registry,
    identifier: Identifier,
    info: TableDescription,
    mode: wire.CreateRequest.Mode,
    model: Option[Snapshot] = None)
    extends StagedTable
    with SupportsWrite {

  private val stated = info.properties
  private val (partitionBy, clusterBy) =
    TableSpecs.layout(Destination.quoted(identifier), info.partitions)
  val destination: Destination = Destination(spark, registry, identifier, stated)
  private var isCommitted = false

  def store: Store = destination.store

  def replaces: Boolean = !mode.isCreate

  def table: OchreTable = destination.table

  /** With the definition of another table. */
  def like(source: Snapshot): StagedOchreTable =
    new StagedOchreTable(spark, registry, identifier, info, mode, Some(source))

  override def name: String = identifier.toString

  override lazy val schema: StructType = TableSpecs.schema(info.columns.map(TableSpecs.field))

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
    val properties =
      options.filter(_._1.toLowerCase(Locale.ROOT).startsWith("delta.")) ++ tableProperties
    val engine = new SparkEngine(spark, store, options)
    def create(write: Option[Lender => wire.Write]): Unit = Core.operations.create {
      implicit lender =>
        wire.CreateRequest(
          client = engine.client,
          mode = mode,
          schema = TableWrite.schemaJson(schema),
          partitionBy = partitionBy,
          clusterBy = Wire.paths(clusterBy),
          properties = Wire.entries(properties),
          description = stated.get(TableCatalog.PROP_COMMENT),
          isManaged = destination.isManaged,
          keepsExisting = replaces && Provider.isSaveAsTable(options),
          like = model.map(_.encoded),
          rows = write.map(_(lender)))
    }
    destination.registering(engine)(Errors.naming(Destination.quoted(identifier)) {
      rows.fold(spark.withActive(create(None)))(
        _.copy(matching = ColumnMatching.ByName).withQueries(spark)(write => create(Some(write))))
    })
    isCommitted = true
  }

  /** Without Spark's own entries, and without Hadoop's settings, which may be credentials. */
  private def tableProperties: Map[String, String] = {
    val own = (stated -- CatalogV2Util.TABLE_RESERVED_PROPERTIES).filterNot { case (key, _) =>
      val plain = key.stripPrefix(TableCatalog.OPTION_PREFIX).toLowerCase(Locale.ROOT)
      plain == "path" || Seq("fs.", "dfs.").exists(plain.startsWith)
    }
    val constraints = info.constraints.filter(_ => model.isEmpty).map {
      case StatedConstraint(name, Some(condition), _) =>
        s"delta.constraints.${name.toLowerCase(Locale.ROOT)}" -> Constraints
          .stored(spark, condition, schema)
      case other => throw Errors.notAllowed(other.ddl)
    }
    val all = own ++ constraints
    all.foreach { case (key, sql) =>
      if (key.toLowerCase(Locale.ROOT).startsWith("delta.constraints."))
        Constraints.check(spark, key, sql, schema)
    }
    all
  }
}
