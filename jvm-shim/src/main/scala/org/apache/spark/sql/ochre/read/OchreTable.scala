package org.apache.spark.sql.ochre.read

import java.util.{EnumSet, Set => JSet}

import scala.collection.compat._
import scala.jdk.CollectionConverters._

import dev.ochre.wire
import dev.ochre.wire.{ErrorClass, Lender}
import org.apache.hadoop.fs.Path

import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.catalog.{
  CatalogStorageFormat,
  CatalogTable,
  CatalogTableType,
  CatalogUtils
}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.catalog.TableCapability._
import org.apache.spark.sql.connector.expressions.{FieldReference, IdentityTransform, Transform}
import org.apache.spark.sql.connector.read.ScanBuilder
import org.apache.spark.sql.connector.write.{LogicalWriteInfo, WriteBuilder}
import org.apache.spark.sql.delta.catalog.DeltaTableV2
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.ochre.bridge.{Core, Errors}
import org.apache.spark.sql.ochre.compat.{AskedForId, Clustering, SparkSession}
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{
  Attempt,
  Entries,
  OpenLineage,
  ReadOptions,
  Snapshot,
  Unity
}
import org.apache.spark.sql.types.{DataType, MetadataBuilder, NullType, StructType}
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/**
 * A Delta table as Spark sees it. Nothing is read until Spark asks, because writes name tables that
 * do not exist yet.
 *
 * @param isPinned
 *   reads are of `planned`; otherwise each is of the latest version
 * @param changing
 *   the statement that may change the rows which are read
 * @param partitionOfPath
 *   the partition values that the path it was loaded by spells
 */
