package org.apache.spark.sql.ochre.write

import java.util.concurrent.atomic.AtomicLong

import scala.collection.concurrent.TrieMap
import scala.util.control.NonFatal

import com.fasterxml.jackson.databind.JsonNode
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.mapreduce.{Job, TaskAttemptID}
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl
import org.apache.parquet.hadoop.ParquetOutputFormat

import org.apache.spark.broadcast.Broadcast
import org.apache.spark.paths.SparkPath
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.execution.datasources.PartitionedFile
import org.apache.spark.sql.execution.datasources.parquet.{
  ParquetFileFormat,
  ParquetOutputWriter,
  ParquetWriteSupport
}
import org.apache.spark.sql.execution.datasources.v2.FileDataSourceV2
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.core.{Definition, Json, JsonUpcall}
import org.apache.spark.sql.ochre.read.ParquetReader
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.types.StructType
import org.apache.spark.util.SerializableConfiguration

/** The columns that a rewrite takes from a table's files. */
final case class FileColumns(schema: String, mapsById: Boolean)

/** What tasks may ask of `SparkFiles`. */
final case class EngineNeeds(reads: FileColumns, writes: Boolean)

/**
 * Spark's own Parquet reader and writer, for the files that the core leaves to them. Both are set up
 * by the driver, so tasks get only what it has prepared.
 */
final class SparkFiles(
    @transient private val spark: SparkSession,
    store: Store,
    options: Map[String, String])
    extends JsonUpcall
    with Serializable {
  private var readers = Map.empty[FileColumns, ParquetReader]
  private var writerConf = Option.empty[Broadcast[SerializableConfiguration]]

  @transient private lazy val open = TrieMap.empty[Long, AutoCloseable]
  @transient private lazy val lastId = new AtomicLong

  def prepareReader(columns: FileColumns): ParquetReader = readers.getOrElse(
    columns, {
      val schema = Definition.parse(columns.schema)
      val reader = ParquetReader(spark, store, schema, columns.mapsById, options)
      readers += columns -> reader
      reader
    })

  def prepareWriter(): Broadcast[SerializableConfiguration] = writerConf.getOrElse {
    val job = Job.getInstance(store.hadoopConf(spark, ParquetReader.parquetOptions(options)))
    new ParquetFileFormat().prepareWrite(spark, job, Map.empty, new StructType)
    // A table that maps its columns needs their ids, and no other has any.
    job.getConfiguration.setBoolean(SQLConf.PARQUET_FIELD_ID_WRITE_ENABLED.key, true)
    writerConf =
      Some(spark.sparkContext.broadcast(new SerializableConfiguration(job.getConfiguration)))
    writerConf.get
  }

  override protected def answer(request: JsonNode, payload: Array[Byte]): Any = {
    def id = request.get("id").asLong()
    def register(file: AutoCloseable) = {
      val id = lastId.incrementAndGet()
      open(id) = file
      id
    }
    request.get("op").asText() match {
      case "open" =>
        val columns = Json.read[FileColumns](Json.write(request.get("columns"))._1)
        register(
          new Reading(
            prepareReader(columns),
            request.get("file").asText(),
            request.get("size").asLong()))
      case "create" =>
        val schema = Definition.parse(request.get("schema").asText())
        register(new Writing(request.get("file").asText(), schema, request.get("format")))
      case "next" => open(id).asInstanceOf[Reading].next()
      case "write" => open(id).asInstanceOf[Writing].write(payload)
      case _ => open.remove(id).foreach(_.close())
    }
  }

  private final class Reading(reader: ParquetReader, file: String, size: Long)
      extends AutoCloseable {
    private val path = SparkPath.fromPathString(file)
    private val raw =
      naming(reader.read(PartitionedFile(InternalRow.empty, path, 0, size, fileSize = size)))
    private val rows = Jobs.asUnsafe(raw, reader.schema)

    /** Empty at the end. */
    def next(): Array[Byte] = naming {
      val batch = new RowBuffer
      while (!batch.isFull && rows.hasNext) batch.add(rows.next())
      batch.toArray
    }

    /** A query fails with the same error. */
    private def naming[T](step: => T): T =
      try step
      catch {
        case NonFatal(cause) => throw FileDataSourceV2.attachFilePath(path.urlEncoded, cause)
      }

    override def close(): Unit = Some(raw).collect { case closeable: AutoCloseable =>
      closeable.close()
    }
  }

  private final class Writing(file: String, schema: StructType, format: JsonNode)
      extends AutoCloseable {
    private val writer = {
      val conf = new Configuration(prepareWriter().value.value)
      ParquetWriteSupport.setSchema(schema, conf)
      conf.set(ParquetOutputFormat.COMPRESSION, format.get("codec").asText())
      if (format.get("version2Pages").asBoolean())
        conf.set(ParquetOutputFormat.WRITER_VERSION, "v2")
      new ParquetOutputWriter(file, new TaskAttemptContextImpl(conf, new TaskAttemptID))
    }

    def write(rows: Array[Byte]): Unit = RowBuffer.rows(rows, schema.length).foreach(writer.write)

    override def close(): Unit = writer.close()
  }
}
