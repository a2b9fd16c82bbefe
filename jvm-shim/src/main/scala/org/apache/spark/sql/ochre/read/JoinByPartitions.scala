package org.apache.spark.sql.ochre.read

import scala.collection.compat._
import scala.collection.mutable

import dev.ochre.wire
import dev.ochre.wire.DataFile

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.JoinSelectionHelper
import org.apache.spark.sql.catalyst.planning.ExtractEquiJoinKeys
import org.apache.spark.sql.catalyst.plans.logical.{JoinHint, LogicalPlan}
import org.apache.spark.sql.catalyst.plans.physical._
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation
import org.apache.spark.sql.ochre.bridge.FastPath
import org.apache.spark.sql.ochre.compat.Catalyst
import org.apache.spark.sql.types.{DataType, IntegerType, StringType}

/** Each task of a scan reads the partitions that a shuffle by these partition columns would send it. */
final case class Buckets(columns: Seq[String], count: Int) {
  def partitioning(output: Seq[Attribute]): Partitioning = {
    val keys = columns.flatMap(name => output.find(_.name == name))
    // A canonical plan has no names.
    if (keys.length == columns.length) ByPartitions(keys, count) else UnknownPartitioning(count)
  }

  /** The files of each. */
  def of(files: Seq[DataFile], scan: OchreScan): Seq[Seq[DataFile]] = {
    val (schema, toRow) = (scan.definition.partitionSchema, scan.scanFilter.partitionRows)
    val keys = columns
      .map(schema.fieldIndex)
      .map(at => BoundReference(at, schema(at).dataType, nullable = true))
    val (bucket, known) = (
      HashPartitioning(keys, count).partitionIdExpression,
      mutable.HashMap.empty[wire.Partition, Any])
    val groups = files.groupBy(file =>
      known.getOrElseUpdate(file.partition, bucket.eval(toRow(file.partition))))
    (0 until count).map(groups.getOrElse(_, Nil))
  }
}

/** Spark's hash partitioning, except that a join takes it also where it has more keys than these. */
private final case class ByPartitions(children: Seq[Expression], numPartitions: Int)
    extends Expression
    with Partitioning
    with Unevaluable {
  private def hashed = HashPartitioning(children, numPartitions)

  override def nullable: Boolean = false
  override def dataType: DataType = IntegerType
  override def satisfies0(required: Distribution): Boolean = hashed.satisfies(required)

  override def createShuffleSpec(distribution: ClusteredDistribution): ShuffleSpec =
    new ByPartitions.Spec(hashed.createShuffleSpec(distribution))

  override protected def withNewChildrenInternal(keys: IndexedSeq[Expression]): Expression =
    copy(children = keys)
}

private object ByPartitions {
  private final class Spec(val hashed: ShuffleSpec) extends ShuffleSpec {
    override def numPartitions: Int = hashed.numPartitions
    override def canCreatePartitioning: Boolean = true

    override def createPartitioning(keys: Seq[Expression]): Partitioning =
      hashed.createPartitioning(keys)

    override def isCompatibleWith(other: ShuffleSpec): Boolean = other match {
      case own: Spec => hashed.isCompatibleWith(own.hashed)
      case several: ShuffleSpecCollection => several.specs.exists(isCompatibleWith)
      case _ => hashed.isCompatibleWith(other)
    }
  }
}

/** Lets two tables that are joined on partition columns be read bucket by bucket, so that neither is shuffled. */
private object JoinByPartitions
    extends Rule[LogicalPlan]
    with JoinSelectionHelper
    with AliasHelper {
  override def apply(plan: LogicalPlan): LogicalPlan =
    if (!LateRules.isWholeBatchQuery(plan)) plan
    else
      plan.transformUp {
        case join @ ExtractEquiJoinKeys(
              _,
              leftKeys,
              rightKeys,
              _,
              _,
              OverScan(left),
              OverScan(right),
              hint)
            if left.scan.isRepeatable && right.scan.isRepeatable && !isBroadcast(join, hint) =>
          val pairs = leftKeys.zip(rightKeys).flatMap { case (one, other) =>
            partitionColumn(left, one).zip(partitionColumn(right, other))
          }
          val sides = Seq(left.scan -> pairs.map(_._1), right.scan -> pairs.map(_._2))
          def reason = if (pairs.isEmpty) "no key is a partition column of both tables"
          else "the partitions are too uneven"
          FastPath.PartitionJoins
            .attempt(conf, left.scan.detours, reason)(
              if (pairs.isEmpty) None else bucketCount(sides))
            .fold(join: LogicalPlan) { count =>
              join.withNewChildren(join.children.zip(sides).map { case (child, (scan, columns)) =>
                child.transformUp { case relation: DataSourceV2ScanRelation =>
                  relation.copy(scan =
                    scan.copy(shape = ScanShape(buckets = Some(Buckets(columns, count)))))
                }
              })
            }
      }

  private def isBroadcast(join: LogicalPlan, hint: JoinHint): Boolean =
    hintToBroadcastLeft(hint) || hintToBroadcastRight(hint) ||
      join.children.exists(canBroadcastBySize(_, conf))

  private def partitionColumn(side: Scanned, key: Expression): Option[String] =
    side.respelled(Seq(replaceAlias(key, getAliasMap(side.columns)))).collectFirst {
      case column: Attribute
          if side.scan.definition.partitionColumns.contains(column.name) && hashesAsBytes(
            column.dataType) =>
        column.name
    }

  private def hashesAsBytes(dataType: DataType): Boolean = dataType match {
    case string: StringType => Catalyst.comparesAsBytes(string)
    case _ => true
  }

  /** None if some bucket would be much more work than a task of a scan, or of a shuffle. */
  private def bucketCount(sides: Seq[(OchreScan, Seq[String])]): Option[Int] = {
    val (bytes, perTask) = (sides.flatMap(_._1.files).map(_.size).sum, conf.filesMaxPartitionBytes)
    val partitions = sides.map(_._1.files.map(_.partition).distinct.length).max
    val cores = sides.head._1.spark.sparkContext.defaultParallelism
    // Twice as many as would do, since a hash fills some more than others.
    val count = (2 * (bytes / perTask)).max(cores.toLong).min(2L * partitions).max(1).toInt
    val loads = sides.map { case (scan, columns) =>
      Buckets(columns, count).of(scan.files, scan).map(_.map(_.size).sum)
    }
    Option.when(
      loads.transpose.map(_.sum).max <= (2 * perTask).max(2 * bytes / conf.numShufflePartitions))(
      count)
  }
}
