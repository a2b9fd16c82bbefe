package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import dev.ochre.wire
import dev.ochre.wire.DataFile

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.QueryPlan
import org.apache.spark.sql.catalyst.plans.physical.{Partitioning, UnknownPartitioning}
import org.apache.spark.sql.catalyst.util.truncatedString
import org.apache.spark.sql.execution.{ExplainUtils, LeafExecNode, SQLExecution}
import org.apache.spark.sql.execution.datasources.FilePartition
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}
import org.apache.spark.sql.ochre.bridge.FastPath
import org.apache.spark.sql.types.{BinaryType, BooleanType}
import org.apache.spark.sql.vectorized.ColumnarBatch
import org.apache.spark.util.Utils

/**
 * Runs a scan. Spark's own node for that would tell it only of joins on plain columns, and of no subquery.
 *
 * @param forRows
 *   the filters by which single rows may be dropped
 * @param forPruning
 *   those that only rule out files, row groups and pages
 * @param leftOut
 *   the paths of the files that another node reads
 */
final case class OchreScanExec(
    output: Seq[AttributeReference],
    @transient scan: OchreScan,
    forRows: Seq[Expression],
    forPruning: Seq[Expression],
    buckets: Option[Buckets],
    @transient leftOut: Set[String])
    extends LeafExecNode {

  override lazy val supportsColumnar: Boolean = scan.fileBatch.isColumnar

  override def outputPartitioning: Partitioning =
    buckets.fold[Partitioning](UnknownPartitioning(0))(_.partitioning(output))

  override lazy val metrics: Map[String, SQLMetric] =
    ScanMetrics.all.map(it => it.name -> SQLMetrics.createV2CustomMetric(sparkContext, it)).toMap +
      (ScanRdd.OutputRows -> SQLMetrics.createMetric(sparkContext, "number of output rows"))

  /** How many it has, unless filters that are not known yet make them fewer. */
  def tasks: Int = partitions(scan.files).length

  override protected def doExecute(): RDD[InternalRow] = rdd.asInstanceOf[RDD[InternalRow]]

  override protected def doExecuteColumnar(): RDD[ColumnarBatch] =
    rdd.asInstanceOf[RDD[ColumnarBatch]]

  @transient private lazy val rdd: ScanRdd = {
    val ((lateRows, earlyRows), (latePruning, earlyPruning)) = (split(forRows), split(forPruning))
    val late = lateRows ++ latePruning
    val files =
      if (late.exists(RuntimeFilters.isNeverTrue)) Nil
      else scan.filesPassing(late).filterNot(file => leftOut(file.path))
    val posted = scan.driverMetrics(files).map { count =>
      metrics(count.name).set(count.value)
      metrics(count.name)
    }
    val execution = sparkContext.getLocalProperty(SQLExecution.EXECUTION_ID_KEY)
    SQLMetrics.postDriverMetricUpdates(sparkContext, execution, posted.toSeq)
    val factory = scan.readerFactory(forCore(earlyRows ++ lateRows, earlyPruning ++ latePruning))
    new ScanRdd(sparkContext, partitions(files), factory, supportsColumnar, metrics)
  }

  /** The filters that had to wait, with their values, and the others. */
  private def split(filters: Seq[Expression]): (Seq[Expression], Seq[Expression]) = {
    val (late, early) = filters.partition(RuntimeFilters.waitsForValues)
    val known = late.flatMap { filter =>
      FastPath.RuntimeFilters.attempt(conf)(
        RuntimeFilters.known(filter).filter(it => RuntimeFilters.isNeverTrue(it) || canRuleOut(it)))
    }
    (known, early)
  }

  /** Files record no bounds for these two types. */
  private def canRuleOut(filter: Expression): Boolean = filter.references.exists { column =>
    scan.definition.partitionColumns.contains(column.name) ||
    (column.dataType != BinaryType && column.dataType != BooleanType)
  }

  private def partitions(files: Seq[DataFile]): Seq[FilePartition] = buckets match {
    case Some(by) => scan.fileBatch.grouped(by.of(files, scan))
    case None => scan.fileBatch.partitions(files, keepsOrder = scan.shape.top.isDefined)
  }

  private def forCore(ofRows: Seq[Expression], others: Seq[Expression]): Option[wire.ScanFilter] = {
    val predicates = new CorePredicates(scan.definition.schema)
    def terms(filters: Seq[Expression]) = filters
      .filterNot(isOnPartitions)
      .map(predicates.translate)
      .filter(terms => terms != CorePredicates.Unknown && terms.forall(OchreScanExec.isSmall))
    val (rowTerms, otherTerms) = (terms(ofRows), terms(others))
    val filtersRows =
      (ofRows ++ others).nonEmpty && FastPath.FilterFirst.isTaken(conf)(rowTerms.nonEmpty)
    val (first, second) = if (filtersRows) (rowTerms, otherTerms) else (Nil, rowTerms ++ otherTerms)
    // The core can only count the first rows if it knows just which rows pass.
    val top = scan.shape.top.filter { _ =>
      forPruning.isEmpty && first.length == forRows.length && forRows.forall(predicates.isExact)
    }
    Option.when(first.nonEmpty || second.nonEmpty || top.isDefined)(
      wire.ScanFilter(
        table = scan.definition.told.packed,
        forRows = CorePredicates.all(first),
        forPruningAlone = CorePredicates.all(second),
        top = top))
  }

  override protected def doCanonicalize(): OchreScanExec = {
    def normalized(filters: Seq[Expression]) = QueryPlan.normalizePredicates(
      filters.filterNot(_ == DynamicPruningExpression(Literal.TrueLiteral)),
      output)
    copy(
      output = output.map(QueryPlan.normalizeExpressions(_, output)),
      forRows = normalized(forRows),
      forPruning = normalized(forPruning))
  }

  override def nodeName: String = s"OchreScan ${Option(scan).fold("")(_.table.name)}".trim

  /** Spark asks for a node's text many times. */
  @transient private lazy val detours: Seq[String] = {
    val (late, early) = (forRows ++ forPruning).partition(RuntimeFilters.waitsForValues)
    val onRows = early.filterNot(isOnPartitions)
    val predicates = new CorePredicates(scan.definition.schema)
    val filtersFirst = FastPath.FilterFirst.isOn(conf) &&
      forRows.exists(it =>
        late.contains(it) || (onRows.contains(it) && predicates.translate(
          it) != CorePredicates.Unknown))
    scan.detours.all ++ scan.scanFilter.detour ++ scan.fileBatch.obstacle ++
      Option.when(onRows.nonEmpty && !filtersFirst)(
        FastPath.FilterFirst.whyNot(conf, "only Spark can evaluate the first filter")) ++
      Seq(FastPath.ParquetFilters -> onRows, FastPath.RuntimeFilters -> late).collect {
        case (path, filters) if filters.nonEmpty && !path.isOn(conf) =>
          path.whyNot(conf, "it is off")
      }
  }

  private def isOnPartitions(filter: Expression): Boolean =
    filter.references.forall(it => scan.definition.partitionColumns.contains(it.name))

  private def details(maxFields: Int): String = {
    val late = (forRows ++ forPruning).filter(RuntimeFilters.waitsForValues)
    val text =
      s"${scan.description}, RuntimeFilters: ${truncatedString(late, "[", ", ", "]", maxFields)}, " +
        s"${scan.choice}, FastPathsNotTaken: ${detours.mkString("[", ", ", "]")}"
    Utils.redact(conf.stringRedactionPattern, text)
  }

  override def simpleString(maxFields: Int): String =
    s"$nodeName${truncatedString(output, "[", ", ", "]", maxFields)} ${details(maxFields)}"

  override def verboseStringWithOperatorId(): String =
    s"\n$formattedNodeName\n${ExplainUtils.generateFieldString("Output", output)}\n${details(conf.maxToStringFields)}\n"
}

private object OchreScanExec {

  /** Every task parses a list again. */
  private val MostListed = 50000

  private def isSmall(term: wire.Term): Boolean = term match {
    case list: wire.InList => list.values.length <= MostListed
    case _ => true
  }
}
