package org.apache.spark.sql.ochre.upkeep

import scala.concurrent.duration.Duration
import scala.jdk.CollectionConverters._

import com.fasterxml.jackson.databind.JsonNode

import org.apache.spark.{SparkContext, TaskContext}
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.core._
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.write.{EngineNeeds, Jobs, SparkFiles}
import org.apache.spark.util.ThreadUtils

/**
 * Has the core run a command of upkeep, and runs the jobs that it asks for meanwhile.
 *
 * @param source
 *   where a clone's files come from
 */
final class Upkeep(spark: SparkSession, store: Store, source: Option[Store] = None)
    extends JsonUpcall {

  private val files = new SparkFiles(spark, store, Map.empty)

  /** The core's `Command`. */
  def run(command: String, fields: (String, Any)*): Reply = spark.withActive {
    Core.call("upkeep", "run", "session" -> session, "command" -> Map(command -> fields.toMap))
  }

  def session: Any = Json.obj(
    "store" -> store,
    "settings" -> Settings.forCore(spark, store),
    "engine" -> this,
    "files" -> files,
    "parallelism" -> spark.sparkContext.defaultParallelism)

  override protected def answer(request: JsonNode, payload: Array[Byte]): Any =
    request.get("op").asText() match {
      case "run" =>
        val tasks = request.get("tasks").asScala.map(_.asText()).toVector
        Option(Json.read[EngineNeeds](Json.write(request.get("needs"))._1)).foreach { needs =>
          files.prepareReader(needs.reads)
          if (needs.writes) files.prepareWriter()
        }
        described(request.get("description").asText())(
          runJob(request.get("shared").asText(), tasks))
      case "schemas" =>
        val from = source.getOrElse(store)
        described(s"Reading Parquet schemas ($from)")(
          ParquetDirectory.schemas(spark, from, request.get("files")))
      case "cast" =>
        val dataType = Definition.parse(request.get("column").asText()).head.dataType
        request
          .get("texts")
          .asScala
          .toSeq
          .map(text => ParquetDirectory.cast(spark, text.asText(), dataType))
      case "defersCheckpoint" =>
        org.apache.spark.sql.ochre.core.Checkpoints.defers(
          spark,
          store,
          request.get("version").asLong(),
          request.get("id").asText(),
          request.get("files").asLong())
      case _ =>
        val commit = Json.read[Commit](Json.write(request.get("commit"))._1)
        Transaction.announce(spark, store, commit)
    }

  override protected def describe(request: JsonNode, failure: Throwable): (Int, String) =
    failure match {
      case _: InterruptedException => (JsonUpcall.Interrupted, "The command was interrupted.")
      case _ => super.describe(request, failure)
    }

  private def described[T](description: String)(job: => T): T = {
    val context = spark.sparkContext
    val before = context.getLocalProperty(SparkContext.SPARK_JOB_DESCRIPTION)
    context.setJobDescription(description)
    try Errors.unwrapping(SQLExecution.withSQLConfPropagated(spark)(job))
    finally context.setJobDescription(before)
  }

  private def runJob(shared: String, tasks: Seq[String]): Seq[String] = {
    val (context, results) = (spark.sparkContext, new Array[String](tasks.length))
    val job = context.submitJob(
      Jobs.spread(context, tasks),
      UpkeepTask(store, source, Packed(shared), files),
      tasks.indices,
      (position, result: String) => results(position) = result,
      results)
    // An interrupted command must not leave tasks writing or deleting behind it.
    try ThreadUtils.awaitReady(job, Duration.Inf).value.get.get.toSeq
    finally if (!job.isCompleted) job.cancel()
  }

}

private final case class UpkeepTask(
    store: Store,
    source: Option[Store],
    shared: Packed,
    files: SparkFiles)
    extends (Iterator[String] => String) {

  override def apply(task: Iterator[String]): String = {
    val reply = Core.call(
      "upkeep",
      "runTask",
      "store" -> store,
      "source" -> source,
      "shared" -> shared,
      "files" -> files,
      "task" -> Packed(task.next()),
      "number" -> TaskContext.getPartitionId())
    reply.packed.json
  }
}
