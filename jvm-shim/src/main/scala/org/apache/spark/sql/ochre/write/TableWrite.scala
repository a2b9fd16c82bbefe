package org.apache.spark.sql.ochre.write

import scala.util.Using

import dev.ochre.wire
import dev.ochre.wire.{ErrorClass, Lender}

import org.apache.spark.sql.SaveMode
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.parser.ParseException
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.util.{CaseInsensitiveMap, INTERNAL_METADATA_KEYS}
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Wire}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.sql.ochre.table.{Definition, Plans, Snapshot}
import org.apache.spark.sql.types.StructType

/** How a query's columns find the table's. */
sealed abstract class ColumnMatching(val casts: Boolean)

object ColumnMatching {
  case object ByName extends ColumnMatching(casts = false)
  case object ByNameWithCasts extends ColumnMatching(casts = true)
  case object ByPosition extends ColumnMatching(casts = true)
}

/**
 * A query's rows going into a table. Every batch and streaming write ends here.
 *
 * @param replaceWhere
 *   the option of that name, already parsed
 * @param batch
 * a streaming query's id and the batch's number
 * @param hasRead
 *   the version of the table that went into the rows, where `query` no longer shows it
 */
final case class TableWrite(
    store: Store,
    query: LogicalPlan,
    mode: SaveMode,
    options: Map[String, String],
    matching: ColumnMatching,
    partitionBy: Seq[String] = Nil,
    clusterBy: Seq[Seq[String]] = Nil,
    replaceWhere: Option[Expression] = None,
    batch: Option[(String, Long)] = None,
    hasRead: Option[Snapshot] = None,
    tableName: Option[String] = None,
    justListed: Option[Snapshot] = None) {

  def run(spark: SparkSession): Unit = withQueries(spark) { write =>
    Core.operations.write { implicit lender =>
      wire.WriteRequest(
        client = new SparkEngine(spark, store, options, justListed = justListed).client,
        write = write(lender),
        hasRead = hasRead.map(_.encoded))
    }
  }

  /** Gives `body` the core's request, whose queries can be called until it returns. */
  def withQueries(spark: SparkSession)(body: (Lender => wire.Write) => Unit): Unit =
    spark.withActive {
      val condition = overwriteCondition(spark)
      Using.resource(new WriteQueries(spark, this, condition)) { queries =>
        body { implicit lender =>
          wire.Write(
            mode = mode match {
              case SaveMode.Append => wire.Write.Mode.Append
              case SaveMode.Overwrite => wire.Write.Mode.Overwrite
              case SaveMode.ErrorIfExists => wire.Write.Mode.ErrorIfExists
              case SaveMode.Ignore => wire.Write.Mode.Ignore
            },
            partitionBy = partitionBy,
            clusterBy = Wire.paths(clusterBy),
            options = Wire.entries(options),
            casts = matching.casts,
            batch = batch.map { case (id, number) =>
              wire.StreamBatch(queryId = id, number = number)
            },
            conditionColumns = Wire.paths(condition.toSeq.flatMap(Plans.columnsIn)),
            queries = queries.lent)
        }
      }
    }

  private def overwriteCondition(spark: SparkSession): Option[Expression] = replaceWhere.orElse {
    CaseInsensitiveMap(options)
      .get("replaceWhere")
      .filter(_ != null && mode == SaveMode.Overwrite)
      .map { sql =>
        try spark.sessionState.sqlParser.parseExpression(sql)
        catch {
          case cause: ParseException =>
            val message = s"Cannot recognize the predicate '$sql'. ${cause.getSimpleMessage}"
            throw Errors.invalid(ErrorClass.DELTA_FAILED_RECOGNIZE_PREDICATE, message, sql)
        }
      }
  }

}

object TableWrite {

  /** Without the marks that Spark puts on a query's columns for itself. */
  def schemaJson(schema: StructType): String = {
    val internal = INTERNAL_METADATA_KEYS.toSet ++ Set(
      "spark.watermarkDelayMs",
      "__dataset_id",
      "__col_position")
    Definition.withoutMetadata(schema, internal).json
  }
}
