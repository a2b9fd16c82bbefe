package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.catalyst.planning.ExtractEquiJoinKeys
import org.apache.spark.sql.catalyst.plans._
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{DataType, DecimalType, StructType}

/**
 * Some rows that come from one table, among whose keys are all those of a join's side.
 *
 * @param cost
 *   how many rows of a scan take as long as finding them
 * @param selective
 *   the filters that make them few
 */
private final class KeySource(
    rows: => LogicalPlan,
    key: Attribute,
    val cost: Long,
    selective: Seq[Expression]) {

  /** Only a larger table is worth narrowing, or one as large where only this side is narrowed already. */
  def leastRowsOf(target: LogicalPlan): Long =
    if (selective.exists(_.isInstanceOf[JoinedTo]) && !target.exists(KeySource.marks(_).nonEmpty))
      cost
    else cost + 1

  /** Whether they are few only because `target` has narrowed them, so that they have no news for it. */
  def echoes(target: LogicalPlan): Boolean = selective.forall {
    case mark: JoinedTo => target.output.exists(_.exprId == mark.sourceKey)
    case _ => false
  }

  def keys: ScalarSubquery = {
    val collected = Alias(CollectKeys(key).toAggregateExpression(), "keys")()
    ScalarSubquery(Aggregate(Nil, Seq(collected), Project(Seq(key), rows)))
  }
}

private object KeySource extends PredicateHelper {

  /** The keys of all tasks meet in one. */
  private val MostRows = 32L << 20

  /** The query shares its shuffle with the subquery, which is left with this part of the work. */
  private val ShareOfLastStep = 8

  /** The cheapest for a column of a join's side. */
  def of(plan: LogicalPlan, key: Attribute): Option[KeySource] = plan match {
    case OverScan(scanned) => filteredRows(scanned, key)
    case _ =>
      val deeper = below(plan, key).toSeq
        .flatMap(_ +: equalInJoin(plan, key).toSeq)
        .flatMap { case (child, column) => of(child, column) }
      (deeper ++ filteredGroups(plan, key)).minByOption(_.cost)
  }

  def marks(plan: LogicalPlan): Seq[JoinedTo] = plan match {
    case filter: Filter =>
      splitConjunctivePredicates(filter.condition).collect { case it: JoinedTo => it }
    case _ => Nil
  }

  /** The column below a node that `key` passes on unchanged, and the child that has it. */
  def below(plan: LogicalPlan, key: Attribute): Option[(LogicalPlan, Attribute)] = {
    def renamed(columns: Seq[NamedExpression]) = columns.collectFirst {
      case column: Attribute if column.exprId == key.exprId => column
      case alias @ Alias(column: Attribute, _) if alias.exprId == key.exprId => column
    }
    val column = plan match {
      case _ if !plan.expressions.forall(_.deterministic) => None
      case project: Project => renamed(project.projectList)
      case group: Aggregate =>
        renamed(group.aggregateExpressions).filter(it =>
          group.groupingExpressions.exists(_.semanticEquals(it)))
      case _: Filter => Some(key)
      case join: Join if join.joinType.isInstanceOf[InnerLike] => Some(key)
      case Join(left, _, LeftOuter | LeftSemi | LeftAnti, _, _) if left.outputSet.contains(key) =>
        Some(key)
      case _ => None
    }
    column.flatMap(it => plan.children.find(_.outputSet.contains(it)).map(_ -> it))
  }

  /** The column of a join's other side that equals `key` in every row of the result, and that side. */
  private def equalInJoin(plan: LogicalPlan, key: Attribute): Option[(LogicalPlan, Attribute)] =
    plan match {
      case ExtractEquiJoinKeys(
            _: InnerLike | LeftSemi,
            leftKeys,
            rightKeys,
            _,
            _,
            left,
            right,
            _) =>
        leftKeys.zip(rightKeys).collectFirst {
          case (own, other: Attribute) if own.semanticEquals(key) => right -> other
          case (other: Attribute, own) if own.semanticEquals(key) => left -> other
        }
      case _ => None
    }

  private def rowsOf(scanned: Scanned): Option[Long] =
    scanned.scan.repeatableRows.filter(_ <= MostRows)

  private def isPlain(filter: Expression): Boolean =
    Harmless(filter) && !RuntimeFilters.waitsForValues(filter)

  private def filteredRows(scanned: Scanned, key: Attribute): Option[KeySource] = {
    // Leaving a filter out only adds keys.
    val filters = scanned.filters.filter(it => it.isInstanceOf[JoinedTo] || isPlain(it))
    val selective = filters.filter(it => it.isInstanceOf[JoinedTo] || isLikelySelective(it))
    val read = scanned.scan.readSchema
    for {
      (_, column) <- below(Project(scanned.columns, scanned.relation), key)
      needed = AttributeSet(filters :+ column)
      if selective.nonEmpty && needed.forall(it => read.fieldNames.contains(it.name))
      cost <- rowsOf(scanned)
    } yield {
      def rows = {
        val output = scanned.relation.output.filter(needed.contains)
        val scan =
          scanned.scan.copy(StructType(read.filter(it => output.exists(_.name == it.name))))
        Filter(
          filters.reduce(And),
          DataSourceV2ScanRelation(scanned.relation.relation, scan, output))
      }
      new KeySource(rows, column, cost, selective)
    }
  }

  /** The groups that a HAVING keeps. The subquery and the query must find the same ones. */
  private def filteredGroups(plan: LogicalPlan, key: Attribute): Option[KeySource] = plan match {
    case Filter(having, group: Aggregate) if isPlain(having) && isLikelySelective(having) =>
      for {
        scanned <- OverScan.unapply(group.child)
        if SQLConf.get.exchangeReuseEnabled && below(group, key).isDefined
        if (scanned.filters ++ scanned.columns ++ group.groupingExpressions).forall(isPlain)
        if group.aggregateExpressions.forall(it => !it.exists(mayVary))
        rows <- rowsOf(scanned)
      } yield new KeySource(plan, key, rows / ShareOfLastStep, Seq(having))
    case _ => None
  }

  /** With the order of the rows, or from one evaluation to the next. */
  private def mayVary(node: Expression): Boolean = node match {
    case _: Count => false
    case _: Sum | _: Average if node.dataType.isInstanceOf[DecimalType] =>
      mayOverflow(node.children.head.dataType)
    // It gives null once a partial sum overflows.
    case sum: Sum if sum.prettyName == "try_sum" => true
    case _: Sum | _: Min | _: Max =>
      !Keys.suit(node.dataType) && !node.dataType.isInstanceOf[DecimalType]
    case _: AggregateFunction | _: UserDefinedExpression | _: PlanExpression[_] => true
    case _ => !node.deterministic
  }

  /** Whether some order of `MostRows` terms has a partial sum that no decimal holds. */
  private def mayOverflow(term: DataType): Boolean = term match {
    case decimal: DecimalType =>
      decimal.precision + MostRows.toString.length > DecimalType.MAX_PRECISION
    case _ => true
  }
}
