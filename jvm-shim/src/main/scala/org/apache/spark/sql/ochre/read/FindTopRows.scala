package org.apache.spark.sql.ochre.read

import dev.ochre.wire

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation
import org.apache.spark.sql.ochre.bridge.FastPath

/** Tells a scan that only its first rows by a column are wanted. Spark would not, once there is a filter. */
private object FindTopRows extends Rule[LogicalPlan] with AliasHelper {
  override def apply(plan: LogicalPlan): LogicalPlan = plan.transformUp {
    // Its count includes any offset.
    case limit @ LocalLimit(IntegerLiteral(rows), child) =>
      told(child, rows).fold(limit)(LocalLimit(Literal(rows), _))
  }

  private def told(plan: LogicalPlan, rows: Int): Option[LogicalPlan] = plan match {
    case project: Project => told(project.child, rows).map(child => project.copy(child = child))
    case sort: Sort if sort.global && sort.order.nonEmpty =>
      for {
        scanned <- OverScan.unapply(sort.child) if scanned.scan.shape.top.isEmpty
        top <- FastPath.TopRows.attempt(
          conf,
          scanned.scan.detours,
          "statistics do not decide the order or the filters")(topOf(sort, scanned, rows))
      } yield sort.transformUp { case relation: DataSourceV2ScanRelation =>
        relation.copy(scan = scanned.scan.copy(shape = ScanShape(top = Some(top))))
      }
    case _ => None
  }

  private def topOf(sort: Sort, scanned: Scanned, rows: Int): Option[wire.TopRows] = {
    val (first, predicates) = (sort.order.head, new CorePredicates(scanned.scan.definition.schema))
    // The core counts the rows that pass, so it must know just which do, in every file.
    val applies = scanned.scan.isRepeatable && ScanFilter.usesStatistics(conf) &&
      (sort.order ++ scanned.columns).forall(Harmless(_)) &&
      scanned.respelled(scanned.filters).forall(predicates.isExact) &&
      scanned.filters.isEmpty == scanned.scan.scanFilter.onRows.isEmpty
    val key = scanned.respelled(Seq(replaceAlias(first.child, getAliasMap(scanned.columns)))).head
    predicates.ColumnPath.unapply(key).filter(_ => applies).map { column =>
      wire.TopRows(
        column = column,
        isDescending = first.direction == Descending,
        nullsFirst = first.nullOrdering == NullsFirst,
        rows = rows)
    }
  }
}
