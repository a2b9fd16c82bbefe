package org.apache.spark.sql.ochre.write

import scala.collection.compat._

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.analysis.NamedRelation
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.objects.StaticInvoke
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.types.DataTypeUtils
import org.apache.spark.sql.catalyst.util.CharVarcharUtils
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.read.{ExtraColumns, OchreTable}
import org.apache.spark.sql.ochre.table.{Attempt, Plans, Snapshot}
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/** A target that is a DataFrame or a temporary view. Spark leaves the assignments to it alone. */
final case class IndirectTarget(child: LogicalPlan) extends UnaryNode with NamedRelation {
  override def name: String = "target"
  override def output: Seq[Attribute] = child.output
  override def skipSchemaResolution: Boolean = true
  override protected def withNewChildInternal(plan: LogicalPlan): IndirectTarget = copy(plan)
}

/** What a statement changes: a table, perhaps under aliases and views that only pass columns on. */
final case class DmlTarget(
    plan: LogicalPlan,
    table: OchreTable,
    isIndirect: Boolean = false,
    justListed: Option[Snapshot] = None) {
  def isView: Boolean = plan.exists(_.isInstanceOf[View])

  /** As the target of the statement being analyzed. Fails for a permanent view, whose users may have no right to the table behind it. */
  def changeable(operation: String): DmlTarget = {
    plan.collectFirst { case view: View if !view.isTempView => view.desc.qualifiedName }.foreach {
      view =>
        throw Errors.invalid(
          ErrorClass.DELTA_UNSUPPORTED_SOURCE,
          s"$operation needs a table, and $view is a view.",
          operation,
          view)
    }
    copy(justListed = table.planned.ifJustListed)
  }

  /** The table's column that an attribute of `plan` is. */
  def columnOf(attribute: Attribute): Option[String] = columns.get(attribute)

  @transient private lazy val columns = DmlTarget.columnsOf(plan)

  /** Each column of the table that `plan` shows: its name there, and its name in the table. */
  def shownColumns: Seq[(String, String)] =
    plan.output.flatMap(shown => columnOf(shown).map(shown.name -> _))

  /** The target as of an attempt's version, with each row's place and its whole old value. */
  def bind(attempt: Attempt): BoundTarget = {
    val base = attempt.base.getOrElse(throw Errors.notADeltaTable(table.name))
    base.checkReadableAs(table.planned.definition)
    val schema = CharVarcharUtils.replaceCharVarcharWithStringInSchema(base.definition.schema)
    val place = DataTypeUtils.toAttributes(ExtraColumns.ofChangedRows(base.definition))
    var old = Seq.empty[Attribute]
    def extend(node: LogicalPlan): LogicalPlan = node match {
      case relation: DataSourceV2Relation =>
        // A struct may have gained fields since the statement was planned. They must survive too.
        val current = DataTypeUtils.toAttributes(schema).map { column =>
          relation.output
            .find(known => known.name == column.name && known.dataType == column.dataType)
            .getOrElse(column)
        }
        val visible = relation.output.map { known =>
          current
            .find(column => column.name == known.name && column.exprId != known.exprId)
            .fold[NamedExpression](known) { grown =>
              val casts = Casts.betweenVersions(node.conf)
              Alias(casts.to(grown, known.dataType, known.name), known.name)(known.exprId)
            }
        }
        val copies = current.zipWithIndex.map { case (column, at) =>
          Alias(column, s"__ochre_old_$at")()
        }
        old = copies.map(_.toAttribute)
        val output =
          current ++ relation.output.filter(_.metadata.contains("__metadata_col")) ++ place
        val scanned = table.changedBy(base, attempt)
        Project(
          visible ++ copies ++ place,
          DataSourceV2Relation(scanned, output, None, None, CaseInsensitiveStringMap.empty))
      case Project(columns, child) =>
        val extended = extend(child)
        Project(columns ++ old ++ place, extended)
      case SubqueryAlias(alias, child) => SubqueryAlias(alias, extend(child))
      case view => extend(view.children.head)
    }
    val extended = extend(plan)
    BoundTarget(extended, schema.fieldNames.toSeq.zip(old).toMap, place(0), place(1), place.lift(2))
  }
}

/** `old` has each of the table's columns by name. */
final case class BoundTarget(
    plan: LogicalPlan,
    old: Map[String, Attribute],
    file: Attribute,
    position: Attribute,
    rowId: Option[Attribute]) {

  /** Its rows that meet a condition, unless that depends on more than the row. */
  def repeatablyWhere(condition: Expression): Option[LogicalPlan] =
    Option.when(condition.deterministic && !SubqueryExpression.hasSubquery(condition))(
      Filter(condition, plan))
}

object DmlTarget {
  def find(plan: LogicalPlan): Option[DmlTarget] = plan match {
    case IndirectTarget(child) => find(child).map(_.copy(isIndirect = true))
    case _ => Option.when(plan.resolved)(plan).flatMap(tableOf).map(DmlTarget(plan, _))
  }

  /** The table itself, which must exist, as of an attempt's version. */
  def of(attempt: Attempt, alias: Option[String]): DmlTarget = {
    val table = OchreTable.at(attempt.base.get)
    val relation: LogicalPlan = DataSourceV2Relation.create(table, None, None)
    // The analyzer pads CHAR columns, and gives them new attributes in doing so.
    DmlTarget(Plans.analyze(attempt.spark, alias.fold(relation)(SubqueryAlias(_, relation))), table)
  }

  private def tableOf(plan: LogicalPlan): Option[OchreTable] = plan match {
    case relation: DataSourceV2Relation =>
      Some(relation.table).collect { case own: OchreTable => own }
    case _: SubqueryAlias | _: View => tableOf(plan.children.head)
    case Project(columns, child) if columns.forall(passedOn(_).isDefined) => tableOf(child)
    case _ => None
  }

  /** The column that an expression only renames, or pads as CHAR columns are when read. */
  private def passedOn(expression: Expression): Option[Attribute] = expression match {
    case column: Attribute => Some(column)
    case Alias(child, _) => passedOn(child)
    case cast: Cast if DataTypeUtils.equalsIgnoreNullability(cast.child.dataType, cast.dataType) =>
      passedOn(cast.child)
    case padded if padded.references.size == 1 && padded.exists {
          case call: StaticInvoke => call.functionName == "readSidePadding"
          case _ => false
        } =>
      padded.references.headOption
    case _ => None
  }

  private def columnsOf(plan: LogicalPlan): AttributeMap[String] = plan match {
    case relation: DataSourceV2Relation =>
      val own = relation.output.filterNot(_.metadata.contains("__metadata_col"))
      AttributeMap(own.map(column => column -> column.name))
    case Project(shown, child) =>
      val below = columnsOf(child)
      AttributeMap(shown.flatMap(it => passedOn(it).flatMap(below.get).map(it.toAttribute -> _)))
    case other => columnsOf(other.children.head)
  }
}
