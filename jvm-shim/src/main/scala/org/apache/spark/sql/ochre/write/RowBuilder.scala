package org.apache.spark.sql.ochre.write

import scala.collection.mutable

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.analysis.{UnresolvedAttribute, UnresolvedExtractValue}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.Literal.{FalseLiteral, TrueLiteral}
import org.apache.spark.sql.catalyst.plans.logical.{
  LocalRelation,
  LogicalPlan,
  Project,
  SubqueryAlias
}
import org.apache.spark.sql.catalyst.util.{CharVarcharUtils, toPrettySQL}
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.table.Plans
import org.apache.spark.sql.types._

/** A column's value, and the condition under which it was given and is not to be generated. */
final case class ColumnValue(value: Expression, isGiven: Expression = TrueLiteral) {
  def isEverGiven: Boolean = isGiven.exists(_ == TrueLiteral)
}

/** A condition that each row must meet, over the table's columns by name. */
final case class RowCheck(condition: Expression, refusal: RowCheck.Refusal)

object RowCheck {

  /** `about` gives the error's parameters, from the row's values. */
  final case class Refusal(errorClass: ErrorClass, description: String)(
      about: String => Seq[String]) {
    def error(values: String): Throwable =
      Errors.invalid(
        errorClass,
        s"$description violated by row with values:$values",
        about(values.stripPrefix("\n")): _*)
  }
}

/** The condition of a selective overwrite, in which the table may have an alias. */
final case class OverwriteCheck(check: RowCheck, alias: Option[String])

/** Completes and checks rows on their way into a table, by the rules that the core gives. */
final class RowBuilder(spark: SparkSession, target: Target) {
  private val schema = target.definition.schema
  private val parser = spark.sessionState.sqlParser
  private val generatedIdentities = mutable.LinkedHashSet.empty[String]

  /** The identity columns for which `inserted` has made values up. */
  def generated: Seq[String] = generatedIdentities.toSeq

  /**
   * A column of a new row.
   *
   * @param clause
   *   which of how many places in one statement inserts the row
   */
  def inserted(
      field: StructField,
      value: Option[Expression],
      clause: (Int, Int) = (0, 1)): ColumnValue = {
    val fill = target.fill(field.name)
    (value, fill.flatMap(_.identity)) match {
      case (Some(_), Some(identity)) if !identity.allowsExplicit =>
        throw Errors.invalid(
          ErrorClass.DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED,
          s"Providing values for GENERATED ALWAYS AS IDENTITY column ${field.name} is not supported.",
          field.name)
      case (Some(value), _) => ColumnValue(value)
      case (None, Some(identity)) =>
        generatedIdentities += field.name
        ColumnValue(IdentityValue(identity.next, identity.step, clause._1, clause._2))
      case (None, None) => ColumnValue(default(field), FalseLiteral)
    }
  }

  def default(field: StructField): Expression = {
    val sql = target.fill(field.name).flatMap(_.defaultSql)
    val value = sql.map(sql => Cast(parser.parseExpression(sql), field.dataType.asNullable))
    Plans.resolve(spark, value.toSeq).headOption.getOrElse(Literal(null, field.dataType.asNullable))
  }

  /** What `build` will give the partition columns, leaving out any that could come out otherwise if computed again. */
  def partitionKeys(values: Seq[ColumnValue]): Seq[Expression] = {
    def valueOf(name: String) = Casts.position(schema, name).map(values)
    val keys = target.definition.partitionColumns.map { name =>
      val column = valueOf(name).get
      target.fill(name).flatMap(_.generated).fold(column.value) { sql =>
        val formula = parser.parseExpression(sql).transformUp {
          case named @ UnresolvedAttribute(first +: fields) =>
            valueOf(first).fold[Expression](named)(whole =>
              fields.foldLeft(whole.value)((struct, field) =>
                UnresolvedExtractValue(struct, Literal(field))))
        }
        If(column.isGiven, column.value, Cast(formula, schema(name).dataType.asNullable))
      }
    }
    keys.filterNot(_.exists(part =>
      part.isInstanceOf[PlanExpression[_]] || (part.resolved && !part.deterministic)))
  }

  /**
   * A plan with the table's columns in order, followed by `carried`.
   *
   * @param isWritten
   *   rows for which it is false only pass through
   * @param surelyRead
   *   the position of a column that the query above is sure to read
   */
  def build(
      child: LogicalPlan,
      values: Seq[ColumnValue],
      overwrite: Option[OverwriteCheck] = None,
      carried: Seq[Attribute] = Nil,
      isWritten: Expression = TrueLiteral,
      surelyRead: Int = 0): LogicalPlan = {
    val formulas = schema.map(field => target.fill(field.name).flatMap(_.generated))
    val named = schema.zip(values).map { case (field, column) => Alias(column.value, field.name)() }
    val checks = lengthChecks ++ constraintChecks(formulas)
    if (checks.isEmpty && overwrite.isEmpty) {
      Project(named ++ carried, child)
    } else {
      val written = Alias(isWritten, "__ochre_is_written")()
      val computes = values.zipWithIndex.collect {
        case (column, at) if formulas(at).isDefined =>
          at -> Alias(And(isWritten, Not(column.isGiven)), s"__ochre_computes_$at")()
      }.toMap
      val asGiven = Project(named ++ carried ++ computes.values :+ written, child)
      val computed = named.zipWithIndex.map { case (column, at) =>
        formulas(at).fold[NamedExpression](column.toAttribute) { sql =>
          val formula = Cast(parser.parseExpression(sql), schema(at).dataType.asNullable)
          Alias(If(computes(at).toAttribute, formula, column.toAttribute), column.name)()
        }
      }
      val complete =
        Plans.analyze(spark, Project(computed ++ carried :+ written.toAttribute, asGiven))
      val columns = complete.output.take(schema.length)
      Project(
        checked(
          columns,
          checks ++ overwrite.map(asRead(_, columns)),
          written.toAttribute,
          surelyRead) ++ carried,
        complete)
    }
  }

