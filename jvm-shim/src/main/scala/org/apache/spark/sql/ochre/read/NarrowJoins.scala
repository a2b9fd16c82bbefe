package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.JoinSelectionHelper
import org.apache.spark.sql.catalyst.planning.ExtractEquiJoinKeys
import org.apache.spark.sql.catalyst.plans._
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation
import org.apache.spark.sql.ochre.bridge.{Detours, FastPath, Settings}
import org.apache.spark.sql.ochre.read.CorePredicates.Widened
import org.apache.spark.sql.ochre.read.KeySource.{below, marks}

/**
 * Where a join's smaller table is filtered, a subquery reads its keys first, and the scan of the larger
 * table drops all other rows before they are decoded and shuffled. Spark passes keys on only from a broadcast.
 */
private object NarrowJoins extends Rule[LogicalPlan] with JoinSelectionHelper {

  /** A subquery is one more job, which takes as long as a shuffle of about this many rows. */
  private val DefaultMinRows = 500000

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

  private def pays(mark: Filter, whole: LogicalPlan): Boolean = {
    val key = marks(mark).head.key
    val isBroadcast = whole.exists(_.expressions.exists(_.exists {
      case pruning: DynamicPruningSubquery =>
        pruning.pruningKey.references.subsetOf(key.references) &&
        pruning.buildKeys.exists(_.references.exists(_.exprId == marks(mark).head.sourceKey)) &&
        canBroadcastBySize(pruning.buildQuery, conf)
      case _ => false
    }))
    val least = Settings.count(conf, Settings.JoinKeysRows).getOrElse(DefaultMinRows)
    val scan = OverScan.unapply(mark).map(_.scan)
    val reason =
      if (isBroadcast) "the broadcast gives the keys"
      else s"the scan is not known to have $least rows"
    FastPath.JoinKeys
      .attempt(conf, scan.fold(new Detours)(_.detours), reason)(
        scan.flatMap(_.rows).filter(!isBroadcast && _ >= least))
      .isDefined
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
              KeySource.of(source, theirs).filterNot(_.echoes(target)).flatMap { found =>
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

  /** With a mark on the scan that `key` comes from, if that has the `least` rows. */
  private def marked(
      plan: LogicalPlan,
      key: Attribute,
      source: KeySource,
      sourceKey: ExprId,
      least: Long): Option[LogicalPlan] =
    plan match {
      case Filter(earlier: JoinedTo, child)
          if earlier.sourceKey == sourceKey && earlier.key.semanticEquals(key) =>
        marked(child, key, source, sourceKey, least)
      case relation: DataSourceV2ScanRelation =>
        Some(relation.scan).collect {
          case scan: OchreScan if scan.repeatableRows.exists(_ >= least) =>
            Filter(JoinedTo(key, source.keys, sourceKey), relation)
        }
      case _ =>
        for {
          (child, column) <- below(plan, key)
          changed <- marked(child, column, source, sourceKey, least)
        } yield plan.withNewChildren(plan.children.map(it => if (it eq child) changed else it))
    }
}
