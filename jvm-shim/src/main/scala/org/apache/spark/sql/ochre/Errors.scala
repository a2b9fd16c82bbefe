package org.apache.spark.sql.ochre

import io.delta.{exceptions => conflicts}

import org.apache.spark.SparkException
import org.apache.spark.sql.delta._
import org.apache.spark.sql.delta.schema.DeltaInvariantViolationException
import org.apache.spark.sql.errors.QueryCompilationErrors

/** Gives each error the exception type that delta-spark throws for its class. */
object Errors {
  private type Factory = String => Throwable

  private val byName: Map[String, Factory] = Map(
    "ConcurrentAppend" -> (new conflicts.ConcurrentAppendException(_)),
    "ConcurrentDeleteRead" -> (new conflicts.ConcurrentDeleteReadException(_)),
    "ConcurrentDeleteDelete" -> (new conflicts.ConcurrentDeleteDeleteException(_)),
    "ConcurrentTransaction" -> (new conflicts.ConcurrentTransactionException(_)),
    "ConcurrentWrite" -> (new conflicts.ConcurrentWriteException(_)),
    "MetadataChanged" -> (new conflicts.MetadataChangedException(_)),
    "ProtocolChanged" -> (new conflicts.ProtocolChangedException(_)),
    "Analysis" -> (new DeltaAnalysisException(_)),
    "AnalysisWithSubErrors" -> (new DeltaAnalysisExceptionWithSubErrors(_)),
    "Arithmetic" -> (new DeltaArithmeticException(_)),
    "Checksum" -> (new DeltaChecksumException(_)),
    "ColumnMappingUnsupported" -> (new DeltaColumnMappingUnsupportedException(_)),
    "CommandUnsupportedWithDeletionVectors" ->
      (new DeltaCommandUnsupportedWithDeletionVectorsException(_)),
    "FileNotFound" -> (new DeltaFileNotFoundException(_)),
    "IllegalArgument" -> (new DeltaIllegalArgumentException(_)),
    "IllegalState" -> (new DeltaIllegalStateException(_)),
    "InvalidProtocolVersion" -> (new InvalidProtocolVersionException(_)),
    "InvariantViolation" -> (new DeltaInvariantViolationException(_)),
    "Runtime" -> (new DeltaRuntimeException(_)),
    "StreamingNonAdditiveSchemaIncompatible" ->
      (new DeltaStreamingNonAdditiveSchemaIncompatibleException(_)),
    "TableFeature" -> (new DeltaTableFeatureException(_)),
    "TablePropertyValidationFailed" -> (new DeltaTablePropertyValidationFailedException(_)),
    "TemporallyUnstableInput" -> (new DeltaErrors.TemporallyUnstableInputException(_)),
    "TimestampEarlierThanCommitRetention" -> (new DeltaErrors.TimestampEarlierThanCommitRetentionException(
      _)),
    "UnsupportedOperation" -> (new DeltaUnsupportedOperationException(_)),
    "UnsupportedTableFeature" -> (new DeltaUnsupportedTableFeatureException(_)),
    "VersionNotFound" -> (new VersionNotFoundException(_)))

  /** `about` are the values that the message speaks of, in the order of the class's parameters. */
  def fromCore(kind: String, condition: String, message: String, about: Seq[Any]): Throwable = {
    val byKind: Factory = kind match {
      case "Invalid" => new DeltaAnalysisException(_)
      case "Unsupported" => new DeltaUnsupportedOperationException(_)
      case "IllegalArgument" => new DeltaIllegalArgumentException(_)
      case "Conflict" => new conflicts.ConcurrentWriteException(_)
      case "Missing" => new DeltaFileNotFoundException(_)
      case "Corrupt" => new DeltaIllegalStateException(_)
      case "Interrupted" => new InterruptedException(_)
      case _ => new DeltaIOException(_)
    }
    val known = ErrorClass.named(condition)
    val error =
      if (condition == "PATH_NOT_FOUND")
        QueryCompilationErrors.dataPathNotExistError(about.mkString)
      else known.flatMap(_.exception).fold(byKind)(byName)(s"[$condition] $message")
    (error, known) match {
      case (delta: DeltaThrowable, Some(known)) =>
        delta.parameters = known.parameterValues(message, about)
      case _ =>
    }
    error
  }

  /** Gives the table's name to errors of the core, which knows only its location. */
  def naming[T](table: => String)(body: => T): T =
    try body
    catch {
      case error: DeltaThrowable if NamesTable(error.getCondition) =>
        error.parameters ++= Seq("tableName", "tableId")
          .filter(error.parameters.contains)
          .map(_ -> table)
        throw error
    }

  private val NamesTable = Set(
    "DELTA_CONSTRAINT_DOES_NOT_EXIST",
    "DELTA_CREATE_EXTERNAL_TABLE_WITHOUT_TXN_LOG",
    "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION")

  /** An analysis exception, unless the class has a type of its own. */
  def invalid(condition: String, message: String, about: Any*): Throwable =
    fromCore("Invalid", condition, message, about)

  def unsupported(condition: String, message: String, about: Any*): Throwable =
    fromCore("Unsupported", condition, message, about)

  def illegalArgument(condition: String, message: String, about: Any*): Throwable =
    fromCore("IllegalArgument", condition, message, about)

  def illegalState(condition: String, message: String, about: Any*): Throwable =
    fromCore("Corrupt", condition, message, about)

  def notAllowed(operation: String): Throwable = invalid(
    "DELTA_OPERATION_NOT_ALLOWED",
    s"Operation not allowed: `$operation` is not supported for Delta tables",
    operation)

  def notADeltaTable(name: String): Throwable =
    invalid("DELTA_MISSING_DELTA_TABLE", s"$name is not a Delta table.", name)

  /** `operation` was asked of a table of another format. */
  def onlyForDelta(operation: String): Throwable =
    invalid("DELTA_ONLY_OPERATION", s"$operation is only supported for Delta tables.", operation)

  def onlyForDelta(operation: String, name: String): Throwable =
    invalid(
      "DELTA_TABLE_ONLY_OPERATION",
      s"$name is not a Delta table, which $operation needs.",
      name,
      operation)

  def notConfigured: Throwable = invalid(
    "DELTA_CONFIGURE_SPARK_SESSION_WITH_EXTENSION_AND_CATALOG",
    "This operation needs a Spark session with these two settings: " +
      "spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension and " +
      "spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog")

  /** Throws a task's own error in place of the job's failure that wraps it. */
  def unwrapping[T](job: => T): T =
    try job
    catch {
      case failure: SparkException =>
        val causes = Iterator.iterate[Throwable](failure)(_.getCause).takeWhile(_ != null)
        throw causes.take(16).find(_.isInstanceOf[DeltaThrowable]).getOrElse(failure)
    }
}
