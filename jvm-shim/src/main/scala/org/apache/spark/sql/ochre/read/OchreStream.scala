package org.apache.spark.sql.ochre.read

import java.net.URI
import java.util.Optional
import java.util.regex.PatternSyntaxException

import scala.jdk.CollectionConverters._

import dev.ochre.wire
import dev.ochre.wire.{DataFile, ErrorClass}
import org.apache.hadoop.fs.Path

import org.apache.spark.sql.connector.read.{InputPartition, PartitionReaderFactory}
import org.apache.spark.sql.connector.read.streaming._
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Handle, Settings, Wire}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.ReadOptions

/** An offset is the core's text. Spark never logs the one that stands for "no batch yet". */
private final case class StreamOffset(text: Option[String]) extends Offset {
  override def json: String = text.getOrElse("null")
}

/** A table as the source of a streaming query. The core decides what each batch holds. */
final class OchreStream(
    spark: SparkSession,
    table: OchreTable,
    options: Map[String, String],
    checkpointLocation: String)
    extends MicroBatchStream
    with SupportsTriggerAvailableNow
    with ReportsSourceMetrics {

  private val readOptions = new ReadOptions(options)

  if (table.isPinned || readOptions.asOf.isDefined) {
    throw Errors.invalid(
      ErrorClass.DELTA_UNSUPPORTED_TIME_TRAVEL_VIEWS,
      "Cannot time travel in a stream. Use startingVersion or startingTimestamp.")
  }
  if (table.partitionOfPath.nonEmpty) {
    throw Errors.invalid(
      ErrorClass.DELTA_SCHEMA_NOT_SET,
      "Stream from the table's root, and filter on the partition.")
  }

  private val excluded = readOptions.get("excludeRegex").map { pattern =>
    try pattern.r
    catch {
      case cause: PatternSyntaxException =>
        val message = s"The option excludeRegex is no regular expression: ${cause.getDescription}."
        throw Errors
          .illegalArgument(ErrorClass.DELTA_REGEX_OPT_SYNTAX_ERROR, message, "excludeRegex")
    }
  }

  private val source = new Handle(Core.streams.openSource { implicit lender =>
    wire.OpenSourceRequest(
      snapshot = table.planned.encoded,
      options = Wire.entries(options),
      settings = Wire.entries(Settings.delta(spark.sessionState.conf)),
      startingTime = readOptions.startingTime,
      directory = Store(spark, new Path(new URI(checkpointLocation)).toString).encoded,
      tracking = OchreTable.schemaTracking(spark, readOptions).map(_(lender)))
  })

  // Deletion vectors may be switched on while the query runs.
  private val batch =
    new FileBatch(
      spark,
      table.store,
      table.planned.definition,
      options
        .get(OchreStream.MetadataOption)
        .foldLeft(table.schema)(
          _.add(_, ExtraColumns.metadataType(table.planned.definition), nullable = false)),
      options,
      hasVectors = true)

  private def text(offset: Offset): Option[String] = Option(offset).map(_.json).filter(_ != "null")

  override def initialOffset(): Offset = StreamOffset(None)

  override def deserializeOffset(json: String): Offset = StreamOffset(Some(json))

  /** The limits are the core's to apply. This only differs from Trigger.Once's "all available". */
  override def getDefaultReadLimit: ReadLimit = ReadLimit.maxFiles(Int.MaxValue)

  override def prepareForTriggerAvailableNow(): Unit = Core.streams.stopAtLatest(source.ref)

  override def latestOffset(): Offset = latestOffset(initialOffset(), ReadLimit.allAvailable())

  override def latestOffset(start: Offset, limit: ReadLimit): Offset = {
    val isLimited = !limit.isInstanceOf[ReadAllAvailable]
    val next = Core.streams.nextOffset(
      wire.NextOffsetRequest(source = source.ref, start = text(start), isLimited = isLimited))
    next.value.orElse(text(start)).map(deserializeOffset).orNull
  }

  override def planInputPartitions(start: Offset, end: Offset): Array[InputPartition] = {
    val files = Core.streams
      .listBatch(wire.ListBatchRequest(source = source.ref, start = text(start), end = end.json))
      .files
    val inTable = (file: DataFile) => file.path.stripPrefix(s"${table.store.location}/")
    batch
      .partitions(files.filterNot(file => excluded.exists(_.findFirstIn(inTable(file)).isDefined)))
      .toArray
  }

  // A query's settings change with each batch, in ways that do not concern reading.
  override lazy val createReaderFactory: PartitionReaderFactory = batch.readerFactory()

  override def commit(end: Offset): Unit =
    Core.streams.commitOffset(wire.SourceOffset(source = source.ref, offset = end.json))

  override def metrics(consumed: Optional[Offset]): java.util.Map[String, String] =
    text(consumed.orElse(null))
      .fold(Map.empty[String, String]) { offset =>
        val backlog =
          Core.streams.measureBacklog(wire.SourceOffset(source = source.ref, offset = offset))
        Map(
          "numFilesOutstanding" -> backlog.files.toString,
          "numBytesOutstanding" -> backlog.bytes.toString)
      }
      .asJava

  override def stop(): Unit = source.close()

  override def toString: String = s"DeltaSource[${table.store}]"
}

object OchreStream {

  /** Holds the name by which the query reads the column of file metadata. */
  val MetadataOption = "ochre.metadataColumn"
}
