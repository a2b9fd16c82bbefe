package org.apache.spark.sql.delta

import scala.jdk.CollectionConverters._

import dev.ochre.wire.ErrorClass
import io.delta.exceptions.DeltaConcurrentModificationException

import org.apache.spark.sql.AnalysisException
import org.apache.spark.sql.ochre.compat.Classified

// delta-spark's exception types, which programs catch by name.

/** An error with a class of Ochre's catalogue. One that a program makes itself has none. */
trait DeltaThrowable extends Classified { self: Throwable =>
  private[sql] var entry: Option[ErrorClass] = None
  private[sql] var parameters: Map[String, String] = Map.empty

  override protected def className: Option[String] = entry.map(_.name)
  override def getSqlState: String = entry.map(_.sqlState).orNull
  override def getMessageParameters: java.util.Map[String, String] = parameters.asJava
  override def isInternalError: Boolean = false
}

class DeltaAnalysisException(message: String, named: ErrorClass)
    extends AnalysisException(message, errorClass = Some(named.name))
    with DeltaThrowable {

  /** Spark's own would look the class up among Spark's. */
  override def withPosition(origin: org.apache.spark.sql.catalyst.trees.Origin): AnalysisException =
    this
}

class DeltaAnalysisExceptionWithSubErrors(message: String, named: ErrorClass)
    extends DeltaAnalysisException(message, named)

trait DeltaErrorsBase {
  class TemporallyUnstableInputException(message: String, named: ErrorClass)
      extends DeltaAnalysisException(message, named)

  class TimestampEarlierThanCommitRetentionException(message: String, named: ErrorClass)
      extends DeltaAnalysisException(message, named)
}

object DeltaErrors extends DeltaErrorsBase with Serializable

class ColumnMappingUnsupportedException(message: String)
    extends UnsupportedOperationException(message)

class DeltaColumnMappingUnsupportedException(message: String)
    extends ColumnMappingUnsupportedException(message)
    with DeltaThrowable

class DeltaRuntimeException(message: String) extends RuntimeException(message) with DeltaThrowable

class DeltaTablePropertyValidationFailedException(message: String)
    extends RuntimeException(message)
    with DeltaThrowable

class VersionNotFoundException(message: String, named: ErrorClass)
    extends DeltaAnalysisException(message, named)

class DeltaArithmeticException(message: String)
    extends ArithmeticException(message)
    with DeltaThrowable

class DeltaFileNotFoundException(message: String)
    extends java.io.FileNotFoundException(message)
    with DeltaThrowable

class DeltaIllegalArgumentException(message: String)
    extends IllegalArgumentException(message)
    with DeltaThrowable

class DeltaIllegalStateException(message: String)
    extends IllegalStateException(message)
    with DeltaThrowable

class DeltaIOException(message: String) extends java.io.IOException(message) with DeltaThrowable

class DeltaUnsupportedOperationException(message: String)
    extends UnsupportedOperationException(message)
    with DeltaThrowable

class DeltaStreamingNonAdditiveSchemaIncompatibleException(message: String)
    extends DeltaUnsupportedOperationException(message)

class DeltaCommandUnsupportedWithDeletionVectorsException(message: String)
    extends UnsupportedOperationException(message)
    with DeltaThrowable

class DeltaChecksumException(message: String)
    extends org.apache.hadoop.fs.ChecksumException(message, 0)
    with DeltaThrowable

class InvalidProtocolVersionException(message: String)
    extends RuntimeException(message)
    with DeltaThrowable

class DeltaTableFeatureException(message: String)
    extends RuntimeException(message)
    with DeltaThrowable

class DeltaUnsupportedTableFeatureException(message: String)
    extends DeltaTableFeatureException(message)

class ConcurrentAppendException(message: String)
    extends DeltaConcurrentModificationException(message)

class ConcurrentDeleteDeleteException(message: String)
    extends DeltaConcurrentModificationException(message)

class ConcurrentDeleteReadException(message: String)
    extends DeltaConcurrentModificationException(message)

class ConcurrentTransactionException(message: String)
    extends DeltaConcurrentModificationException(message)

class ConcurrentWriteException(message: String)
    extends DeltaConcurrentModificationException(message)

class MetadataChangedException(message: String)
    extends DeltaConcurrentModificationException(message)

class ProtocolChangedException(message: String)
    extends DeltaConcurrentModificationException(message)
