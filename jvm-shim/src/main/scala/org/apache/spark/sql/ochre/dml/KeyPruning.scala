package org.apache.spark.sql.ochre.dml

import scala.collection.mutable.ArrayBuilder
import scala.util.Using

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.catalyst.util.CharVarcharUtils
import org.apache.spark.sql.ochre.Plans
import org.apache.spark.sql.ochre.core.{Core, FastPath, Packed, Transaction}
import org.apache.spark.sql.ochre.read.{CorePredicates, QueryScope}
import org.apache.spark.sql.ochre.write.{Jobs, RowSink}
import org.apache.spark.sql.types._

/** Narrows a join's target to the files and the rows that can hold the source's keys. */
private object KeyPruning {

  /** Past this, the source's hashes would take the driver more than 16 MB. */
  private val MaxHashedRows = 4 << 20

  /** A column of the target, and the value from the source that it must equal. */
  private final case class Key(
      path: Seq[String],
      column: Expression,
      value: Expression,
      nullMatches: Boolean)

  /** The target, less some of the rows that no row of the source can match. */
  def bind(
      transaction: Transaction,
      target: DmlTarget,
      source: MaterializedSource,
      on: Expression): BoundTarget = {
    val conditions = Plans.flatten(on) { case And(left, right) => (left, right) }
    val keys = conditions.flatMap {
      case equality @ Equality(left, right) if equality.deterministic =>
        Seq(left -> right, right -> left).flatMap { case (own, theirs) =>
          val isFromSource =
            theirs.references.nonEmpty && theirs.references.subsetOf(source.plan.outputSet)
          key(own, theirs, target, equality.isInstanceOf[EqualNullSafe]).filter(_ => isFromSource)
        }
      case _ => Nil
    }
    if (!FastPath.MergeKeys.isTaken(transaction.spark.sessionState.conf)(keys.nonEmpty))
      target.bind(transaction)
    else {
      val hashes = source.rows <= MaxHashedRows
      // The join applies these first, so a key may fail to evaluate on the rows that they exclude.
      val guards = conditions.filter(part =>
        part.deterministic && part.references.subsetOf(source.plan.outputSet))
      val candidates = guards.reduceOption(And).fold(source.plan)(Filter(_, source.plan))
      val (predicates, bits) = summarize(transaction, keys, candidates, hashes).unzip
      val bound = target.bind(transaction, Some(CorePredicates.any(predicates.flatten)))
      val mayMatch = KeyFilter(new XxHash64(keys.map(_.column)), new KeyBits(bits))
      if (hashes) bound.copy(plan = Filter(mayMatch, bound.plan)) else bound
    }
  }

  /** For each task, a predicate in the core's terms that its keys meet, and perhaps their hashes. */
  private def summarize(
      transaction: Transaction,
      keys: Seq[Key],
      source: LogicalPlan,
      keepsHashes: Boolean): Seq[(Option[Packed], Array[Int])] = {
    val values = CreateNamedStruct(keys.flatMap(key => Seq(Literal("key"), key.value)))
    val hash = new XxHash64(keys.map(_.value))
    val query = Project(Seq(Alias(values, "keys")(), Alias(hash, "hash")()), source)
    val schema = StructType(keys.zipWithIndex.map { case (key, at) =>
      StructField(s"_$at", key.value.dataType)
    }).json
    val columns = keys.map(key => (key.path, key.nullMatches))
    Jobs.run(QueryScope.plan(transaction, query)) { rows =>
      val (hashes, width) = (new ArrayBuilder.ofInt, columns.length)
      val open = () => Core.call("task", "openKeys", "schema" -> schema).handle
      Using.resource(new RowSink(open)) { sink =>
        rows.foreach { row =>
          sink.write(row.getStruct(0, width))
          if (keepsHashes) hashes.addOne(row.getLong(1).toInt)
        }
        (sink.finish("finishKeys", "columns" -> columns), hashes.result())
      }
    }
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
      case (_, string: StringType) if !string.isUTF8BinaryCollation => None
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
