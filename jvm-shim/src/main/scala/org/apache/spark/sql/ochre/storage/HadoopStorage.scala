package org.apache.spark.sql.ochre.storage

import java.io.{EOFException, FileNotFoundException, InterruptedIOException, IOException}
import java.nio.channels.ClosedByInterruptException
import java.security.PrivilegedAction
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.atomic.AtomicLong

import scala.util.Using

import dev.ochre.wire
import dev.ochre.wire.ErrorClass
import dev.ochre.wire.Failure.Kind
import org.apache.hadoop.fs.{ChecksumException, EtagSource, FileStatus, FileSystem, Path}
import org.apache.hadoop.security.UserGroupInformation
import org.apache.hadoop.util.functional.FutureIO

import org.apache.spark.sql.ochre.bridge.{Callback, Wire}

/** The core's storage calls, served by Hadoop's `FileSystem` as the thread that made this would. */
private final class HadoopStorage(fileSystems: FileSystems) extends Callback with wire.HadoopFiles {
  private val caller = Thread.currentThread()
  private val classLoader = caller.getContextClassLoader
  private val user = UserGroupInformation.getCurrentUser

  private val uploads = new ConcurrentHashMap[Long, HadoopUpload]
  private val lastUploadId = new AtomicLong

  override def list(request: wire.ListDirectory): wire.Listing = on(request.path) {
    (fs, directory) =>
      val all =
        try fs.listStatus(directory).toSeq
        catch { case _: FileNotFoundException => Nil }
      // The listing of a file is the file itself.
      val own = directory.toUri.getPath
      wire.Listing(
        all
          .filter(entry =>
            entry.getPath.getName >= request.firstName && entry.getPath.toUri.getPath != own)
          .map(info))
  }

  override def describe(file: wire.FileRef): wire.FileInfo =
    on(file.path)((fs, path) => info(fs.getFileStatus(path)))

  override def read(file: wire.FileRef): wire.Content = on(file.path, isRead = true) { (fs, path) =>
    Wire.content(Using.resource(fs.open(path))(_.readAllBytes()))
  }

  override def readRange(range: wire.FileRange): wire.Content = on(range.path, isRead = true) {
    (fs, path) =>
      Wire.content(bytesBetween(fs, path, range.start, range.end))
  }

  override def createIfAbsent(file: wire.NewFile): wire.Flag = on(file.path) { (fs, path) =>
    wire.Flag(
      AtomicCreate.of(fs, path.getParent, fileSystems.conf)(fs, path, file.content.toByteArray))
  }

  override def remove(file: wire.FileRef): wire.Flag =
    on(file.path)((fs, path) => wire.Flag(delete(fs, path)))

  override def checkCanCommit(root: wire.FileRef): wire.OptionalText = on(root.path) { (fs, path) =>
    val isByPut = AtomicCreate.of(fs, path, fileSystems.conf) == AtomicCreate.ByConditionalPut
    wire.OptionalText(Option.when(isByPut)(fs.getConf.get("fs.s3a.endpoint", "")))
  }

  override def startUpload(request: wire.StartUploadRequest): wire.Number = on(request.path) {
    (fs, path) =>
      val id = lastUploadId.incrementAndGet()
      uploads.put(id, new HadoopUpload(fs, path, request.isWhole))
      wire.Number(id)
  }

  override def writeUpload(piece: wire.UploadPiece): wire.Empty = on(piece.path) { (_, _) =>
    uploads.get(piece.upload).write(piece.content.toByteArray)
    Wire.Done
  }

  override def finishUpload(piece: wire.UploadPiece): wire.Empty = on(piece.path) { (_, _) =>
    val upload = uploads.get(piece.upload)
    upload.write(piece.content.toByteArray)
    upload.finish()
    uploads.remove(piece.upload)
    Wire.Done
  }

  override def abortUpload(piece: wire.UploadPiece): wire.Empty = on(piece.path) { (_, _) =>
    Option(uploads.remove(piece.upload)).foreach(_.abort())
    Wire.Done
  }

  private def on[T](location: String, isRead: Boolean = false)(step: (FileSystem, Path) => T): T =
    try
      asCaller {
        val path = new Path(location)
        step(fileSystems(path), path)
      }
    catch { case failure: Throwable => throw classified(failure, location, isRead) }

  private def asCaller[T](work: => T): T = {
    val thread = Thread.currentThread()
    if (thread eq caller) work
    else {
      val before = thread.getContextClassLoader
      thread.setContextClassLoader(classLoader)
      try user.doAs((() => work): PrivilegedAction[T])
      finally thread.setContextClassLoader(before)
    }
  }

  private def info(status: FileStatus) = wire.FileInfo(
    name = status.getPath.getName,
    size = status.getLen,
    modified = status.getModificationTime,
    isDirectory = status.isDirectory,
    tag = status match {
      case tagged: EtagSource if tagged.getEtag != null => tagged.getEtag.replace("\"", "")
      case _ => status.getModificationTime.toString
    })

  private def bytesBetween(fs: FileSystem, path: Path, start: Long, end: Long): Array[Byte] = {
    val status = fs.getFileStatus(path)
    // Checked first, so that a damaged length never sizes a buffer.
    if (start > end || end > status.getLen) throw new EOFException("The file is cut short.")
    val bytes = new Array[Byte](Math.toIntExact(end - start))
    val opening = fs.openFile(path).withFileStatus(status)
    opening.opt("fs.option.openfile.read.policy", "random")
    Using.resource(FutureIO.awaitFuture(opening.build()))(_.readFully(start, bytes))
    bytes
  }

  /** Each file system has its own exception for a directory that is not empty. */
  private def delete(fs: FileSystem, path: Path): Boolean =
    try fs.delete(path, false)
    catch {
      case _: IOException if fs.getFileStatus(path).isDirectory && fs.listStatus(path).nonEmpty =>
        false
    }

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
