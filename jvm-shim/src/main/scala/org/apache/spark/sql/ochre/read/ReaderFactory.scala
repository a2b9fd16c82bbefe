package org.apache.spark.sql.ochre.read

import java.io.FileNotFoundException

import scala.collection.compat._
import scala.jdk.CollectionConverters._
import scala.util.control.NonFatal

import dev.ochre.wire

import org.apache.spark.TaskContext
import org.apache.spark.paths.SparkPath
import org.apache.spark.rdd.InputFileBlockHolder
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.connector.metric.CustomTaskMetric
import org.apache.spark.sql.connector.read.{InputPartition, PartitionReader, PartitionReaderFactory}
import org.apache.spark.sql.execution.datasources.{FilePartition, PartitionedFile}
import org.apache.spark.sql.execution.vectorized.{ColumnVectorUtils, ConstantColumnVector}
import org.apache.spark.sql.ochre.bridge.Wire
import org.apache.spark.sql.ochre.compat.{FileFormats, FileScans}
import org.apache.spark.sql.ochre.storage.{FetchedFileSystem, Store}
import org.apache.spark.sql.types.{DataType, LongType}
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}

/**
 * Takes the rows of each split from the core, or else from Spark's Parquet reader without the deleted ones,
 * and adds the columns that files do not hold.
 *
 * @param positionOrdinal
 *   where a row's position is among the columns of `parquet`
 */
