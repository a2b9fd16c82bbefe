package org.apache.spark.sql.ochre.read

import scala.collection.compat._
import scala.collection.mutable

import dev.ochre.wire
import dev.ochre.wire.DataFile
import org.apache.hadoop.fs.Path

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.DateTimeUtils.millisToMicros
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.ochre.table.Definition
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.UTF8String

/** The columns that a scan can give beyond the table's own. */
object ExtraColumns {
  val Metadata = "_metadata"

  val ChangeType = "_change_type"
  val OfChanges: StructType = new StructType()
    .add(ChangeType, StringType)
    .add("_commit_version", LongType)
    .add("_commit_timestamp", TimestampType)

  val FileNumber = "__ochre_file"
  val Position = "__ochre_position"
  val RowId = "__ochre_row_id"

  /** What a statement that changes rows needs of each. */
  def ofChangedRows(table: Definition): StructType = StructType(
    (Seq(FileNumber, Position) ++ Option.when(table.told.rowTracking.isDefined)(RowId))
      .map(StructField(_, LongType)))

  def metadataType(table: Definition): StructType = {
    val ofFiles = Seq(
      "file_path" -> StringType,
      "file_name" -> StringType,
      "file_size" -> LongType,
      "file_block_start" -> LongType,
      "file_block_length" -> LongType,
      "file_modification_time" -> TimestampType)
    val isTracked = table.told.rowTracking.isDefined
    val tracked = Seq("row_id", "base_row_id", "default_row_commit_version", "row_commit_version")
    val ofRows = Seq("row_index").filter(_ => isTracked || table.told.mayHaveDeletionVectors) ++
      tracked.filter(_ => isTracked)
    StructType((ofFiles ++ ofRows.map(_ -> LongType)).map { case (name, dataType) =>
      StructField(name, dataType, nullable = false)
    })
  }
}

/** A byte range of a file, with the file's partition as a row. */
private final case class Split(file: DataFile, partition: InternalRow, start: Long, length: Long)

/** A value that is the same for a whole split, by its position among those. */
private final case class SplitValue(ordinal: Int, dataType: DataType)
    extends LeafExpression
    with Unevaluable {
  override def nullable: Boolean = true
}

/**
 * Works out where each column of a scan comes from. `outputs` are made of `BoundReference`s into
 * `fileSchema`, `SplitValue`s, and the structs, sums and choices of those.
 */
private final class Columns(table: Definition, wanted: StructType, selectsRows: Boolean) {
  private val fileFields = mutable.ArrayBuffer.empty[StructField]
  private val splitValues = mutable.ArrayBuffer.empty[(DataType, Split => Any)]

  private lazy val position = stored(ParquetFileFormat.ROW_INDEX_TEMPORARY_COLUMN_NAME, LongType)

  val outputs: Seq[Expression] = wanted.map(source)

  /** Whether an output is made of the row's position. */
  val showsPositions: Boolean = fileFields.exists(isPosition)

  /** Where the row's position is among the file's columns, if it is shown or rows are selected by it. */
  val positionOrdinal: Option[Int] = Option.when(showsPositions || selectsRows)(position.ordinal)

  /** As Spark's reader is asked for them. */
  def fileSchema: StructType = StructType(fileFields.toSeq)

  /** As the core is. */
  def forCore: wire.FileColumns = wire.FileColumns(
    schema = StructType(fileFields.filterNot(isPosition).toSeq).json,
    mapsById = table.told.mapsById)

  private def isPosition(field: StructField) =
    field.name == ParquetFileFormat.ROW_INDEX_TEMPORARY_COLUMN_NAME

  def valuesOf(split: Split): InternalRow = InternalRow.fromSeq(splitValues.map(_._2(split)).toSeq)

  private def stored(field: StructField): BoundReference = {
    if (!fileFields.exists(_.name == field.name)) fileFields += field
    BoundReference(fileFields.lastIndexWhere(_.name == field.name), field.dataType, nullable = true)
  }

  private def stored(name: String, dataType: DataType): BoundReference =
    stored(StructField(name, dataType))

