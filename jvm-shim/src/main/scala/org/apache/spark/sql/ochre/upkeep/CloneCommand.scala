package org.apache.spark.sql.ochre.upkeep

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.analysis.{ResolvedIdentifier, UnresolvedIdentifier}
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.connector.catalog.V1Table
import org.apache.spark.sql.errors.QueryCompilationErrors
import org.apache.spark.sql.ochre.{Errors, Plans}
import org.apache.spark.sql.ochre.catalog.{Destination, OchreCatalog, OchreTable}
import org.apache.spark.sql.ochre.commands.{IsView, OchreCommand, TableRef}
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.core.Snapshot
import org.apache.spark.sql.ochre.storage.Store

final case class CloneCommand(
    target: Seq[String],
    source: TableRef,
    asOf: Option[AsOf],
    isShallow: Boolean,
    mayCreate: Boolean,
    mayReplace: Boolean,
    ifNotExists: Boolean,
    properties: Map[String, String],
    location: Option[String])
    extends OchreCommand {

  override val output: Seq[Attribute] = OchreCommand.columns(
    """source_table_size long, source_num_of_files long, num_removed_files long,
      |num_copied_files long, removed_files_size long, copied_files_size long""".stripMargin)

  override protected def summary: String = source.toString

  override protected def execute(spark: SparkSession): Seq[Row] = spark.withActive {
    val name = Plans.analyze(spark, UnresolvedIdentifier(target)) match {
      case ResolvedIdentifier(_: OchreCatalog, identifier) => identifier
      case _ => throw Errors.notConfigured
    }
    for (path <- Destination.pathOf(name); other <- location
      if Store(spark, path) != Store(spark, other)) {
      val message =
        s"The clone is named by the path ${Store(spark, path)}, so it can have no other location."
      throw Errors.invalid("DELTA_CLONE_AMBIGUOUS_TARGET", message, other, Destination.quoted(name))
    }
    val destination = Destination(spark, name, location)
    val isPath = Destination.pathOf(name).isDefined
    val hadLog = Snapshot.tryLatest(destination.store).isDefined
    val exists = destination.isRegistered || (isPath && hadLog)
    if (exists && ifNotExists) Nil
    else if (exists && !mayReplace && !isPath)
      throw Errors.invalid(
        "DELTA_TABLE_ALREADY_EXISTS",
        s"Table $name already exists.",
        s"`spark_catalog`.${Destination.quoted(name)}")
    else if (!exists && !mayCreate)
      throw QueryCompilationErrors.cannotReplaceMissingTableError(name)
    else {
      val (store, sourceName, described) = describeSource(spark)
      val request = obj(
        "sourceName" -> sourceName,
        "isDeep" -> !isShallow,
        "mayReplace" -> mayReplace,
        "properties" -> properties)
      val upkeep = new Upkeep(spark, destination.store, Some(store))
      val counts = Errors.naming(Destination.quoted(name))(
        upkeep.run("clone", "source" -> described, "request" -> request))
      destination.register(isNew = !hadLog)
      Counts.rows(counts)
    }
  }

  /** Its place, its name and the core's `Source`. */
  private def describeSource(spark: SparkSession): (Store, String, Any) = {
    def refusal(name: String, format: String) =
      Errors.invalid(
        "DELTA_CLONE_UNSUPPORTED_SOURCE",
        s"Cannot clone $name: only Delta tables, and Parquet tables as they are now.",
        name,
        format)
    def plain(table: ParquetTable) = {
      if (asOf.isDefined) throw refusal(summary, "Parquet")
      val described = table.describe(spark, table.partitionSchema(spark))
      val name = table.entry.fold(s"parquet.`${table.store}`")(_.qualifiedName)
      (table.store, name, obj("parquet" -> obj("store" -> table.store, "table" -> described)))
    }
    source match {
      case TableRef.ByName(ParquetTable.AtPath("parquet", path)) =>
        plain(ParquetTable(Store(spark, path), None))
      case TableRef.ByName(ParquetTable.AtPath(format, _)) if format != "delta" =>
        throw refusal(summary, format)
      case _ =>
        val found =
          try source.lookUp(spark)
          catch {
            case IsView(name) => throw refusal(name, "View")
          }
        found match {
          case delta: OchreTable =>
            val table = asOf.fold(delta)(point => delta.asOf(point.evaluate(spark)._1))
            (table.store, table.name, obj("delta" -> table.planned))
          case V1Table(entry) =>
            plain(
              ParquetTable
                .of(spark, entry)
                .getOrElse(throw refusal(entry.qualifiedName, "Unknown")))
          case other => throw refusal(other.name, "Unknown")
        }
    }
  }
}