final class OchreTable private (
    val store: Store,
    load: () => Snapshot,
    override val catalogTable: Option[CatalogTable] = None,
    val isPinned: Boolean = false,
    val readsChanges: Boolean = false,
    val partitionOfPath: Map[String, Option[String]] = Map.empty,
    val changing: Option[Attempt] = None,
    val hasPlainAggregate: Boolean = false,
    hidesVoid: Boolean = false)
    extends DeltaTableV2
    with SupportsRead
    with SupportsWrite
    with SupportsMetadataColumns
    with V2TableWithV1Fallback
    with AskedForId {

  /** The version that queries on this object were analyzed against. */
  lazy val planned: Snapshot = {
    SparkSession.getActiveSession.foreach(LateRules.install)
    load()
  }

  private def copy(
      snapshot: => Snapshot,
      isPinned: Boolean = isPinned,
      readsChanges: Boolean = readsChanges,
      changing: Option[Attempt] = None,
      hasPlainAggregate: Boolean = false,
      hidesVoid: Boolean = hidesVoid) =
    new OchreTable(
      store,
      () => snapshot,
      catalogTable,
      isPinned,
      readsChanges,
      partitionOfPath,
      changing,
      hasPlainAggregate,
      hidesVoid)

  def asOf(point: wire.AsOf): OchreTable = {
    if (isPinned) {
      throw Errors.invalid(
        ErrorClass.DELTA_UNSUPPORTED_TIME_TRAVEL_MULTIPLE_FORMATS,
        "Cannot specify time travel in multiple formats.")
    }
    copy(planned.asOf(point), isPinned = true)
  }

  /** The same table, to be analyzed against its latest version. */
  def refreshed: OchreTable = if (isPinned) this else copy(Snapshot.latest(store))

  /** See `AllowLogAggregates`. */
  def underPlainAggregate: OchreTable = copy(planned, changing = changing, hasPlainAggregate = true)

  def withoutVoidColumns: OchreTable = copy(planned, hidesVoid = true)

  def changedBy(base: Snapshot, attempt: Attempt): OchreTable =
    copy(base, isPinned = true, changing = Some(attempt), hidesVoid = false)

  /** With the columns that the options of a read call for. Time travel is applied apart. */
  def forRead(spark: SparkSession, options: ReadOptions): OchreTable = {
    if (options.readsChanges && isPinned) {
      throw Errors.invalid(
        ErrorClass.DELTA_UNSUPPORTED_TIME_TRAVEL_VIEWS,
        "Cannot time travel in a read of the change data feed.")
    }
    def snapshot = {
      val info = OchreTable.schemaTracking(spark, options) match {
        case Some(tracking) =>
          Some(Core.streams.findTrackedSchema { implicit lender =>
            wire.FindTrackedSchemaRequest(snapshot = planned.encoded, tracking = tracking(lender))
          })
        case None =>
          Option.when(options.readsChanges && options.isBoundedRange)(
            Core.reads.findChangeSchema(implicit lender => options.changeRange(planned)))
      }
      info.fold(planned)(Snapshot(store, _))
    }
    copy(snapshot, readsChanges = options.readsChanges)
  }

  /** Fails for an old version, the change feed or a partition's directory. */
  def checkIsLatest(): Unit = if (isPinned) {
    val message = s"Version ${planned.version} of $name is an old one, which cannot be changed."
    throw Errors.invalid(
      ErrorClass.DELTA_FAILED_SCAN_WITH_HISTORICAL_VERSION,
      message,
      planned.version)
  } else if (readsChanges || partitionOfPath.nonEmpty) {
    throw Errors.notAllowed("Changing the change data feed or a partition's path")
  }

  override def path: Path = store.path

  override def name: String = catalogTable.fold(s"delta.`$store`")(_.identifier.unquotedString)

  /** As errors spell it. */
  def quotedName: String =
    catalogTable.fold(s"`delta`.`$store`")(_.identifier.copy(catalog = None).quotedString)

  /** Spark 4.1 and later answer a read by name from the cache only while this stays the same. */
  override def id: String = planned.definition.told.id

  override lazy val schema: StructType = {
    // Spark insists on a value for old rows wherever new ones have a default. Delta has none.
    val own = planned.definition.schema.map { field =>
      if (!field.metadata.contains("CURRENT_DEFAULT")) field
      else
        field.copy(metadata = new MetadataBuilder()
          .withMetadata(field.metadata)
          .putString("EXISTS_DEFAULT", "NULL")
          .build())
    }
    val all = StructType(own ++ ExtraColumns.OfChanges.filter(_ => readsChanges))
    if (hidesVoid) VoidFields.dropped(all) else all
  }

  override def partitioning: Array[Transform] = planned.clusteringColumns match {
    case Seq() =>
      planned.definition.partitionColumns
        .map(name => IdentityTransform(FieldReference(Seq(name))))
        .toArray
    case columns => Array(Clustering(columns))
  }

  override def properties: java.util.Map[String, String] = {
    val isExternal = catalogTable.exists(_.tableType == CatalogTableType.EXTERNAL)
    val described =
      Map(TableCatalog.PROP_PROVIDER -> "delta", TableCatalog.PROP_LOCATION -> store.toString) ++
        planned.definition.told.description.map(TableCatalog.PROP_COMMENT -> _) ++
        catalogTable.map(_.owner).filter(_.nonEmpty).map(TableCatalog.PROP_OWNER -> _) ++
        catalogTable.map(_ =>
          (if (isExternal) TableCatalog.PROP_EXTERNAL
           else TableCatalog.PROP_IS_MANAGED_LOCATION) -> "true")
    (planned.properties ++ described ++ OpenLineage.naming(store, Some(planned.version))).asJava
  }

  override def canRenameConflictingMetadataColumns: Boolean = true

  override def metadataColumns: Array[MetadataColumn] = Array(new MetadataColumn {
    override def name: String = ExtraColumns.Metadata
    override def dataType: DataType = ExtraColumns.metadataType(planned.definition)
    override def isNullable: Boolean = false
  })

  /**
   * Without BATCH_WRITE, `save(path)` goes to the provider, which alone learns the mode and the
   * partitioning. ACCEPT_ANY_SCHEMA leaves casts and schema changes to us.
   */
  override def capabilities: JSet[TableCapability] = OchreTable.Capabilities

  override def newScanBuilder(options: CaseInsensitiveStringMap): ScanBuilder =
    new OchreScanBuilder(SparkSession.active, this, options.asCaseSensitiveMap.asScala.toMap)

  /** With the extension in place, every write is taken over before Spark gets here. */
  override def newWriteBuilder(info: LogicalWriteInfo): WriteBuilder = throw Errors.notConfigured

  /** `writeStream.toTable` finds the sink through this. */
  override def v1Table: CatalogTable = catalogTable.getOrElse(
    CatalogTable(
      TableIdentifier(store.toString, Some("delta")),
      CatalogTableType.EXTERNAL,
      CatalogStorageFormat.empty.copy(locationUri = Some(CatalogUtils.stringToURI(store.location))),
      new StructType,
      Some("delta"),
      ignoredProperties = Entries.NotInMetastore))

  private def hasHiddenColumns =
    hidesVoid && planned.definition.schema.existsRecursively(_ == NullType)

  /** Cached data is found by this, so the latest versions of a table are equal while its columns stay. */
  private def identity = (
    (id, planned.definition.told.schema, planned.definition.partitionColumns),
    Option.when(isPinned)(planned.version),
    (readsChanges, partitionOfPath, changing, hasPlainAggregate, hasHiddenColumns))

  override def equals(other: Any): Boolean = other match {
    case table: OchreTable =>
      (table eq this) || (table.store == store && table.identity == identity)
    case _ => false
  }

  override def hashCode: Int = store.hashCode

  override def toString: String = name
}

