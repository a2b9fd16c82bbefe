package org.apache.spark.sql.ochre.table

import scala.collection.compat._
import scala.collection.mutable
import scala.util.Using

import dev.ochre.wire
import dev.ochre.wire.{DataFile, ErrorClass, Lender}

import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.catalyst.QueryPlanningTracker
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{Callback, Core, Errors, Handle, Settings, Wire}
import org.apache.spark.sql.ochre.compat.Catalyst
import org.apache.spark.sql.ochre.storage.Store

/** A predicate in the core's terms, and an exact test of partitions. */
final case class FileFilter(
    predicate: Seq[wire.Term],
    partitions: Option[Callback with wire.PartitionTest]) {
  def encoded(implicit lender: Lender): wire.Filter =
    wire.Filter(predicate = predicate, partitions = partitions.map(_.lent))
}

object FileFilter {
  val All: FileFilter = FileFilter(Seq(wire.Unknown()), None)
}

/** One run of the analyzer. A tracker may serve several, but each ends in a new summary. */
private final case class Analysis(
    tracker: QueryPlanningTracker,
    earlier: Option[QueryPlanningTracker.PhaseSummary])

private object Analysis {
  def current: Option[Analysis] =
    QueryPlanningTracker.get.map(tracker =>
      Analysis(tracker, tracker.phases.get(QueryPlanningTracker.ANALYSIS)))
}

/** A table at one version. It holds nothing native, so it needs no closing. */
final case class Snapshot(store: Store, info: wire.SnapshotInfo) {
  val definition: Definition = Definition(info.definition)

  Some(info.definition.typeFeatures.filter(Catalyst.MissingTypes)).filter(_.nonEmpty).foreach {
    missing =>
      val features = missing.mkString(", ")
      throw Errors.unsupported(
        ErrorClass.DELTA_UNSUPPORTED_FEATURES_FOR_READ,
        s"The table $store uses $features, whose types Spark $SPARK_VERSION lacks. Use Spark 4.",
        store,
        features)
  }

  @transient @volatile private var listedBy = Option.empty[Analysis]
  @transient private val listedAt = System.nanoTime()

  /** This, if it was the latest when the analysis that is under way on this thread looked it up. */
  def ifJustListed: Option[Snapshot] =
    Option.when(listedBy.isDefined && listedBy == Analysis.current)(this)

  /** Whether a catalog gave it just now, in the analysis of this very query. Asking again would double the query's calls. */
  def isFreshFor(tracker: QueryPlanningTracker): Boolean =
    store.isInCatalog && listedBy
      .exists(_.tracker eq tracker) && System.nanoTime() - listedAt < Snapshot.FreshNanos

  def version: Long = info.version

  def properties: Map[String, String] = Wire.map(info.properties)

  def clusteringColumns: Seq[Seq[String]] = info.clusteringColumns.map(_.names)

  def encoded(implicit lender: Lender): wire.SnapshotRef =
    wire.SnapshotRef(store = store.encoded, version = version, tableId = info.definition.id)

  def filtered(filter: FileFilter)(implicit lender: Lender): wire.FilteredSnapshot =
    wire.FilteredSnapshot(snapshot = encoded, filter = filter.encoded)

  def asOf(point: wire.AsOf, withinRetention: Boolean = Snapshot.travelsWithinRetention): Snapshot =
    copy(info = Core.reads.travel { implicit lender =>
      wire.TravelRequest(latest = encoded, point = point, withinRetention = withinRetention)
    })

  /** Fails unless a query that was planned against `planned` can read this version. */
  def checkReadableAs(planned: Definition): Unit =
    if (planned.told.packed != definition.told.packed) {
      Core.reads.checkReadableAs(implicit lender =>
        wire.CheckReadableAsRequest(snapshot = encoded, planned = planned.told.packed))
    }

  /** The files that a filter keeps, or as many of them as hold `rowLimit` rows. */
  def files(filter: FileFilter, rowLimit: Option[Long]): Seq[DataFile] =
    Snapshot.drain(Core.reads.openScan(implicit lender => filtered(filter)), rowLimit)

  /** For each column of numbers, how far from zero its unscaled values are at most in the files that a filter keeps. */
  def magnitudes(filter: FileFilter, columns: Seq[String]): Seq[Option[Long]] = {
    val found = Core.reads.findMagnitudes { implicit lender =>
      val paths = columns.map(name => wire.ColumnPath(Seq(name)))
      wire.SummarizeRequest(files = filtered(filter), columns = paths)
    }
    found.columns.map(_.most)
  }

  /** Those that may hold the `top` rows, the most promising first. `allRowsCount` if no row is filtered out. */
  def leadingFiles(filter: FileFilter, top: wire.TopRows, allRowsCount: Boolean): Seq[DataFile] = {
    val scan = Core.reads.openLeadingScan { implicit lender =>
      wire.LeadingScanRequest(files = filtered(filter), top = top, allRowsCount = allRowsCount)
    }
    Snapshot.drain(scan, rowLimit = None)
  }
}

object Snapshot {
  private val FreshNanos = 1000000000L

  def latest(store: Store): Snapshot = listed(store)(Core.reads.latest(store.encoded(_)))

  /** The newest that a catalog has told this process of, with no new call unless that is older. */
  def atLeast(store: Store, version: Long): Snapshot =
    listed(store)(Core.reads.atLeast(implicit lender =>
      wire.AtLeastRequest(store = store.encoded, version = version)))

  /** Gives the latest. Within the analysis that is under way, that is the `version` which a catalog has just told of. */
  def loader(store: Store, version: Option[Long]): () => Snapshot = {
    val asker = Analysis.current
    () =>
      version
        .filter(_ => asker.isDefined && asker == Analysis.current)
        .fold(latest(store))(atLeast(store, _))
  }

  private def listed(store: Store)(find: => wire.SnapshotInfo): Snapshot = {
    Settings.takeEffect()
    val latest = Snapshot(store, find)
    latest.listedBy = Analysis.current
    latest
  }

  def tryLatest(store: Store): Option[Snapshot] = {
    Settings.takeEffect()
    Core.reads.tryLatest(store.encoded(_)).snapshot.map(Snapshot(store, _))
  }

  def travelsWithinRetention: Boolean = Settings.deltaFlag(
    SQLConf.get,
    "vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration",
    default = true)

  /** Takes a scan's files, and closes it. */
  private[table] def drain(scan: wire.Handle, rowLimit: Option[Long]): Seq[DataFile] =
    Using.resource(new Handle(scan)) { _ =>
      val files =
        Iterator.continually(Core.reads.nextFiles(scan).files).takeWhile(_.nonEmpty).flatten
      val kept = mutable.ArrayBuffer.empty[DataFile]
      var rows = 0L
      while (rowLimit.forall(rows < _) && files.hasNext) {
        kept += files.next()
        rows += kept.last.rows.getOrElse(0L)
      }
      kept.toIndexedSeq
    }
}
