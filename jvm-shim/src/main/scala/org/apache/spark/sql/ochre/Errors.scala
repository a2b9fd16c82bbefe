package org.apache.spark.sql.ochre

import io.delta.{exceptions => conflicts}

import org.apache.spark.SparkException
import org.apache.spark.sql.delta._
import org.apache.spark.sql.delta.schema.DeltaInvariantViolationException

/** Gives each error the exception type that delta-spark throws for its class. */
object Errors {
  private type Factory = String => Throwable

  /** By the start of the class. Others go by the core's kind of error. */
  private val types: Seq[(Seq[String], Factory)] = Seq(
    Seq("DELTA_CONCURRENT_APPEND") -> (new conflicts.ConcurrentAppendException(_)),
    Seq("DELTA_CONCURRENT_DELETE_READ") -> (new conflicts.ConcurrentDeleteReadException(_)),
    Seq("DELTA_CONCURRENT_DELETE_DELETE") -> (new conflicts.ConcurrentDeleteDeleteException(_)),
    Seq("DELTA_CONCURRENT_TRANSACTION") -> (new conflicts.ConcurrentTransactionException(_)),
    Seq("DELTA_METADATA_CHANGED") -> (new conflicts.MetadataChangedException(_)),
    Seq("DELTA_PROTOCOL_CHANGED") -> (new conflicts.ProtocolChangedException(_)),
    Seq("DELTA_VERSION_NOT_FOUND") -> (new VersionNotFoundException(_)),
    Seq("ARITHMETIC_OVERFLOW", "DELTA_CAST_OVERFLOW") -> (new DeltaArithmeticException(_)),
    Seq(
      "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
      "DELTA_MISSING_NOT_NULL_COLUMN_VALUE",
      "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES",
      "DELTA_EXCEED_CHAR_VARCHAR_LIMIT") -> (new DeltaInvariantViolationException(_)),
    Seq("DELTA_UNSUPPORTED_FEATURES_FOR") -> (new DeltaUnsupportedTableFeatureException(_)),
    Seq("DELTA_FEATURE", "DELTA_UNSUPPORTED_FEATURE") -> (new DeltaTableFeatureException(_)),
    Seq(
      "DELTA_CDC_START_VERSION_AFTER_LATEST",
      "DELTA_ILLEGAL_OPTION",
      "DELTA_INVALID_CDC_RANGE",
      "DELTA_INVALID_IDEMPOTENT_WRITES_OPTIONS",
      "DELTA_MODE_NOT_SUPPORTED",
      "DELTA_OVERWRITE_SCHEMA_WITH_DYNAMIC_PARTITION_OVERWRITE",
      "DELTA_REPLACE_WHERE_WITH_DYNAMIC_PARTITION_OVERWRITE",
      "DELTA_STARTING_VERSION_AND_TIMESTAMP_BOTH_SET",
      "DELTA_VACUUM_RETENTION_PERIOD",
      "DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST",
      "DELTA_ZORDERING_ON_PARTITION_COLUMN") -> (new DeltaIllegalArgumentException(_)),
    Seq(
      "DELTA_MISSING_FILES_UNEXPECTED_VERSION",
      "DELTA_SCHEMA_CHANGED",
      "DELTA_STREAMING_METADATA_EVOLUTION",
      "DELTA_TABLE_ALREADY_CONTAINS_CDC_COLUMNS",
      "DELTA_UNSUPPORTED_NON_EMPTY_CLONE",
      "DIFFERENT_DELTA_TABLE",
      "RESERVED_CDC_COLUMNS_ON_WRITE") -> (new DeltaIllegalStateException(_)))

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
    val byClass = types.collectFirst {
      case (starts, factory) if starts.exists(condition.startsWith) => factory
    }
    byClass.getOrElse(byKind)(s"[$condition] $message")
  }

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
