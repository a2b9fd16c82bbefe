package org.apache.spark.sql.ochre.read

import org.apache.spark.sql.catalyst.expressions.Literal
import org.apache.spark.sql.catalyst.plans.logical.{ArrowEvalPython, Filter, LogicalPlan, Subquery}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.FileRelation
import org.apache.spark.sql.execution.columnar.InMemoryRelation
import org.apache.spark.sql.execution.datasources.v2.{
  DataSourceV2Relation,
  DataSourceV2ScanRelation
}
import org.apache.spark.sql.ochre.compat.{Catalyst, ScanRelation, SparkSession, StreamScan}

/**
 * Rules for plans whose scans are built. An extension cannot add any that late, and reads by path
 * work without one, so a session gets them when it first meets a table.
 */
object LateRules {
  private val rules =
    Seq(DecimalSums, FindTopRows, NarrowJoins, JoinByPartitions, FeedPythonWithRows, NameInputFiles)

  def install(spark: SparkSession): Unit = {
    val methods = spark.sessionState.experimentalMethods
    methods.synchronized {
      methods.extraOptimizations ++= rules.filterNot(methods.extraOptimizations.contains)
      if (!methods.extraStrategies.contains(PlanScans)) methods.extraStrategies :+= PlanScans
    }
  }

  /** A subquery is optimized on its own first, and may then become part of other joins. */
  private[read] def isWholeBatchQuery(plan: LogicalPlan): Boolean =
    !plan.isStreaming && !plan.isInstanceOf[Subquery]

  /** Spark 4.2.0 never returns when it feeds a Python UDF from columns that are not Arrow's (SPARK-58241). */
  private object FeedPythonWithRows extends Rule[LogicalPlan] {
    override def apply(plan: LogicalPlan): LogicalPlan = plan.transformUp {
      case python: ArrowEvalPython
          if !python.child.isInstanceOf[Filter] && readsOchre(python.child) =>
        // A filter yields rows, and no later rule removes this one.
        python.copy(child = Filter(Literal.TrueLiteral, python.child))
    }

    private def readsOchre(plan: LogicalPlan): Boolean = plan.exists {
      case relation: DataSourceV2ScanRelation => relation.scan.isInstanceOf[OchreScan]
      case relation: StreamScan => relation.scan.isInstanceOf[OchreScan]
      case cached: InMemoryRelation => Catalyst.cachedQuery(cached).exists(readsOchre)
      case relation: DataSourceV2Relation => relation.table.isInstanceOf[OchreTable]
      case _ => false
    }
  }

  /** `Dataset.inputFiles` asks the nodes that are `FileRelation`s, and no scan. */
  private object NameInputFiles extends Rule[LogicalPlan] {
    override def apply(plan: LogicalPlan): LogicalPlan = plan.transformUp {
      case relation: DataSourceV2ScanRelation if !relation.isInstanceOf[ScanOfFiles] =>
        Some(relation.scan)
          .collect { case scan: OchreScan => new ScanOfFiles(relation, scan) }
          .getOrElse(relation)
    }
  }

  private final class ScanOfFiles(plain: DataSourceV2ScanRelation, files: OchreScan)
      extends ScanRelation(plain)
      with FileRelation {
    override def inputFiles: Array[String] = files.inputFiles

    override def nodeName: String = plain.nodeName

    /** A rule's result only takes the place of a node that it differs from. */
    override def canEqual(other: Any): Boolean = other.isInstanceOf[ScanOfFiles]

    override def equals(other: Any): Boolean = canEqual(other) && super.equals(other)

    override def hashCode: Int = plain.hashCode

    /** Spark's own looks for a constructor that takes the fields. */
    override def makeCopy(fields: Array[AnyRef]): LogicalPlan = plain.makeCopy(fields)

    override def clone(): LogicalPlan = new ScanOfFiles(plain, files)
  }
}