  /** New rows meet the condition as old ones would: with the CHAR columns padded, as a read pads them. */
  private def asRead(overwrite: OverwriteCheck, columns: Seq[Attribute]): RowCheck = {
    val row: LogicalPlan = LocalRelation(
      columns.zip(schema).map { case (column, field) => column.withMetadata(field.metadata) })
    val (condition, scope) =
      (overwrite.check.condition, overwrite.alias.fold(row)(SubqueryAlias(_, row)))
    val resolved = Plans.resolve(spark, Seq(condition), scope).head
    overwrite.check.copy(condition = resolved.transformUp {
      case column: AttributeReference if column.resolved =>
        CharVarcharUtils.addPaddingForScan(column)
    })
  }

  /** The checks ride on one column: a filter could be pushed to rows that are never written. */
  private def checked(
      columns: Seq[Attribute],
      checks: Seq[RowCheck],
      isWritten: Expression,
      at: Int) = {
    val refusals = checks.map { check =>
      val used =
        check.condition.collect { case column: Attribute => column }.distinct.sortBy(_.name)
      val values = used.flatMap { column =>
        Seq(
          Literal(s"\n - ${column.name} : "),
          Coalesce(Seq(Cast(column, StringType), Literal("null"))))
      }

      val isViolated = And(isWritten, Not(EqualNullSafe(check.condition, TrueLiteral)))
      isViolated -> Refuse(check.refusal, Concat(values), columns(at).dataType)
    }
    (columns: Seq[NamedExpression])
      .updated(at, Alias(CaseWhen(refusals, columns(at)), columns(at).name)())
  }

  private def constraintChecks(formulas: Seq[Option[String]]): Seq[RowCheck] = {
    def violated(name: String, sql: String) =
      RowCheck.Refusal(
        ErrorClass.DELTA_VIOLATE_CONSTRAINT_WITH_VALUES,
        s"CHECK constraint $name $sql")(Seq(name, sql, _))
    val ofFormulas = schema.zip(formulas).collect { case (field, Some(sql)) =>
      val formula = Cast(parser.parseExpression(sql), field.dataType.asNullable)
      val agrees = EqualNullSafe(UnresolvedAttribute.quoted(field.name), formula)
      RowCheck(
        agrees,
        violated(
          "Generated Column",
          s"(${field.name} <=> ${toPrettySQL(parser.parseExpression(sql))})"))
    }
    ofFormulas ++ target.checks.map { check =>
      RowCheck(
        parser.parseExpression(check.sql),
        violated(check.name, toPrettySQL(parser.parseExpression(check.sql))))
    }
  }

  private def lengthChecks: Seq[RowCheck] = for {
    field <- schema
    declared <- CharVarcharUtils.getRawType(field.metadata)
    fits <- fitsLength(UnresolvedAttribute.quoted(field.name), declared)
  } yield {
    val description = s"The char/varchar length limit of ${field.name} (${declared.simpleString})"
    val (sql, label) = (toPrettySQL(fits), s" - ${field.name} : ")
    RowCheck(
      fits,
      RowCheck.Refusal(ErrorClass.DELTA_EXCEED_CHAR_VARCHAR_LIMIT, description)(values =>
        Seq(values.stripPrefix(label), sql)))
  }

  private def fitsLength(value: Expression, declared: DataType): Option[Expression] = {
    def atMost(length: Int) = Some(LessThanOrEqual(Length(value), Literal(length)))
    def each(array: Expression, element: DataType) = {
      val variable = UnresolvedNamedLambdaVariable(
        Seq(UnresolvedNamedLambdaVariable.freshVarName("x")))
      fitsLength(variable, element).map(fits =>
        ArrayForAll(array, LambdaFunction(fits, Seq(variable))))
    }
    val fits = declared match {
      case char: CharType => atMost(char.length)
      case varchar: VarcharType => atMost(varchar.length)
      case ArrayType(element, _) => each(value, element)
      case MapType(key, element, _) =>
        (each(MapKeys(value), key) ++ each(MapValues(value), element)).reduceOption[Expression](And)
      case struct: StructType =>
        val fields = struct.flatMap { field =>
          val part = UnresolvedExtractValue(value, Literal(field.name))
          fitsLength(part, field.dataType)
        }
        fields.reduceOption(And)
      case _ => None
    }
    fits.map(Or(IsNull(value), _))
  }
}
