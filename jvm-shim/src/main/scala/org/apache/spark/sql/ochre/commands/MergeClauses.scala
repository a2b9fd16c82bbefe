package org.apache.spark.sql.ochre.commands

import dev.ochre.wire
import dev.ochre.wire.ErrorClass
import dev.ochre.wire.Clause.Action

import org.apache.spark.sql.AnalysisException
import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.catalyst.plans.Cross
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.table.{Definition, Plans}
import org.apache.spark.sql.ochre.write.{Assigned, Casts, DmlTarget, TableWrite}
import org.apache.spark.sql.types.{StructField, StructType}

/** A WHEN clause. */
private final case class Clause(
    action: Action,
    condition: Option[Expression],
    assigned: Seq[Assigned],
    isStar: Boolean) {
  def encoded: wire.Clause = wire.Clause(action = action, predicate = condition.map(_.toString))
}

/** A MERGE's clauses, resolved by Delta's rules. Spark leaves them alone for tables like ours. */
private final class MergeClauses(
    spark: SparkSession,
    merge: MergeIntoTable,
    target: DmlTarget,
    source: LogicalPlan,
    evolves: Boolean) {
  private val resolver = spark.sessionState.conf.resolver
  private val schema = target.table.schema

  // The source's names would be the view's for some columns and the table's for others.
  if (evolves && target.shownColumns.exists { case (shown, column) => !resolver(shown, column) }) {
    throw Errors.invalid(
      ErrorClass.DELTA_UNSUPPORTED_SOURCE,
      s"A MERGE cannot evolve ${target.table.name} through a view that renames its columns.",
      "MERGE",
      target.table.name)
  }

  // ON goes through the analyzer with the first clauses, since each pass has its price.
  private val search = DeleteAction(Some(merge.mergeCondition))
  private val withOn = resolve(search +: merge.matchedActions, target.plan, source)
  val on: Expression = withOn.head.condition.get
  val matched: Seq[Clause] = withOn.tail
  val notMatched: Seq[Clause] = resolve(merge.notMatchedActions, source)
  val bySource: Seq[Clause] = resolve(merge.notMatchedBySourceActions, target.plan)

  def encoded: wire.Merge = wire.Merge(
    predicate = on.toString,
    matched = matched.map(_.encoded),
    notMatched = notMatched.map(_.encoded),
    notMatchedBySource = bySource.map(_.encoded),
    evolvesWith = if (evolves) takenFromSource.map(TableWrite.schemaJson) else Nil)

  /** A `*` also stands for the columns that the table has gained since the statement's target was made. */
  def assigned(clause: Clause, table: Definition): Seq[Assigned] =
    if (!clause.isStar || evolves) clause.assigned
    else {
      val gained = table.schema.filter(field => Casts.position(schema, field.name).isEmpty)
      clause.assigned ++ gained.flatMap { field =>
        source
          .resolve(Seq(field.name), resolver)
          .map(value => Assigned(Seq(field.name), Some(value)))
      }
    }

  /** Each column and field that is assigned and that the source has, as the source has it. */
  private def takenFromSource: Seq[StructType] = (matched ++ notMatched).flatMap { clause =>
    if (clause.isStar) Seq(source.schema)
    else {
      for ((parents, field) <- clause.assigned.flatMap(assigned => inSource(assigned.path))) yield {
        StructType(
          Seq(parents.foldRight(field)((name, inner) => StructField(name, StructType(Seq(inner))))))
      }
    }
  }.distinct

  private def inSource(path: Seq[String]) =
    try source.schema.findNestedField(path, resolver = resolver)
    catch { case _: AnalysisException => None }

  private def resolve(actions: Seq[MergeAction], scope: LogicalPlan*): Seq[Clause] = {
    def assignments(action: MergeAction) = action match {
      case update: UpdateAction => update.assignments
      case insert: InsertAction => insert.assignments
      case _ => Nil
    }
    val written = actions.flatMap(action => action.condition ++ assignments(action).map(_.value))
    val resolved = Plans.resolve(spark, written, scope: _*).iterator
    actions.map { action =>
      val site = new Site(action, scope)
      val condition = action.condition.map(_ => checkedCondition(resolved.next(), site))
      val assigned = assignments(action).map { assignment =>
        val value = Some(resolved.next()).filterNot(Assigned.isDefaultKeyword)
        Assigned(path(assignment.key, site), value.map(checkedValue(_, site.scope, site.clause)))
      }
      action match {
        case _: DeleteAction => Clause(Action.Delete, condition, Nil, isStar = false)
        case _: UpdateAction => Clause(Action.Update, condition, assigned, isStar = false)
        case _: InsertAction => Clause(Action.Insert, condition, assigned, isStar = false)
        case _: UpdateStarAction => Clause(Action.Update, condition, star(site), isStar = true)
        case _ => Clause(Action.Insert, condition, star(site), isStar = true)
      }
    }
  }

  /** With evolution `*` is the source's columns. Without, it is the target's, bar computed ones. */
  private def star(site: Site): Seq[Assigned] =
    if (evolves) source.output.map(column => Assigned(Seq(column.name), Some(column)))
    else {
      target.shownColumns.flatMap { case (shown, column) =>
        source.resolve(Seq(shown), resolver) match {
          case None if target.table.planned.definition.told.computedColumns.contains(column) => None
          case None => throw unresolved(UnresolvedAttribute.quoted(shown), Seq(source), site.clause)
          case value => Some(Assigned(Seq(column), value))
        }
      }
    }

  private def path(key: Expression, site: Site): Seq[String] = key match {
    case UnresolvedAttribute(names) =>
      val known =
        try target.plan.resolve(names, resolver).flatMap(Assigned.pathOf(_, target))
        catch { case _: AnalysisException if evolves => None }
      // A new column or field, perhaps after the target's name or alias.
      val fresh = names.tails.take(names.length).find { rest =>
        val qualifier = names.dropRight(rest.length)
        inSource(rest).isDefined && (qualifier.isEmpty || Casts
          .position(schema, qualifier.head)
          .isEmpty)
      }
      known
        .orElse(fresh.filter(_ => evolves))
        .getOrElse(throw unresolved(key, Seq(target.plan), site.clause))
    case _ =>
      Assigned.pathOf(key, target).getOrElse(throw unresolved(key, Seq(target.plan), site.clause))
  }

  private def checkedValue(
      value: Expression,
      scope: Seq[LogicalPlan],
      place: String): Expression = {
    val visible = AttributeSet(scope.flatMap(side => side.output ++ side.metadataOutput))
    value.collectFirst {
      case column: UnresolvedAttribute => throw unresolved(column, scope, place)
      case column: AttributeReference if !visible.contains(column) =>
        throw unresolved(column, scope, place)
    }
    // Spark words the rest best: unknown functions, and arguments of the wrong type.
    if (!value.resolved) {
      Plans.analyze(
        spark,
        Project(Seq(Alias(value, "value")()), scope.reduce(Join(_, _, Cross, None, JoinHint.NONE))))
      throw unresolved(value, scope, place)
    }
    value
  }

  private def checkedCondition(written: Expression, site: Site): Expression = {
    def refuse(errorClass: ErrorClass, what: String, shown: String) = throw Errors.invalid(
      errorClass,
      s"$what are not supported in the conditions of a MERGE (${written.sql}).",
      s"${site.condition} of MERGE operation",
      shown)
    if (written.exists(_.isInstanceOf[PlanExpression[_]]))
      refuse(ErrorClass.DELTA_UNSUPPORTED_SUBQUERY, "Subqueries", written.sql)
    checkedValue(written, site.scope, site.condition)
    if (!written.deterministic)
      refuse(
        ErrorClass.DELTA_NON_DETERMINISTIC_FUNCTION_NOT_SUPPORTED,
        "Non-deterministic functions",
        s"(condition = ${written.sql}).")
    if (written.exists(_.isInstanceOf[AggregateExpression]))
      refuse(
        ErrorClass.DELTA_AGGREGATION_NOT_SUPPORTED,
        "Aggregate functions",
        s"(condition = ${written.sql})")
    written
  }

  /** Where in the statement an expression stands, as errors call it, and what it can see. */
  private final class Site(action: MergeAction, val scope: Seq[LogicalPlan]) {
    private val verb = action match {
      case _: DeleteAction => "DELETE"
      case _: UpdateAction | _: UpdateStarAction => "UPDATE"
      case _ => "INSERT"
    }

    def clause: String = s"$verb clause"

    def condition: String = if (action eq search) "search condition" else s"$verb condition"
  }

  private def unresolved(
      expression: Expression,
      scope: Seq[LogicalPlan],
      place: String): Throwable = {
    val columns = scope.flatMap(_.output).map(_.qualifiedName).mkString(", ")
    Errors.invalid(
      ErrorClass.DELTA_MERGE_UNRESOLVED_EXPRESSION,
      s"Cannot resolve ${expression.sql} in the $place, given the columns $columns.",
      expression.sql,
      place,
      columns)
  }
}