object OchreTable {
  val Capabilities = EnumSet.of(
    BATCH_READ,
    MICRO_BATCH_READ,
    V1_BATCH_WRITE,
    ACCEPT_ANY_SCHEMA,
    TRUNCATE,
    OVERWRITE_BY_FILTER,
    OVERWRITE_DYNAMIC)

  def apply(store: Store, catalogTable: Option[CatalogTable] = None): OchreTable =
    new OchreTable(
      store,
      Snapshot.loader(store, catalogTable.flatMap(Unity.latestVersion)),
      catalogTable)

  def at(snapshot: Snapshot): OchreTable = new OchreTable(snapshot.store, () => snapshot)

  /** The table at a path, which may end in a version, a time or a partition's directory. */
  def forPath(spark: SparkSession, path: String, options: Map[String, String]): OchreTable = {
    val store = Store(spark, path, options)
    lazy val isTable = Snapshot.tryLatest(store).isDefined
    def enclosing =
      Core.reads.findEnclosing(store.encoded(_)).table.map { found =>
        val (root, values) =
          (store.at(found.root), found.values.map(one => one.column -> one.value))
        new OchreTable(root, () => Snapshot.latest(root), partitionOfPath = values.toMap)
      }
    ReadOptions.splitPath(path) match {
      case Some((root, point)) if !isTable => OchreTable(Store(spark, root, options)).asOf(point)
      case _ if store.path.getName.contains('=') && !isTable =>
        enclosing.getOrElse(OchreTable(store))
      case _ => OchreTable(store)
    }
  }

  /** Where a stream keeps the schemas that it has met, if the options ask for that. */
  def schemaTracking(spark: SparkSession, options: ReadOptions): Option[Lender => wire.Tracking] =
    options.schemaTrackingLocation.map { location =>
      val store = Store(spark, location)
      lender =>
        wire.Tracking(store = store.encoded(lender), id = options.get("streamingSourceTrackingId"))
    }

  /** Whether an analyzed plan reads the latest version of a table. */
  def isReadBy(plan: LogicalPlan, store: Store): Boolean = plan
    .collectWithSubqueries { case relation: DataSourceV2Relation =>
      relation.table
    }
    .exists {
      case table: OchreTable => table.store == store && !table.isPinned
      case _ => false
    }
}