private final class ReaderFactory(
    store: Store,
    request: wire.ScanRequest,
    parquet: ParquetReader,
    outputs: Seq[Expression],
    positionOrdinal: Option[Int],
    ignoresMissingFiles: Boolean,
    ignoresCorruptFiles: Boolean)
    extends PartitionReaderFactory {

  /** Which positions of a file are read, unless all are. */
  private type Selection = Option[Long => Boolean]

  /** The core gives positions last. */
  private val nativeTypes: Seq[DataType] =
    parquet.schema.indices.filterNot(positionOrdinal.contains).map(parquet.schema(_).dataType) ++
      Seq(LongType).filter(_ => request.wantsPositions)

  override def supportColumnarReads(partition: InputPartition): Boolean = parquet.isColumnar

  override def createReader(partition: InputPartition): PartitionReader[InternalRow] = {
    val project =
      UnsafeProjection.create(outputs.map(_.transformUp { case SplitValue(at, dataType) =>
        BoundReference(parquet.schema.length + at, dataType, nullable = true)
      }))
    val joined = new JoinedRow
    new SplitsReader[InternalRow](partition, _.rowIterator.asScala)({ (selection, values, rows) =>
      val kept = selection.fold(rows) { isKept =>
        rows.filter(row => isKept(row.getLong(positionOrdinal.get)))
      }
      kept.map(row => project(joined(row, values)))
    })
  }

  override def createColumnarReader(partition: InputPartition): PartitionReader[ColumnarBatch] =
    new SplitsReader[ColumnarBatch](partition, Iterator.single)({ (selection, values, batches) =>
      batches
        .map { batch =>
          val vectors = outputs.map(vector(_, batch, values)).toArray
          selection.fold(new ColumnarBatch(vectors, batch.numRows)) { isKept =>
            val positions = batch.column(positionOrdinal.get)
            val rows = new Array[Int](batch.numRows)
            var (row, kept) = (0, 0)
            while (row < rows.length) {
              rows(kept) = row
              if (isKept(positions.getLong(row))) kept += 1
              row += 1
            }
            val selected =
              if (kept == rows.length) vectors else vectors.map(new SelectedVector(_, rows))
            new ColumnarBatch(selected.toArray[ColumnVector], kept)
          }
        }
        .filter(_.numRows > 0)
    })

  /** With the columns that Spark's reader would give. */
  private def asBatch(rows: wire.NativeRows): ColumnarBatch = {
    val native = NativeVector.all(nativeTypes, rows)
    val (stored, positions) =
      if (request.wantsPositions) (native.init, native.last)
      else (native, new ConstantColumnVector(rows.count, LongType))
    new ColumnarBatch(positionOrdinal.fold(stored)(stored.patch(_, Seq(positions), 0)), rows.count)
  }

  private def vector(
      output: Expression,
      batch: ColumnarBatch,
      values: InternalRow): ColumnVector = {
    def of(part: Expression) = vector(part, batch, values)
    output match {
      case column: BoundReference => batch.column(column.ordinal)
      case SplitValue(at, dataType) =>
        val constant = new ConstantColumnVector(batch.numRows, dataType)
        if (values.isNullAt(at)) constant.setNull()
        else ColumnVectorUtils.populate(constant, values, at)
        constant
      case struct: CreateNamedStruct =>
        new StructVector(struct.dataType, struct.valExprs.map(of).toIndexedSeq)
      case Coalesce(Seq(first, second)) => new CoalescedVector(of(first), of(second))
      case sum => new SumVector(of(sum.children.head), of(sum.children.last))
    }
  }

  /** Goes through a partition's splits, with one open at a time. */
  private final class SplitsReader[T](
      partition: InputPartition,
      ofNative: ColumnarBatch => Iterator[T])(
      complete: (Selection, InternalRow, Iterator[T]) => Iterator[T])
      extends PartitionReader[T] {
    private val splits = partition.asInstanceOf[FilePartition].files
    private val native = new NativeScan(store, splits, request)
    private var split: PartitionedFile = _
    private var copy = Option.empty[FetchedFileSystem.Shown]
    private var raw: Iterator[InternalRow] = Iterator.empty
    private var remaining: Iterator[T] = Iterator.empty
    private var current: T = _

    override def next(): Boolean = {
      while (!guarded(remaining.hasNext) && step()) {}
      remaining.hasNext && guarded { current = remaining.next(); true }
    }

    override def get(): T = current

    override def currentMetricsValues: Array[CustomTaskMetric] = native.metrics

    override def close(): Unit = {
      try closeSplit()
      finally native.close()
      InputFileBlockHolder.unset()
    }

    /** False at the end. */
    private def step(): Boolean = {
      closeSplit()
      TaskContext.get().killTaskIfInterrupted()
      native.next().exists { step =>
        if (split ne splits(step.split)) {
          split = splits(step.split)
          InputFileBlockHolder.set(split.urlEncodedPath, split.start, split.length)
        }
        remaining = step.outcome.asNonEmpty.get match {
          case rows: wire.NativeRows =>
            complete(None, split.partitionValues, ofNative(asBatch(rows)))
          case declined: wire.Declined => readWithSpark(declined)
        }
        true
      }
    }

    private def readWithSpark(declined: wire.Declined): Iterator[T] = {
      val (positions, listsKeptRows) =
        (Wire.bitmap(declined.positions), NativeScan.fileOf(split).only.isDefined)
      val selection = Option.when(listsKeptRows || !positions.isEmpty) { (row: Long) =>
        positions.contains(row) == listsKeptRows
      }
      copy = declined.content.map(it =>
        new FetchedFileSystem.Shown(split.toPath.getName, it.toByteArray))
      val path = copy.fold(split.filePath)(shown => SparkPath.fromPath(shown.path))
      guarded {
        raw = parquet.read(split.copy(partitionValues = InternalRow.empty, filePath = path))
        true
      }
      complete(selection, split.partitionValues, raw.asInstanceOf[Iterator[T]])
    }

    private def closeSplit(): Unit = {
      Some(raw).collect { case closeable: AutoCloseable => closeable.close() }
      copy.foreach(_.close())
      raw = Iterator.empty
      remaining = Iterator.empty
    }

    private def guarded(step: => Boolean): Boolean =
      try step
      catch {
        case _: StackOverflowError => throw ParquetReader.tooDeep(split.urlEncodedPath)
        case NonFatal(cause) if isIgnored(cause) =>
          closeSplit()
          false
        case NonFatal(cause) => throw FileScans.failure(split.urlEncodedPath, cause)
      }

    private def isIgnored(cause: Throwable) = cause match {
      case _: FileNotFoundException => ignoresMissingFiles
      case _ => ignoresCorruptFiles && FileFormats.isCorruption(cause)
    }
  }
}
