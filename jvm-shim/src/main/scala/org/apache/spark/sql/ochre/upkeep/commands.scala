package org.apache.spark.sql.ochre.upkeep

import scala.jdk.CollectionConverters._

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.Errors
import org.apache.spark.sql.ochre.catalog.OchreTable
import org.apache.spark.sql.ochre.commands.{IsView, JsonRows, OchreCommand, TableRef}
import org.apache.spark.sql.ochre.core.{Reply, Settings}
import org.apache.spark.sql.types.{BooleanType, LongType, StringType}

/** A command on the latest version of one table. */
trait UpkeepCommand extends OchreCommand {
  def table: TableRef

  /** What errors call it. */
  protected def operation: String

  override protected def summary: String = table.toString

  protected def latest(spark: SparkSession): OchreTable = {
    val found = table.resolveFor(spark, operation)
    found.checkIsLatest()
    found
  }

  private[upkeep] def upkeep(spark: SparkSession): Upkeep = new Upkeep(spark, latest(spark).store)
}

private object Counts {

  /** The core's counts as a row, in its order. No row if it had nothing to do. */
  def rows(reply: Reply): Seq[Row] =
    reply.optional.map(counts => Row.fromSeq(counts.tree.asScala.map(_.asLong()).toSeq)).toSeq
}

final case class VacuumCommand(
    table: TableRef,
    retainHours: Option[Double],
    isDryRun: Boolean,
    isLite: Option[Boolean],
    inventoryQuery: Option[String])
    extends UpkeepCommand {
  override protected def operation: String = "VACUUM"

  override val output: Seq[Attribute] = OchreCommand.columns("path string")

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val target = latest(spark)
    if (retainHours.exists(_.isNaN)) {
      throw Errors.invalid(
        "DELTA_ILLEGAL_OPTION",
        "The retention period is not a number.",
        "NaN",
        "retentionHours")
    }
    val reply = new Upkeep(spark, target.store).run(
      "vacuum",
      "retainHours" -> retainHours.map(_.min(Double.MaxValue).max(Double.MinValue)),
      "dryRun" -> isDryRun,
      "lite" -> isLite.getOrElse(
        Settings.deltaFlag(spark.sessionState.conf, "vacuum.lite.enabled", default = false)),
      "inventory" -> inventoryQuery.map(inventory(spark, _)))
    if (isDryRun) reply.as[Seq[String]].map(Row(_)) else Seq(Row(target.store.toString))
  }

  private def inventory(spark: SparkSession, query: String): Seq[String] = {
    val files = spark.sql(query)
    val needed = Seq(
      "path" -> StringType,
      "length" -> LongType,
      "isDir" -> BooleanType,
      "modificationTime" -> LongType)
    val isComplete = needed.forall { case (name, dataType) =>
      files.schema.exists(field => field.name.equalsIgnoreCase(name) && field.dataType == dataType)
    }
    if (!isComplete) {
      val columns = needed.map { case (name, dataType) => s"$name ${dataType.sql}" }.mkString(", ")
      throw Errors.invalid(
        "DELTA_INVALID_INVENTORY_SCHEMA",
        s"An inventory needs the columns $columns.",
        columns)
    }
    files.where("path IS NOT NULL AND NOT isDir").select("path").collect().toSeq.map(_.getString(0))
  }
}

final case class RestoreCommand(table: TableRef, asOf: AsOf) extends UpkeepCommand {
  override protected def operation: String = "RESTORE"

  override val output: Seq[Attribute] = OchreCommand.columns(
    """table_size_after_restore long, num_of_files_after_restore long, num_removed_files long,
      |num_restored_files long, removed_files_size long, restored_files_size long""".stripMargin)

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val (point, time) = asOf.evaluate(spark)
    val target =
      try upkeep(spark)
      catch { case IsView(_) => throw Errors.onlyForDelta(operation) }
    Counts.rows(
      target.run(
        "restore",
        "point" -> point,
        "timestamp" -> time,
        "ignoreMissingFiles" -> spark.sessionState.conf.ignoreMissingFiles))
  }
}

final case class DropFeatureCommand(table: TableRef, feature: String, truncatesHistory: Boolean)
    extends UpkeepCommand {
  override protected def operation: String = "DROP FEATURE"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    upkeep(spark).run("dropFeature", "feature" -> feature, "truncatesHistory" -> truncatesHistory)
    Nil
  }
}

final case class GenerateCommand(table: TableRef, mode: String) extends UpkeepCommand {
  override protected def operation: String = "GENERATE"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    upkeep(spark).run("generate", "mode" -> mode)
    Nil
  }
}

final case class FsckCommand(table: TableRef, isDryRun: Boolean) extends UpkeepCommand {
  override protected def operation: String = "FSCK"

  override val output: Seq[Attribute] =
    OchreCommand.columns("""dataFilePath string, dataFileMissing boolean, deletionVectorPath string,
      |deletionVectorFileMissing boolean""".stripMargin)

  override protected def execute(spark: SparkSession): Seq[Row] =
    upkeep(spark)
      .run("repair", "dryRun" -> isDryRun)
      .tree
      .asScala
      .toSeq
      .map(JsonRows.row(_, output))
}
