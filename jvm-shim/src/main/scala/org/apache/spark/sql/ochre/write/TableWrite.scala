package org.apache.spark.sql.ochre.write

import scala.jdk.CollectionConverters._
import scala.util.Using

import com.fasterxml.jackson.databind.JsonNode

import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.SaveMode
import org.apache.spark.sql.catalyst.expressions.{Alias, Cast, Expression}
import org.apache.spark.sql.catalyst.parser.ParseException
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project, RebalancePartitions}
import org.apache.spark.sql.catalyst.util.{CaseInsensitiveMap, INTERNAL_METADATA_KEYS}
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.{Errors, Plans}
import org.apache.spark.sql.ochre.core.{
  Definition,
  FileFilter,
  Settings,
  Snapshot,
  Transaction
}
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.dml.{MaterializedSource, Replacement}
import org.apache.spark.sql.ochre.storage.Store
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
    tableName: Option[String] = None) {

  def run(spark: SparkSession): Unit = {
    Transaction.run(spark, store, options, hasRead) { transaction =>
      if (hasRead.isDefined) transaction.recordRead(FileFilter.All)
      if (stage(transaction)) transaction.commit()
    }
    finish(spark)
  }

  /** What follows the write, whether it was committed or skipped. */
  def finish(spark: SparkSession): Unit = {
    if (batch.isEmpty) Transaction.resetAppVersion(spark, store, options)
  }

  /** False if the mode, or a transaction version that the table already has, said to skip it. */
  def stage(transaction: Transaction): Boolean = {
    val named = withTableNames(transaction)
    val condition = overwriteCondition(transaction.spark)
    val alias = CaseInsensitiveMap(options).get("targetAlias")
    val conditionColumns = condition.toSeq.flatMap(Dependencies.columns).map {
      case Seq(first, column, _*) if alias.exists(first.equalsIgnoreCase) => column
      case path => path.head
    }
    val request = obj(
      "mode" -> mode.toString,
      "schema" -> TableWrite.schemaJson(named.schema),
      "partitionBy" -> partitionBy,
      "clusterBy" -> clusterBy,
      "options" -> options,
      "casts" -> matching.casts,
      "batch" -> batch,
      "dependencies" -> Dependencies.of(transaction),
      "conditionColumns" -> conditionColumns)
    val plan = transaction.stage("planWrite", "request" -> request).optional.map(_.tree)
    plan.foreach { plan =>
      val replaces = plan.get("replaces")
      if (Set("on", "using")(replaces.get("kind").asText())) {
        Using.resource(new MaterializedSource(transaction, named)) { source =>
          write(transaction, plan, source.plan, byRows(transaction, replaces, source))
        }
      } else {
        write(transaction, plan, named, byPredicate(transaction, replaces, condition))
      }
    }
    if (plan.isEmpty && mode != SaveMode.Ignore) Jobs.drainBatches(named)
    plan.isDefined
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
            throw Errors.invalid("DELTA_FAILED_RECOGNIZE_PREDICATE", message, sql)
        }
      }
  }

  private def withTableNames(transaction: Transaction): LogicalPlan = {
    val analyzed = Plans.analyze(transaction.spark, query)
    val isRenamedFor = (base: Snapshot) =>
      matching == ColumnMatching.ByPosition && !Casts.hasTableNames(
        analyzed.schema,
        base.definition.schema)
    transaction.base.filter(isRenamedFor).fold(analyzed) { base =>
      val renamed = Casts.renamedByPosition(
        analyzed.schema,
        base.definition.schema,
        tableName.getOrElse(store.toString))
      val columns = analyzed.output.zip(renamed).map { case (column, field) =>
        val zone = Some(transaction.spark.sessionState.conf.sessionLocalTimeZone)
        val value =
          if (column.dataType == field.dataType) column else Cast(column, field.dataType, zone)
        Alias(value, field.name)(qualifier = column.qualifier)
      }
      Project(columns, analyzed)
    }
  }

  private def byPredicate(
      transaction: Transaction,
      replaces: JsonNode,
      parsed: Option[Expression]): Replacement =
    Option(replaces.get("sql")).map(_.asText()).zip(parsed).fold(Replacement.None) {
      case (sql, condition) =>
        val description = s"Written data does not conform to the overwrite condition '$sql',"
        val alias = Option(replaces.get("alias").textValue())
        val check = RowCheck(
          condition,
          RowCheck.Refusal("DELTA_REPLACE_WHERE_MISMATCH", description)(_ => Seq(sql)))
        Replacement
          .where(transaction, condition, alias)
          .copy(check =
            Option.when(replaces.get("checksRows").asBoolean())(OverwriteCheck(check, alias)))
    }

  private def byRows(transaction: Transaction, replaces: JsonNode, source: MaterializedSource) =
    Option(replaces.get("sql")).map(_.asText()) match {
      case Some(sql) =>
        val condition = transaction.spark.sessionState.sqlParser.parseExpression(sql)
        Replacement.on(transaction, source, condition, Option(replaces.get("alias").textValue()))
      case None =>
        val columns = replaces.get("columns").asScala.toSeq.map(_.asScala.toSeq.map(_.asText()))
        Replacement.using(transaction, source, columns)
    }

  private def write(
      transaction: Transaction,
      plan: JsonNode,
      rows: LogicalPlan,
      replacement: Replacement): Unit = {
    val (spark, target) = (transaction.spark, Target.of(transaction))
    val (conf, table) = (spark.sessionState.conf, target.definition)
    val builder = new RowBuilder(spark, target)
    val casts = Casts.ofInserts(conf)
    val (columns, schema) = (rows.output.toIndexedSeq, rows.schema)
    val values = table.schema.map { field =>
      val value = Casts
        .position(schema, field.name)
        .map(at => casts.to(columns(at), field.dataType, field.name))
      builder.inserted(field, value)
    }
    val complete = builder.build(rows, values, replacement.check)
    val arranged =
      if (!plan.get("optimizesLayout").asBoolean()) complete
      else {
        val analyzed = Plans.analyze(spark, complete)
        val keys =
          table.partitionColumns.map(name => analyzed.output(table.schema.fieldIndex(name)))
        val size = conf.getConfString(s"${Settings.DeltaPrefix}optimizeWrite.binSize", "512")
        val bytes = JavaUtils.byteStringAsMb(size) << 20
        RebalancePartitions(keys, analyzed, None, Some(bytes.max(1 << 20)))
      }
    val recordsChanges = table.hasChangeFeed && replacement.rewritesFiles
    transaction.stage(
      "finishWrite",
      "written" -> Jobs.write(transaction, target, arranged, recordsChanges = recordsChanges),
      "generated" -> builder.generated,
      "deletedRows" -> replacement.deletedRows)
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
