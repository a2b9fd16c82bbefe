package org.apache.spark.sql.ochre.write

import java.util.concurrent.atomic.AtomicLong

import scala.collection.concurrent.TrieMap
import scala.util.control.NonFatal

import dev.ochre.wire
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.mapreduce.{Job, TaskAttemptID}
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl
import org.apache.parquet.hadoop.ParquetOutputFormat

import org.apache.spark.broadcast.Broadcast
import org.apache.spark.paths.SparkPath
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.execution.datasources.PartitionedFile
import org.apache.spark.sql.execution.datasources.parquet.{
  ParquetFileFormat,
  ParquetOutputWriter,
  ParquetWriteSupport
}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{Callback, Wire}
import org.apache.spark.sql.ochre.compat.{FileScans, SparkSession}
import org.apache.spark.sql.ochre.read.ParquetReader
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.Definition
import org.apache.spark.sql.types.StructType
import org.apache.spark.util.SerializableConfiguration

/**
 * Spark's own Parquet reader and writer, for the files that the core leaves to them. Both are set up
 * by the driver, so tasks get only what it has prepared.
 */
final class SparkFiles(
    @transient private val spark: SparkSession,
    store: Store,
    options: Map[String, String])
    extends Callback
    with wire.EngineFiles
    with Serializable {
  private var readers = Map.empty[wire.FileColumns, ParquetReader]
  private var writerConf = Option.empty[Broadcast[SerializableConfiguration]]

  @transient private lazy val open = TrieMap.empty[Long, AutoCloseable]
  @transient private lazy val lastId = new AtomicLong

  def prepareReader(columns: wire.FileColumns): ParquetReader = readers.getOrElse(
    columns, {
      val schema = Definition.parse(columns.schema)
      val reader =
        ParquetReader(spark, store, schema, columns.mapsById, hasNarrowFiles = true, options)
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

  override def openForReading(request: wire.OpenForReadingRequest): wire.Number =
    register(new Reading(prepareReader(request.columns), request.path, request.size))

  override def nextRows(file: wire.Number): wire.Content =
    Wire.content(open(file.value).asInstanceOf[Reading].next())

  override def openForWriting(request: wire.OpenForWritingRequest): wire.Number = register(
    new Writing(request))

  override def writeRows(request: wire.FileRows): wire.Empty = {
    open(request.file).asInstanceOf[Writing].write(request.rows.toByteArray)
    Wire.Done
  }

  override def closeFile(file: wire.Number): wire.Empty = {
    open.remove(file.value).foreach(_.close())
    Wire.Done
  }

  private def register(file: AutoCloseable) = {
    val id = lastId.incrementAndGet()
    open(id) = file
    wire.Number(id)
  }

  private final class Reading(reader: ParquetReader, file: String, size: Long)
      extends AutoCloseable {
    private val path = SparkPath.fromPathString(file)
    private val raw =
      naming(reader.read(PartitionedFile(InternalRow.empty, path, 0, size, fileSize = size)))
    private val rows = Jobs.asUnsafe(raw, reader.schema)

    /** Empty at the end. */
    def next(): Array[Byte] = naming(new RowBuffer().filledFrom(rows))

    /** A query fails with the same error. */
    private def naming[T](step: => T): T =
      try step
      catch {
        case _: StackOverflowError => throw ParquetReader.tooDeep(path.urlEncoded)
        case NonFatal(cause) => throw FileScans.failure(path.urlEncoded, cause)
      }

    override def close(): Unit = Some(raw).collect { case closeable: AutoCloseable =>
      closeable.close()
    }
  }

  private final class Writing(request: wire.OpenForWritingRequest) extends AutoCloseable {
    private val schema = Definition.parse(request.schema)
    private val writer = {
      val conf = new Configuration(prepareWriter().value.value)
      ParquetWriteSupport.setSchema(schema, conf)
      conf.set(ParquetOutputFormat.COMPRESSION, request.codec)
      if (request.version2Pages)
        conf.set(ParquetOutputFormat.WRITER_VERSION, "v2")
      request.bloomFilters.foreach { filter =>
        def set(name: String, value: Any) =
          conf.set(s"$name#${filter.column.mkString(".")}", value.toString)
        set(ParquetOutputFormat.BLOOM_FILTER_ENABLED, true)
        set(ParquetOutputFormat.BLOOM_FILTER_FPP, filter.falsePositives)
        set(ParquetOutputFormat.BLOOM_FILTER_EXPECTED_NDV, filter.values)
      }
      new ParquetOutputWriter(request.path, new TaskAttemptContextImpl(conf, new TaskAttemptID))
    }

    def write(rows: Array[Byte]): Unit = RowBuffer.rows(rows, schema.length).foreach(writer.write)

    override def close(): Unit = writer.close()
  }
}
