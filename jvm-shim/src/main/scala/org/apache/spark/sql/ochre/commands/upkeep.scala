package org.apache.spark.sql.ochre.commands

import dev.ochre.wire
import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Settings}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.write.SparkEngine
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

  protected def engine(spark: SparkSession): SparkEngine =
    new SparkEngine(spark, latest(spark).store)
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
        ErrorClass.DELTA_ILLEGAL_OPTION,
        "The retention period is not a number.",
        "NaN",
        "retentionHours")
    }
    val found = Core.operations.vacuum { implicit lender =>
      wire.VacuumRequest(
        client = new SparkEngine(spark, target.store).client,
        retainHours = retainHours.map(_.min(Double.MaxValue).max(Double.MinValue)),
        isDryRun = isDryRun,
        isLite = isLite.getOrElse(
          Settings.deltaFlag(spark.sessionState.conf, "vacuum.lite.enabled", default = false)),
        inventory = inventoryQuery.map(query => wire.Texts(inventory(spark, query))))
    }
    if (isDryRun) found.values.map(Row(_)) else Seq(Row(target.store.toString))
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
        ErrorClass.DELTA_INVALID_INVENTORY_SCHEMA,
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
      try engine(spark)
      catch { case IsView(_) => throw Errors.onlyForDelta(operation) }
    val outcome = Core.operations.restore { implicit lender =>
      wire.RestoreRequest(
        client = target.client,
        point = point,
        timestamp = time,
        ignoresMissingFiles = spark.sessionState.conf.ignoreMissingFiles)
    }
    outcome.restored.toSeq.map { done =>
      Row(
        done.table.bytes,
        done.table.files,
        done.removed.files,
        done.restored.files,
        done.removed.bytes,
        done.restored.bytes)
    }
  }
}

final case class DropFeatureCommand(table: TableRef, feature: String, truncatesHistory: Boolean)
    extends UpkeepCommand {
  override protected def operation: String = "DROP FEATURE"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    Core.operations.dropFeature { implicit lender =>
      wire.DropFeatureRequest(
        client = engine(spark).client,
        feature = feature,
        truncatesHistory = truncatesHistory)
    }
    Nil
  }
}

final case class GenerateCommand(table: TableRef, mode: String) extends UpkeepCommand {
  override protected def operation: String = "GENERATE"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    Core.operations.generate(implicit lender =>
      wire.GenerateRequest(client = engine(spark).client, mode = mode))
    Nil
  }
}

final case class AnalyzeCommand(table: TableRef) extends UpkeepCommand {
  override protected def operation: String = "COMPUTE DELTA STATISTICS"

  override protected def execute(spark: SparkSession): Seq[Row] = {
    Core.operations.computeStatistics(implicit lender => engine(spark).client)
    Nil
  }
}

final case class FsckCommand(table: TableRef, isDryRun: Boolean) extends UpkeepCommand {
  override protected def operation: String = "FSCK"

  override val output: Seq[Attribute] =
    OchreCommand.columns("""dataFilePath string, dataFileMissing boolean, deletionVectorPath string,
      |deletionVectorFileMissing boolean""".stripMargin)

  override protected def execute(spark: SparkSession): Seq[Row] = {
    val found = Core.operations.repair(implicit lender =>
      wire.RepairRequest(client = engine(spark).client, isDryRun = isDryRun))
    found.losses.map(loss =>
      ResultRow(loss.dataFile, loss.isDataFileMissing, loss.vectorFile, loss.isVectorFileMissing))
  }
}