  private def perSplit(dataType: DataType)(value: Split => Any): Expression = {
    splitValues += dataType -> value
    SplitValue(splitValues.length - 1, dataType)
  }

  private def source(field: StructField): Expression =
    table.schema.getFieldIndex(field.name) match {
      case Some(_) if table.partitionColumns.contains(field.name) =>
        val at = table.partitionColumns.indexOf(field.name)
        perSplit(field.dataType)(_.partition.get(at, field.dataType))
      case Some(_) if field.dataType == NullType => perSplit(NullType)(_ => null)
      case Some(at) => stored(physical(field, table.schema(at), table.physicalSchema(at)))
      case None =>
        field.dataType match {
          case metadata: StructType =>
            CreateNamedStruct(metadata.flatMap(part => Seq(Literal(part.name), extra(part.name))))
          case _ => extra(field.name)
        }
    }

  private def extra(name: String): Expression = {
    def text(value: Split => String) = perSplit(StringType)(s => UTF8String.fromString(value(s)))
    def time(millis: DataFile => Long) =
      perSplit(TimestampType)(s => millisToMicros(millis(s.file)))
    def uri(split: Split) = new Path(split.file.path).toUri
    name match {
      case "file_path" => text(uri(_).toString)
      case "file_name" => text(uri(_).getRawPath.split('/').last)
      case "file_size" => number(_.size)
      case "file_block_start" => perSplit(LongType)(_.start)
      case "file_block_length" => perSplit(LongType)(_.length)
      case "file_modification_time" => time(_.modificationTime)
      case "row_index" | ExtraColumns.Position => position
      case "base_row_id" => formula(wire.BaseRowId())
      case "default_row_commit_version" => formula(wire.DefaultCommitVersion())
      case "row_id" | ExtraColumns.RowId => formula(table.told.rowTracking.get.rowId)
      case "row_commit_version" => formula(table.told.rowTracking.get.commitVersion)
      case ExtraColumns.FileNumber => number(_.number.get)
      // In that order, because a data file may have a stray column of this name.
      case ExtraColumns.ChangeType =>
        Coalesce(Seq(text(_.file.change.get.changeType.orNull), stored(name, StringType)))
      case "_commit_version" => number(_.change.get.version)
      case _ => time(_.change.get.timestamp)
    }
  }

  private def number(value: DataFile => Long) = perSplit(LongType)(split => value(split.file))

  /** A number that the log lacks shows as -1. */
  private def formula(of: wire.Formula): Expression = of.asNonEmpty.get match {
    case wire.StoredNumber(column) => stored(column, LongType)
    case wire.BaseRowId() => number(_.baseRowId.getOrElse(-1L))
    case wire.DefaultCommitVersion() => number(_.defaultCommitVersion.getOrElse(-1L))
    case wire.RowPosition() => position
    case wire.Sum(parts) => parts.map(formula).reduce(Add(_, _))
    case wire.FirstPresent(parts) =>
      parts.map(formula).reduceRight((first, rest) => Coalesce(Seq(first, rest)))
  }

  /** The `pruned` part of a table's field, as files have it. */
  private def physical(
      pruned: StructField,
      logical: StructField,
      whole: StructField): StructField = {
    def inside(pruned: DataType, logical: DataType, whole: DataType): DataType =
      (pruned, logical, whole) match {
        case (pruned: StructType, logical: StructType, whole: StructType) =>
          StructType(pruned.map { field =>
            val at = logical.fieldIndex(field.name)
            physical(field, logical(at), whole(at))
          })
        case (ArrayType(pruned, _), ArrayType(logical, _), ArrayType(whole, _)) =>
          ArrayType(inside(pruned, logical, whole))
        case (pruned: MapType, logical: MapType, whole: MapType) =>
          MapType(
            inside(pruned.keyType, logical.keyType, whole.keyType),
            inside(pruned.valueType, logical.valueType, whole.valueType))
        case _ => whole
      }
    StructField(
      whole.name,
      inside(pruned.dataType, logical.dataType, whole.dataType),
      metadata = if (table.told.mapsById) whole.metadata else Metadata.empty)
  }
}
