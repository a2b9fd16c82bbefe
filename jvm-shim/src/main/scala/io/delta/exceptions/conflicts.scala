package io.delta.exceptions

/** A lost race. Nothing was committed. */
abstract class DeltaConcurrentModificationException(message: String)
    extends java.util.ConcurrentModificationException(message)
    with org.apache.spark.sql.delta.DeltaThrowable

/** Another writer added rows where this one had read. */
class ConcurrentAppendException(message: String)
    extends org.apache.spark.sql.delta.ConcurrentAppendException(message)

/** Another writer removed a file that this one changes too. */
class ConcurrentDeleteDeleteException(message: String)
    extends org.apache.spark.sql.delta.ConcurrentDeleteDeleteException(message)

/** Another writer removed a file that this one had read. */
class ConcurrentDeleteReadException(message: String)
    extends org.apache.spark.sql.delta.ConcurrentDeleteReadException(message)

/** Another writer committed for the same streaming query or application. */
class ConcurrentTransactionException(message: String)
    extends org.apache.spark.sql.delta.ConcurrentTransactionException(message)

/** Another writer committed while this one needed the table to itself. */
class ConcurrentWriteException(message: String)
    extends org.apache.spark.sql.delta.ConcurrentWriteException(message)

/** Another writer changed the table's schema or properties. */
class MetadataChangedException(message: String)
    extends org.apache.spark.sql.delta.MetadataChangedException(message)

/** Another writer created the table or changed its protocol. */
class ProtocolChangedException(message: String)
    extends org.apache.spark.sql.delta.ProtocolChangedException(message)
