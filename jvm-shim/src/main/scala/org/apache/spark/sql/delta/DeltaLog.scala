package org.apache.spark.sql.delta

import dev.ochre.wire
import org.apache.hadoop.fs.Path

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Wire}
import org.apache.spark.sql.ochre.commands.TableRef
import org.apache.spark.sql.ochre.compat.{SparkSession => Session}
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Entries, Snapshot => Version}

/** Only there for the signature of `getSnapshotAt`. */
sealed abstract class CheckpointInstance

/**
 * The part of delta-spark's class that jobs use. The signatures are delta-spark's, so that compiled jobs link. Their
 * optional parameters only tune how it finds a version.
 */
final class DeltaLog private (spark: Session, store: Store) {
  def dataPath: Path = store.path

  def tableExists: Boolean = snapshot.own.isDefined

  /** Always the latest version. */
  def snapshot: Snapshot = new Snapshot(spark, spark.withActive(Version.tryLatest(store)))

  def unsafeVolatileSnapshot: Snapshot = snapshot

  def update(
      stalenessAcceptable: Boolean = false,
      checkIfUpdatedSinceTs: Option[Long] = None,
      catalogTableOpt: Option[CatalogTable] = None): Snapshot = snapshot

  def getSnapshotAt(
      version: Long,
      lastCheckpointHint: Option[CheckpointInstance] = None,
      catalogTableOpt: Option[CatalogTable] = None,
      enforceTimeTravelWithinDeletedFileRetention: Boolean = false): Snapshot = spark.withActive {
    val found = Version
      .latest(store)
      .asOf(wire.AtVersion(version), enforceTimeTravelWithinDeletedFileRetention)
    new Snapshot(spark, Some(found))
  }

  /** As delta-spark 3 has it. */
  def getSnapshotAt(
      version: Long,
      hint: Option[CheckpointInstance],
      table: Option[CatalogTable]): Snapshot =
    getSnapshotAt(version, hint, table, enforceTimeTravelWithinDeletedFileRetention = false)

  def checkpoint(): Unit = checkpoint(snapshot)

  def checkpoint(
      snapshotToCheckpoint: Snapshot,
      catalogTableOpt: Option[CatalogTable] = None): Unit =
    snapshotToCheckpoint.own.foreach(version =>
      spark.withActive(Core.reads.writeCheckpointNow(version.encoded(_))))
}

object DeltaLog {
  private def of(session: SparkSession)(store: Session => Store): DeltaLog = {
    val spark = session.asInstanceOf[Session]
    new DeltaLog(spark, spark.withActive(store(spark)))
  }

  def forTable(spark: SparkSession, dataPath: String): DeltaLog = of(spark)(Store(_, dataPath))

  def forTable(spark: SparkSession, dataPath: Path): DeltaLog = forTable(spark, dataPath.toString)

  def forTable(spark: SparkSession, dataPath: Path, options: Map[String, String]): DeltaLog =
    of(spark)(Store(_, dataPath.toString, options))

  def forTable(spark: SparkSession, table: CatalogTable): DeltaLog =
    of(spark)(Entries.storeOf(_, table))

  def forTable(spark: SparkSession, tableName: TableIdentifier): DeltaLog =
    of(spark)(TableRef.ByName(tableName.nameParts).lookUp(_) match {
      case table: OchreTable => table.store
      case other => throw Errors.notADeltaTable(other.name)
    })

  def clearCache(): Unit = Core.reads.forgetAll(Wire.Done)

  def invalidateCache(spark: SparkSession, dataPath: Path): Unit =
    Core.reads.forget(Store(spark.asInstanceOf[Session], dataPath.toString).encoded(_))
}
