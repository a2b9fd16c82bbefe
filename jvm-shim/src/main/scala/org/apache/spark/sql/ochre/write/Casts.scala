package org.apache.spark.sql.ochre.write

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.internal.SQLConf.StoreAssignmentPolicy
import org.apache.spark.sql.ochre.bridge.{Errors, Settings}
import org.apache.spark.sql.ochre.compat.Catalyst
import org.apache.spark.sql.types._

/**
 * Brings a value to a column's type, matching struct fields by name at any depth.
 *
 * @param isInsert
 *   overflow is then Spark's error for INSERT, and otherwise delta-spark's for assignments
 * @param fields
 *   how far a struct may differ from the column's
 */
final class Casts private (conf: SQLConf, isInsert: Boolean, fields: Casts.Fields) {
  import Casts.Fields

  /** A field that `value` lacks keeps what it is in `old`, or else becomes null. */
  def to(
      value: Expression,
      target: DataType,
      column: String,
      old: Option[Expression] = None): Expression =
    (value.dataType, target) match {
      case (from, _) if DataTypeUtils.equalsIgnoreNullability(from, target) => value
      case (NullType, _) if value.isInstanceOf[Literal] => Literal(null, target.asNullable)
      // It has no value, but must run: it may be there to raise an error.
      case (NullType, _) => Cast(value, target.asNullable, Some(conf.sessionLocalTimeZone))
      case (_: StructType, _: StructType) if fields == Fields.ByPosition =>
        cast(value, target.asNullable, column)
      case (_: StructType | _: MapType, _: StructType | _: MapType) if !value.deterministic =>
        // Each part would evaluate it anew. As an array's element it is evaluated once.
        val variable = NamedLambdaVariable("value", value.dataType, nullable = true)
        val converted = LambdaFunction(to(variable, target, column, old), Seq(variable))
        GetArrayItem(ArrayTransform(CreateArray(Seq(value)), converted), Literal(0))
      case (from: StructType, struct: StructType) => toStruct(value, from, struct, column, old)
      case (from: ArrayType, array: ArrayType) =>
        elements(value, from.elementType, array.elementType, column)
      case (from: MapType, map: MapType) =>
        MapFromArrays(
          elements(MapKeys(value), from.keyType, map.keyType, column),
          elements(MapValues(value), from.valueType, map.valueType, column))
      case (from: UserDefinedType[_], _) if from.sqlType == target => UnwrapUDT(value)
      // Both are stored alike, and the rows go to the core as bytes.
      case (from, udt: UserDefinedType[_])
          if DataTypeUtils.equalsIgnoreNullability(from, udt.sqlType) =>
        value
      case _ => cast(value, target.asNullable, column)
    }

  private def toStruct(
      value: Expression,
      from: StructType,
      target: StructType,
      column: String,
      old: Option[Expression]): Expression = {
    val byName = target.map(field => Casts.position(from, field.name))
    val positions =
      if (fields == Fields.AsMany && from.length == target.length && byName.contains(None))
        target.indices.map(Some(_))
      else byName
    val (lacksSome, hasOthers) = (positions.contains(None), positions.flatten.length < from.length)
    val needsAll = fields == Fields.Same || fields == Fields.AsMany
    if ((lacksSome && needsAll) || (hasOthers && fields != Fields.Any)) {
      val message =
        s"Cannot cast ${from.simpleString} to ${target.simpleString}. All nested columns must match."
      throw Errors.invalid(
        ErrorClass.DELTA_UPDATE_SCHEMA_MISMATCH_EXPRESSION,
        message,
        from.catalogString,
        target.catalogString)
    }
    val parts = target.zip(positions).zipWithIndex.flatMap { case ((field, position), at) =>
      val before = old.map(GetStructField(_, at))
      val part = position.map(at =>
        to(GetStructField(value, at), field.dataType, s"$column.${field.name}", before))
      Seq(
        Literal(field.name),
        part.orElse(before).getOrElse(Literal(null, field.dataType.asNullable)))
    }
    val struct = CreateNamedStruct(parts)
    val keepsOldFields = old.filter(_ => lacksSome)
    val isNull =
      keepsOldFields.foldLeft[Expression](IsNull(value))((is, old) => And(is, IsNull(old)))
    If(isNull, Literal(null, struct.dataType), struct)
  }

  private def elements(array: Expression, from: DataType, target: DataType, column: String) = {
    val element = NamedLambdaVariable("element", from, nullable = true)
    ArrayTransform(array, LambdaFunction(to(element, target, column), Seq(element)))
  }

