package org.apache.spark.sql.ochre.write

import scala.concurrent.duration.Duration

import com.google.protobuf.ByteString
import dev.ochre.wire
import dev.ochre.wire.Lender

import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.ochre.bridge.{Callback, Core, Errors, ProcessMetrics, Settings, Wire}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{
  Background,
  Checkpoints,
  CoreSettings,
  Definition,
  Plans,
  Snapshot
}
import org.apache.spark.util.{ThreadUtils, Utils}

/**
 * A session as the engine of one operation on one table: it runs the core's jobs, and hears of its commits.
 *
 * @param options
 *   those of the write, if it is one
 * @param source
 *   where a clone's files come from
 * @param justListed
 *   the latest version, if it was looked up since the statement began
 */
class SparkEngine(
    spark: SparkSession,
    store: Store,
    options: Map[String, String] = Map.empty,
    source: Option[Store] = None,
    justListed: Option[Snapshot] = None)
    extends Callback
    with wire.Engine {
  private val files = new SparkFiles(spark, store, options)
  private val parallelism = spark.sparkContext.defaultParallelism
  private val tab = new SqlTab(spark, store)
  private var versions = Vector.empty[Long]

  /** Those that the operation has committed so far, even if it has failed since. */
  def committedVersions: Seq[Long] = versions

  /** The session must be the active one for as long as the operation runs. */
  def client(implicit lender: Lender): wire.Client = {
    Settings.takeEffect()
    wire.Client(
      store = store.encoded,
      settings = CoreSettings(spark, store),
      engine = lent,
      files = files.lent,
      parallelism = parallelism,
      justListed = justListed.map(_.encoded))
  }

  override def runJob(job: wire.Job): wire.Texts = underDescription(job.description) {
    job.needs.foreach { needs =>
      files.prepareReader(needs.reads)
      if (needs.writes) files.prepareWriter()
    }
    val (context, results) = (spark.sparkContext, new Array[String](job.tasks.length))
    val running = context.submitJob(
      Jobs.spread(context, job.tasks),
      taskOf(job),
      job.tasks.indices,
      (position, result: String) => results(position) = result,
      results)
    // An interrupted command must not leave tasks writing or deleting behind it.
    try wire.Texts(ThreadUtils.awaitReady(running, Duration.Inf).value.get.get.toSeq)
    finally if (!running.isCompleted) running.cancel()
  }

  protected def taskOf(job: wire.Job): Iterator[ByteString] => String =
    CoreTask(TaskPlace(store, files, parallelism), source, job.shared)

  override def readSchemas(paths: wire.Texts): wire.Texts = {
    val from = source.getOrElse(store)
    wire.Texts(
      underDescription(s"Reading Parquet schemas ($from)")(
        ParquetDirectory.schemas(spark, from, paths.values)))
  }

  override def castTexts(request: wire.CastTextsRequest): wire.CastResults = {
    val dataType = Definition.parse(request.column).head.dataType
    wire.CastResults(
      request.texts.map(text => wire.OptionalText(ParquetDirectory.cast(spark, text, dataType))))
  }

  override def findColumns(sql: wire.Text): wire.ColumnPaths =
    wire.ColumnPaths(
      Wire.paths(Plans.columnsIn(spark.sessionState.sqlParser.parseExpression(sql.value))))

  override def committed(commit: wire.Commit): wire.Empty = {
    versions :+= commit.version
    Background.noteCommit(spark.sparkContext)
    ProcessMetrics.commits.inc()
    ProcessMetrics.commitRetries.inc(commit.retries)
    spark.sessionState.conf
      .setConfString(s"${Settings.DeltaPrefix}lastCommitVersionInSession", s"${commit.version}")
    // Each is done even if another fails.
    Utils.tryWithSafeFinally(CachedData.refresh(spark, store)) {
      tab.show(commit)
      Metastore.afterCommit(spark, store, commit.changesDefinition)
    }
    Wire.Done
  }

  override def defersCheckpoint(due: wire.DueCheckpoint): wire.Flag =
    wire.Flag(Checkpoints.defers(spark, store, due))

  override def defersCompaction(version: wire.Number): wire.Flag =
    wire.Flag(BackgroundCompaction.defers(spark, store, version.value))

  override def forgetAppVersion(request: wire.Empty): wire.Empty = {
    spark.sessionState.conf.unsetConf(s"${Settings.DeltaPrefix}write.txnVersion")
    Wire.Done
  }

  private def underDescription[T](description: String)(job: => T): T =
    SqlTab.step(spark, description)(
      Errors.unwrapping(SQLExecution.withSQLConfPropagated(spark)(job)))
}

private final case class CoreTask(place: TaskPlace, source: Option[Store], shared: ByteString)
    extends (Iterator[ByteString] => String) {
  override def apply(task: Iterator[ByteString]): String = {
    val outcome = Core.tasks.runTask { implicit lender =>
      wire.RunTaskRequest(
        place = place.encoded,
        source = source.map(_.encoded),
        shared = shared,
        task = task.next())
    }
    SqlTab.count(outcome)
    outcome.packed.toStringUtf8
  }
}
