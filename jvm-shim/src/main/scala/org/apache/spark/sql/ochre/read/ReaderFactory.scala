package org.apache.spark.sql.ochre.read

import java.io.FileNotFoundException

import scala.util.control.NonFatal

import org.apache.spark.TaskContext
import org.apache.spark.rdd.InputFileBlockHolder
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.connector.read.{InputPartition, PartitionReader, PartitionReaderFactory}
import org.apache.spark.sql.execution.datasources.{FilePartition, PartitionedFile}
import org.apache.spark.sql.execution.vectorized.{ColumnVectorUtils, ConstantColumnVector}
import org.apache.spark.sql.ochre.compat.{FileFormats, FileScans}
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}

/** Reads splits with Spark's Parquet reader, then drops deleted rows and adds the other columns. */
private final class ReaderFactory(
    store: Store,
    parquet: ParquetReader,
    outputs: Seq[Expression],
    positionOrdinal: Option[Int],
    fetchesFiles: Boolean,
    ignoresMissingFiles: Boolean,
    ignoresCorruptFiles: Boolean)
    extends PartitionReaderFactory {

  override def supportColumnarReads(partition: InputPartition): Boolean = parquet.isColumnar

  override def createReader(partition: InputPartition): PartitionReader[InternalRow] = {
    val project =
      UnsafeProjection.create(outputs.map(_.transformUp { case SplitValue(at, dataType) =>
        BoundReference(parquet.schema.length + at, dataType, nullable = true)
      }))
    val joined = new JoinedRow
    new SplitsReader[InternalRow, InternalRow](partition)({ (selection, values, rows) =>
      val kept = selection.fold(rows) { isKept =>
        rows.filter(row => isKept(row.getLong(positionOrdinal.get)))
      }
      kept.map(row => project(joined(row, values)))
    })
  }

  override def createColumnarReader(partition: InputPartition): PartitionReader[ColumnarBatch] =
    new SplitsReader[ColumnarBatch, ColumnarBatch](partition)({ (selection, values, batches) =>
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
  private final class SplitsReader[In, Out](partition: InputPartition)(
      complete: (Option[Long => Boolean], InternalRow, Iterator[In]) => Iterator[Out])
      extends PartitionReader[Out] {
    private val splits =
      new ReadAhead(store, partition.asInstanceOf[FilePartition].files, fetchesFiles)
    private var split: PartitionedFile = _
    private var prepared = Option.empty[Prepared]
    private var raw: Iterator[InternalRow] = Iterator.empty
    private var remaining: Iterator[Out] = Iterator.empty
    private var current: Out = _

    override def next(): Boolean = {
      while (!guarded(remaining.hasNext) && splits.hasNext) openNext()
      remaining.hasNext && guarded { current = remaining.next(); true }
    }

    override def get(): Out = current

    override def close(): Unit = {
      closeSplit()
      InputFileBlockHolder.unset()
    }

    private def openNext(): Unit = {
      closeSplit()
      TaskContext.get().killTaskIfInterrupted()
      val next = splits.next()
      prepared = Some(next)
      split = next.split
      InputFileBlockHolder.set(split.urlEncodedPath, split.start, split.length)
      guarded { raw = parquet.read(next.readable.copy(partitionValues = InternalRow.empty)); true }
      remaining = complete(next.isKept, split.partitionValues, raw.asInstanceOf[Iterator[In]])
    }

    private def closeSplit(): Unit = {
      Some(raw).collect { case closeable: AutoCloseable => closeable.close() }
      prepared.foreach(_.close())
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