  private def cast(value: Expression, target: DataType, column: String): Expression = {
    val zone = Some(conf.sessionLocalTimeZone)
    def followsAnsiMode =
      Settings.deltaFlag(conf, "updateAndMergeCastingFollowsAnsiEnabledFlag", default = false)
    conf.storeAssignmentPolicy match {
      case _ if !isInsert && followsAnsiMode =>
        Cast(value, target, zone, EvalMode.fromSQLConf(conf))
      case StoreAssignmentPolicy.LEGACY => Cast(value, target, zone, EvalMode.LEGACY)
      case StoreAssignmentPolicy.STRICT => UpCast(value, target)
      case _ =>
        val cast = Cast(value, target, zone, EvalMode.ANSI)
        val mayOverflow =
          value.dataType.isInstanceOf[NumericType] && target.isInstanceOf[NumericType] &&
            !Cast.canUpCast(value.dataType, target)
        if (!mayOverflow) cast
        else if (isInsert) CheckOverflowInTableInsert(cast, column)
        else
          OnOverflow(
            cast,
            Seq(s""""${value.dataType.sql}"""", s""""${target.sql}"""", s"`$column`"))
    }
  }
}

object Casts {
  private sealed trait Fields

  private object Fields {
    case object Same extends Fields

    /** By name if the names are the same, and otherwise by position. */
    case object AsMany extends Fields
    case object Fewer extends Fields
    case object Any extends Fields
    case object ByPosition extends Fields
  }

  /** The table has already taken on the fields that it lacked. */
  def ofInserts(conf: SQLConf): Casts = new Casts(conf, isInsert = true, Fields.Any)

  /** With `acceptsOtherNames`, a struct whose names are not the column's goes by position. */
  def ofAssignments(conf: SQLConf, evolves: Boolean, acceptsOtherNames: Boolean): Casts = {
    val isByName =
      Settings.deltaFlag(conf, "resolveMergeUpdateStructsByName.enabled", default = true)
    val fields =
      if (evolves) Fields.Fewer
      else if (!isByName) Fields.ByPosition
      else if (acceptsOtherNames) Fields.AsMany
      else Fields.Same
    new Casts(conf, isInsert = false, fields)
  }

  /** For a column whose struct has gained fields since a statement was planned. */
  def betweenVersions(conf: SQLConf): Casts = new Casts(conf, isInsert = false, Fields.Any)

  /** Whether the first columns already are the table's, with each of its fields under its own name. */
  def hasTableNames(from: StructType, target: StructType): Boolean = {
    def holds(from: DataType, target: DataType): Boolean = (from, target) match {
      case (from: StructType, target: StructType) =>
        target.forall(field =>
          from.getFieldIndex(field.name).exists(at => holds(from(at).dataType, field.dataType)))
      case (from: ArrayType, target: ArrayType) => holds(from.elementType, target.elementType)
      case (from: MapType, target: MapType) =>
        holds(from.keyType, target.keyType) && holds(from.valueType, target.valueType)
      case _ => from == target
    }
    from.fieldNames.startsWith(target.fieldNames) && holds(from, target)
  }

  /** Delta matches names ignoring case, whatever the session says. */
  def position(struct: StructType, name: String): Option[Int] =
    struct.getFieldIndex(name).orElse(Catalyst.positionIgnoringCase(struct, name))

  /** `from` with its fields renamed, by position, to those of `target`. Extra ones keep their names. */
  def renamedByPosition(from: StructType, target: StructType, table: String): StructType = {
    def inside(from: DataType, target: DataType): DataType = (from, target) match {
      case (from: StructType, target: StructType) => renamedByPosition(from, target, table)
      case (from: ArrayType, target: ArrayType) =>
        from.copy(elementType = inside(from.elementType, target.elementType))
      case (from: MapType, target: MapType) =>
        MapType(
          inside(from.keyType, target.keyType),
          inside(from.valueType, target.valueType),
          from.valueContainsNull)
      case _ => from
    }
    if (from.length < target.length) {
      throw Errors.invalid(
        ErrorClass.DELTA_INSERT_COLUMN_ARITY_MISMATCH,
        s"Cannot write to '$table', not enough data columns: ${target.simpleString} has ${target.length}, and the data has ${from.length}.",
        table,
        "not enough data columns",
        target.length,
        from.length)
    }
    StructType(from.zip(target).map { case (field, named) =>
      field.copy(name = named.name, dataType = inside(field.dataType, named.dataType))
    } ++ from.drop(target.length))
  }
}
