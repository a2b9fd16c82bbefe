package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.JoinSelectionHelper
import org.apache.spark.sql.catalyst.planning.ExtractEquiJoinKeys
import org.apache.spark.sql.catalyst.plans._
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation
import org.apache.spark.sql.ochre.bridge.{FastPath, Settings}
import org.apache.spark.sql.ochre.read.CorePredicates.Widened
import org.apache.spark.sql.types.StructType

/**
 * Where a join's smaller table is filtered, a subquery reads its keys first, and the scan of the larger
 * table drops all other rows before they are decoded and shuffled. Spark passes keys on only from a broadcast.
 */
private object NarrowJoins extends Rule[LogicalPlan] with PredicateHelper with JoinSelectionHelper {

  /** A subquery is one more job, which takes as long as a shuffle of about this many rows. */
  private val DefaultMinRows = 500000

  /** The keys of all tasks meet in one. */
  private val MostSourceRows = 32L << 20

  override def apply(plan: LogicalPlan): LogicalPlan =
    if (!LateRules.isWholeBatchQuery(plan) || !FastPath.JoinKeys.isOn(conf) ||
      !FastPath.RuntimeFilters.isOn(conf) || !conf.dynamicPartitionPruningEnabled ||
      CometScans.isLoaded(conf) || plan.exists(marks(_).nonEmpty)) plan
    else {
      // A table that one join has narrowed can narrow another, above or below that join.
      val marked = plan.transformDown(narrowed).transformUp(narrowed)
      marked.transformUp {
        case filter @ Filter(_: JoinedTo, child) if !pays(filter, marked) => child
      }
    }

  private def marks(plan: LogicalPlan): Seq[JoinedTo] = plan match {
    case filter: Filter =>
      splitConjunctivePredicates(filter.condition).collect { case it: JoinedTo => it }
    case _ => Nil
  }

  private def pays(mark: Filter, whole: LogicalPlan): Boolean = FastPath.JoinKeys.isTaken(conf) {
    val key = marks(mark).head.key
    val isBroadcast = whole.exists(_.expressions.exists(_.exists {
      case pruning: DynamicPruningSubquery =>
        pruning.pruningKey.references.subsetOf(key.references) &&
        pruning.buildKeys.exists(_.references.exists(_.exprId == marks(mark).head.sourceKey)) &&
        canBroadcastBySize(pruning.buildQuery, conf)
      case _ => false
    }))
    val least = Settings.count(conf, Settings.JoinKeysRows).getOrElse(DefaultMinRows)
    !isBroadcast && OverScan.unapply(mark).flatMap(_.scan.rows).exists(_ >= least)
  }

  private val narrowed: PartialFunction[LogicalPlan, LogicalPlan] = {
    case join @ ExtractEquiJoinKeys(kind, leftKeys, rightKeys, _, _, left, right, _) =>
      val (prunesLeft, prunesRight) = kind match {
        case _: InnerLike | LeftSemi => (true, true)
        case RightOuter => (true, false)
        case LeftOuter | LeftAnti => (false, true)
        case _ => (false, false)
      }
      def side(
          may: Boolean,
          target: LogicalPlan,
          source: LogicalPlan,
          keys: Seq[(Expression, Expression)]) =
        keys.iterator
          .filter(_ => may)
          .flatMap {
            case (Widened(own: Attribute), Widened(theirs: Attribute)) if Keys.suit(own.dataType) =>
              sourceOf(source, theirs).flatMap { found =>
                marked(target, own, found, theirs.exprId, found.leastRowsOf(target))
              }
            case _ => None
          }
          .nextOption()
          .getOrElse(target)
      join.withNewChildren(
        Seq(
          side(prunesLeft, left, right, leftKeys.zip(rightKeys)),
          side(prunesRight, right, left, rightKeys.zip(leftKeys))))
  }

  /** Some rows of one table, among whose keys are all those of a join's side. */
  private final class Source(scanned: Scanned, key: Attribute, filters: Seq[Expression]) {
    val rows: Long = scanned.scan.rows.getOrElse(Long.MaxValue)

    /** Only a larger table is worth narrowing, or one as large where only this side is narrowed already. */
    def leastRowsOf(target: LogicalPlan): Long =
      if (filters.exists(_.isInstanceOf[JoinedTo]) && !target.exists(marks(_).nonEmpty)) rows
      else rows + 1

    def keys: ScalarSubquery = {
      val needed = AttributeSet(filters :+ key)
      val output = scanned.relation.output.filter(needed.contains)
      val schema = StructType(
        scanned.scan.readSchema.filter(it => output.exists(_.name == it.name)))
      val relation =
        DataSourceV2ScanRelation(scanned.relation.relation, scanned.scan.copy(schema), output)
      val collected = Alias(CollectKeys(key).toAggregateExpression(), "keys")()
      ScalarSubquery(
        Aggregate(Nil, Seq(collected), Project(Seq(key), Filter(filters.reduce(And), relation))))
    }
  }

  /** The column below a node that `key` passes on unchanged, and the child that has it. */
  private def below(plan: LogicalPlan, key: Attribute): Option[(LogicalPlan, Attribute)] = {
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

  private def sourceOf(plan: LogicalPlan, key: Attribute): Option[Source] = plan match {
    case OverScan(scanned) =>
      val column = below(Project(scanned.columns, scanned.relation), key).map(_._2)
      // Leaving a filter out only adds keys.
      val filters = scanned.filters.filter(it =>
        it.isInstanceOf[JoinedTo] || (Harmless(it) && !RuntimeFilters.waitsForValues(it)))
      val isSelective = filters.exists(it => it.isInstanceOf[JoinedTo] || isLikelySelective(it))
      column
        .filter(_ => isSelective && scanned.scan.isRepeatable)
        .filter(_ =>
          AttributeSet(filters ++ column).forall(it =>
            scanned.scan.readSchema.fieldNames.contains(it.name)))
        .map(new Source(scanned, _, filters))
        .filter(_.rows <= MostSourceRows)
    case _ => below(plan, key).flatMap { case (child, column) => sourceOf(child, column) }
  }

  /** With a mark on the scan that `key` comes from, if that has the `least` rows. */
  private def marked(
      plan: LogicalPlan,
      key: Attribute,
      source: Source,
      sourceKey: ExprId,
      least: Long): Option[LogicalPlan] =
    plan match {
      case Filter(earlier: JoinedTo, child)
          if earlier.sourceKey == sourceKey && earlier.key.semanticEquals(key) =>
        marked(child, key, source, sourceKey, least)
      case relation: DataSourceV2ScanRelation =>
        Some(relation.scan).collect {
          case scan: OchreScan if scan.isRepeatable && scan.rows.exists(_ >= least) =>
            Filter(JoinedTo(key, source.keys, sourceKey), relation)
        }
      case _ =>
        for {
          (child, column) <- below(plan, key)
          changed <- marked(child, column, source, sourceKey, least)
        } yield plan.withNewChildren(plan.children.map(it => if (it eq child) changed else it))
    }
}
