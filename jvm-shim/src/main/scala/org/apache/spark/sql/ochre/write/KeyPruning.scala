package org.apache.spark.sql.ochre.write

import scala.collection.compat._
import scala.collection.mutable.ArrayBuilder
import scala.util.Using

import com.google.protobuf.ByteString
import dev.ochre.wire

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.catalyst.util.CharVarcharUtils
import org.apache.spark.sql.ochre.bridge.{Core, FastPath}
import org.apache.spark.sql.ochre.compat.Catalyst
import org.apache.spark.sql.ochre.read.QueryScope
import org.apache.spark.sql.ochre.table.{Attempt, Plans}
import org.apache.spark.sql.types._

/**
 * What narrows a join's target to the source's keys: for the core to prune files by, each task's summary
 * of them, and for Spark to drop rows by, a test of their hashes.
 */
final class KeyPruning(val summaries: Seq[ByteString], mayMatch: Option[Expression]) {
  def narrow(bound: BoundTarget): BoundTarget =
    mayMatch.fold(bound)(test => bound.copy(plan = Filter(test, bound.plan)))
}

object KeyPruning {

  /** Past this, the source's hashes would take the driver more than 16 MB. */
  private val MaxHashedRows = 4 << 20

  /** Past both of these, the tasks' summaries are merged before they reach the driver. */
  private val MaxSummaries = 8
  private val MaxUnmergedRows = 32 << 10

  /** The core's summary of some keys, and perhaps their hashes. */
  private type Summary = (Option[ByteString], Array[Int])

  /** A column of the target, and the value from the source that it must equal. */
  private final case class Key(
      path: Seq[String],
      column: Expression,
      value: Expression,
      nullMatches: Boolean)

  /** None if the condition has no key. */
  def apply(
      attempt: Attempt,
      target: DmlTarget,
      source: MaterializedSource,
      on: Expression): Option[KeyPruning] = {
    val keys = keysIn(on, target, source.plan)
    Option.when(FastPath.MergeKeys.isTaken(attempt.spark.sessionState.conf)(keys.nonEmpty)) {
      val hashes = source.rows <= MaxHashedRows
      // The join applies these first, so a key may fail to evaluate on the rows that they exclude.
      val guards = conjuncts(on).filter(part =>
        part.deterministic && part.references.subsetOf(source.plan.outputSet))
      val candidates = guards.reduceOption(And).fold(source.plan)(Filter(_, source.plan))
      val merges = source.tasks > MaxSummaries && source.rows > MaxUnmergedRows
      val (summaries, bits) = summarize(attempt, keys, candidates, hashes, merges).unzip
      val mayMatch =
        Option.when(hashes)(KeyFilter(new XxHash64(keys.map(_.column)), new KeyBits(bits)))
      new KeyPruning(summaries.flatten, mayMatch)
    }
  }

  def hasKey(on: Expression, target: DmlTarget, source: LogicalPlan): Boolean =
    keysIn(on, target, source).nonEmpty

  private def keysIn(on: Expression, target: DmlTarget, source: LogicalPlan): Seq[Key] =
    conjuncts(on).flatMap {
      case equality @ Equality(left, right) if equality.deterministic =>
        Seq(left -> right, right -> left).flatMap { case (own, theirs) =>
          val isFromSource =
            theirs.references.nonEmpty && theirs.references.subsetOf(source.outputSet)
          key(own, theirs, target, equality.isInstanceOf[EqualNullSafe]).filter(_ => isFromSource)
        }
      case _ => Nil
    }

  private def conjuncts(on: Expression): Seq[Expression] = Plans.flatten(on) {
    case And(left, right) => (left, right)
  }

  private def summarize(
      attempt: Attempt,
      keys: Seq[Key],
      source: LogicalPlan,
      keepsHashes: Boolean,
      merges: Boolean): Seq[Summary] = {
    val values = CreateNamedStruct(keys.flatMap(key => Seq(Literal("key"), key.value)))
    val hash = new XxHash64(keys.map(_.value))
    val query = Project(Seq(Alias(values, "keys")(), Alias(hash, "hash")()), source)
    val schema = StructType(keys.zipWithIndex.map { case (key, at) =>
      StructField(s"_$at", key.value.dataType)
    }).json
    val columns =
      keys.map(key => wire.OpenKeysRequest.Key(column = key.path, nullMatches = key.nullMatches))
    val request = wire.OpenKeysRequest(schema = schema, keys = columns)
    val ofTask = (rows: Iterator[UnsafeRow]) => {
      val (hashes, width) = (new ArrayBuilder.ofInt, columns.length)
      Using.resource(new RowSink(() => Core.tasks.openKeys(request))) { sink =>
        rows.foreach { row =>
          sink.write(row.getStruct(0, width))
          if (keepsHashes) hashes += row.getLong(1).toInt
        }
        (sink.finish(), hashes.result())
      }
    }
    val execution = QueryScope.plan(attempt, query)
    if (merges) Jobs.runMerging(execution)(ofTask)(merged(request, _))
    else Jobs.run(execution)(ofTask)
  }

  private def merged(keys: wire.OpenKeysRequest, parts: Iterator[Summary]): Summary = {
    val hashes = new ArrayBuilder.ofInt
    val summaries = parts.tapEach(part => hashes ++= part._2).flatMap(_._1)
    val all = summaries.grouped(MaxSummaries).foldLeft(Option.empty[ByteString]) { (before, more) =>
      Some(
        Core.tasks.mergeKeys(wire.MergeKeysRequest(keys = keys, summaries = more ++ before)).value)
    }
    (all, hashes.result())
  }

  private def key(
      own: Expression,
      value: Expression,
      target: DmlTarget,
      nullMatches: Boolean): Option[Key] =
    (own, own.dataType) match {
      // A narrower integer compares alike, and a key that is too large for it matches nothing.
      case (Cast(column, _: IntegralType, _, _), _)
          if column.dataType
            .isInstanceOf[IntegralType] && Cast.canUpCast(column.dataType, own.dataType) =>
        key(column, Cast(value, column.dataType, None, EvalMode.TRY), target, nullMatches)
      case (_, string: StringType) if !Catalyst.comparesAsBytes(string) => None
      // CHAR values are padded as they are read, and so differ from what the statistics saw.
      case _
          if own.references.exists(column => target.columnOf(column).exists(isPadded(target, _))) =>
        None
      case (
            _,
            _: IntegralType | _: DecimalType | _: StringType | DateType | TimestampType |
            TimestampNTZType | BooleanType) =>
        Assigned.pathOf(own, target).map(Key(_, own, value, nullMatches))
      case _ => None
    }

  private def isPadded(target: DmlTarget, column: String): Boolean =
    CharVarcharUtils
      .getRawType(target.table.schema(column).metadata)
      .exists(_.existsRecursively(_.isInstanceOf[CharType]))
}
