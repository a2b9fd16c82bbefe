package org.apache.spark.sql.ochre.bridge

import dev.ochre.wire.ErrorClass
import dev.ochre.wire.ExceptionType._
import dev.ochre.wire.Failure.Kind
import io.delta.{exceptions => conflicts}

import org.apache.spark.sql.delta._
import org.apache.spark.sql.delta.schema.DeltaInvariantViolationException

/** Gives each error the exception type that delta-spark throws for its class. */
private object Exceptions {
  def apply(errorClass: ErrorClass, kind: Kind, message: String): Throwable = {
    val text = s"[${errorClass.name}] $message"
    errorClass.exception match {
      case ConcurrentAppend => new conflicts.ConcurrentAppendException(text)
      case ConcurrentDeleteRead => new conflicts.ConcurrentDeleteReadException(text)
      case ConcurrentDeleteDelete => new conflicts.ConcurrentDeleteDeleteException(text)
      case ConcurrentTransaction => new conflicts.ConcurrentTransactionException(text)
      case ConcurrentWrite => new conflicts.ConcurrentWriteException(text)
      case MetadataChanged => new conflicts.MetadataChangedException(text)
      case ProtocolChanged => new conflicts.ProtocolChangedException(text)
      case Analysis => new DeltaAnalysisException(text, errorClass)
      case AnalysisWithSubErrors => new DeltaAnalysisExceptionWithSubErrors(text, errorClass)
      case Arithmetic => new DeltaArithmeticException(text)
      case Checksum => new DeltaChecksumException(text)
      case ColumnMappingUnsupported => new DeltaColumnMappingUnsupportedException(text)
      case CommandUnsupportedWithDeletionVectors =>
        new DeltaCommandUnsupportedWithDeletionVectorsException(text)
      case FileNotFound => new DeltaFileNotFoundException(text)
      case IllegalArgument => new DeltaIllegalArgumentException(text)
      case IllegalState => new DeltaIllegalStateException(text)
      case InvalidProtocolVersion => new InvalidProtocolVersionException(text)
      case InvariantViolation => new DeltaInvariantViolationException(text)
      case Runtime => new DeltaRuntimeException(text)
      case StreamingNonAdditiveSchemaIncompatible =>
        new DeltaStreamingNonAdditiveSchemaIncompatibleException(text)
      case TableFeature => new DeltaTableFeatureException(text)
      case TablePropertyValidationFailed => new DeltaTablePropertyValidationFailedException(text)
      case TemporallyUnstableInput =>
        new DeltaErrors.TemporallyUnstableInputException(text, errorClass)
      case TimestampEarlierThanCommitRetention =>
        new DeltaErrors.TimestampEarlierThanCommitRetentionException(text, errorClass)
      case UnsupportedOperation => new DeltaUnsupportedOperationException(text)
      case UnsupportedTableFeature => new DeltaUnsupportedTableFeatureException(text)
      case VersionNotFound => new VersionNotFoundException(text, errorClass)
      case ByKind =>
        kind match {
          case Kind.Invalid => new DeltaAnalysisException(text, errorClass)
          case Kind.Unsupported => new DeltaUnsupportedOperationException(text)
          case Kind.Conflict => new conflicts.ConcurrentWriteException(text)
          case Kind.Missing => new DeltaFileNotFoundException(text)
          case Kind.Corrupt => new DeltaIllegalStateException(text)
          case Kind.Interrupted => new InterruptedException(text)
          case _ => new DeltaIOException(text)
        }
    }
  }
}
