package org.apache.spark.sql.ochre.commands

import dev.ochre.wire
import dev.ochre.wire.{ErrorClass, Lender}

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.connector.catalog.{TableCatalog, V1Table}
import org.apache.spark.sql.errors.QueryCompilationErrors
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Wire}
import org.apache.spark.sql.ochre.compat.{SparkSession, TableDescription}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.Snapshot
import org.apache.spark.sql.ochre.write.SparkEngine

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

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val (catalog, name) = Destination.resolve(spark, target)
    for (path <- Destination.pathOf(name); other <- location
      if Store(spark, path) != Store(spark, other)) {
      val message =
        s"The clone is named by the path ${Store(spark, path)}, so it can have no other location."
      throw Errors.invalid(
        ErrorClass.DELTA_CLONE_AMBIGUOUS_TARGET,
        message,
        other,
        Destination.quoted(name))
    }
    val isPath = Destination.pathOf(name).isDefined
    val placed = TableDescription(Nil, Nil, location.map(TableCatalog.PROP_LOCATION -> _).toMap)
    val destination = Destination
      .staged(catalog, name, placed, replaces = !isPath && catalog.tableExists(name))
      .destination
    val hadLog = Snapshot.tryLatest(destination.store).isDefined
    val exists = destination.isRegistered || (isPath && hadLog)
    if (exists && ifNotExists) Nil
    else if (exists && !mayReplace && !isPath)
      throw Errors.invalid(
        ErrorClass.DELTA_TABLE_ALREADY_EXISTS,
        s"Table $name already exists.",
        s"`${catalog.name}`.${Destination.quoted(name)}")
    else if (!exists && !mayCreate)
      throw QueryCompilationErrors.cannotReplaceMissingTableError(name)
    else {
      val (store, sourceName, described) = describeSource(spark)
      val engine = new SparkEngine(spark, destination.store, source = Some(store))
      val cloned = destination.registering(engine)(
        Errors.naming(Destination.quoted(name))(Core.operations.cloneTable { implicit lender =>
          wire.CloneTableRequest(
            client = engine.client,
            source = described(lender),
            sourceName = sourceName,
            isDeep = !isShallow,
            mayReplace = mayReplace,
            properties = Wire.entries(properties))
        }))
      val (removed, copied) = (cloned.removed, cloned.copied)
      Seq(
        Row(
          cloned.source.bytes,
          cloned.source.files,
          removed.files,
          copied.files,
          removed.bytes,
          copied.bytes))
    }
  }

  /** Its place, its name and what the core is told of it. */
  private def describeSource(spark: SparkSession): (Store, String, Lender => wire.CloneSource) = {
    def refusal(name: String, format: String) =
      Errors.invalid(
        ErrorClass.DELTA_CLONE_UNSUPPORTED_SOURCE,
        s"Cannot clone $name: only Delta tables, and Parquet tables as they are now.",
        name,
        format)
    def plain(table: ParquetTable) = {
      if (asOf.isDefined) throw refusal(summary, "Parquet")
      val described = table.describe(spark, table.partitionSchema(spark))
      val name = table.entry.fold(s"parquet.`${table.store}`")(_.qualifiedName)
      (
        table.store,
        name,
        (lender: Lender) =>
          wire.ParquetSource(store = table.store.encoded(lender), table = described))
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
            (table.store, table.name, lender => wire.DeltaSource(table.planned.encoded(lender)))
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
