package org.apache.spark.sql.ochre.storage

import java.io.{EOFException, FileNotFoundException, InterruptedIOException}
import java.nio.channels.ClosedByInterruptException
import java.security.PrivilegedAction

import dev.ochre.wire
import dev.ochre.wire.ErrorClass
import dev.ochre.wire.Failure.Kind
import org.apache.hadoop.fs.{ChecksumException, EtagSource, FileStatus}
import org.apache.hadoop.security.UserGroupInformation

import org.apache.spark.sql.ochre.bridge.Callback

/** Uses Hadoop on any of the core's threads as the thread that made it would. */
private abstract class CallersCallback extends Callback {
  private val classLoader = Thread.currentThread().getContextClassLoader
  private val user = UserGroupInformation.getCurrentUser

  /** Its failure reaches the core with the kind that the core acts on. */
  protected def using[T](location: String, isRead: Boolean = false)(work: => T): T = {
    val thread = Thread.currentThread()
    val before = thread.getContextClassLoader
    thread.setContextClassLoader(classLoader)
    try user.doAs((() => work): PrivilegedAction[T])
    catch { case failure: Throwable => throw classified(failure, location, isRead) }
    finally thread.setContextClassLoader(before)
  }

  protected def info(status: FileStatus): wire.FileInfo = wire.FileInfo(
    name = status.getPath.getName,
    size = status.getLen,
    modified = status.getModificationTime,
    isDirectory = status.isDirectory,
    tag = status match {
      case tagged: EtagSource if tagged.getEtag != null => tagged.getEtag.replace("\"", "")
      case _ => status.getModificationTime.toString
    })

  private def classified(failure: Throwable, location: String, isRead: Boolean): Throwable = {
    val interrupted = (Kind.Interrupted, ErrorClass.OCHRE_INTERRUPTED)
    val (kind, errorClass) = failure match {
      case _: AtomicCreate.InDoubt => (Kind.UnknownOutcome, ErrorClass.OCHRE_COMMIT_OUTCOME_UNKNOWN)
      case _: AtomicCreate.Unavailable => (Kind.Unsupported, ErrorClass.OCHRE_UNSAFE_COMMIT)
      case _: FileNotFoundException => (Kind.Missing, ErrorClass.DELTA_FILE_NOT_FOUND)
      case _: EOFException | _: ChecksumException if isRead =>
        (Kind.Corrupt, ErrorClass.OCHRE_CORRUPT_FILE)
      // Timeouts are subclasses of InterruptedIOException.
      case _ if failure.getClass == classOf[InterruptedIOException] => interrupted
      case _: InterruptedException | _: ClosedByInterruptException => interrupted
      case _: UnsupportedOperationException => (Kind.Unsupported, ErrorClass.OCHRE_UNSUPPORTED)
      case _ => (Kind.Storage, ErrorClass.OCHRE_STORAGE_FAILURE)
    }
    val cause = failure match {
      case _: AtomicCreate.InDoubt | _: AtomicCreate.Unavailable => failure.getMessage
      case _ => failure.toString
    }
    Callback.failure(
      kind,
      errorClass,
      Store.withoutPassword(s"Cannot use $location: $cause"),
      failure)
  }
}
