package org.apache.spark.sql.ochre.storage

import java.io.{EOFException, FileNotFoundException, InterruptedIOException, IOException}
import java.nio.channels.ClosedByInterruptException
import java.security.PrivilegedAction
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.atomic.AtomicLong

import scala.util.Using

import com.fasterxml.jackson.databind.JsonNode
import org.apache.hadoop.fs.{ChecksumException, EtagSource, FileStatus, FileSystem, Path}
import org.apache.hadoop.security.UserGroupInformation
import org.apache.hadoop.util.functional.FutureIO

import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.core.JsonUpcall

/** The core's storage calls, served by Hadoop's `FileSystem` as the thread that made this would. */
private final class HadoopStorage(fileSystems: FileSystems) extends JsonUpcall {
  private val caller = Thread.currentThread()
  private val classLoader = caller.getContextClassLoader
  private val user = UserGroupInformation.getCurrentUser

  private val uploads = new ConcurrentHashMap[Long, HadoopUpload]
  private val lastUploadId = new AtomicLong

  override protected def answer(request: JsonNode, payload: Array[Byte]): Any = {
    val thread = Thread.currentThread()
    if (thread eq caller) serve(request, payload)
    else {
      val before = thread.getContextClassLoader
      thread.setContextClassLoader(classLoader)
      try user.doAs((() => serve(request, payload)): PrivilegedAction[Any])
      finally thread.setContextClassLoader(before)
    }
  }

  private def serve(request: JsonNode, payload: Array[Byte]): Any = {
    val path = new Path(request.get("path").asText())
    val fs = fileSystems(path)
    def number(name: String) = request.get(name).asLong()
    def atomicCreate(directory: Path) = AtomicCreate.of(fs, directory, fileSystems.conf)
    request.get("op").asText() match {
      case "list" => list(fs, path, request.get("from").asText())
      case "info" => info(fs.getFileStatus(path))
      case "read" => Using.resource(fs.open(path))(_.readAllBytes())
      case "readRange" => readRange(fs, path, number("start"), number("end"))
      case "delete" => delete(fs, path)
      case "createIfAbsent" => atomicCreate(path.getParent)(fs, path, payload)
      case "checkCanCommit" =>
        Option.when(atomicCreate(path) == AtomicCreate.ByConditionalPut)(
          fs.getConf.get("fs.s3a.endpoint", ""))
      case "startUpload" =>
        val id = lastUploadId.incrementAndGet()
        uploads.put(id, new HadoopUpload(fs, path, request.get("isWhole").asBoolean()))
        id
      case "writeUpload" => uploads.get(number("id")).write(payload)
      case "finishUpload" =>
        val upload = uploads.get(number("id"))
        upload.write(payload)
        upload.finish()
        uploads.remove(number("id")) != null
      case "abortUpload" => Option(uploads.remove(number("id"))).foreach(_.abort())
    }
  }

  private def list(fs: FileSystem, directory: Path, from: String): Seq[Any] = {
    val all =
      try fs.listStatus(directory).toSeq
      catch { case _: FileNotFoundException => Nil }
    // The listing of a file is the file itself.
    val own = directory.toUri.getPath
    all
      .filter(entry => entry.getPath.getName >= from && entry.getPath.toUri.getPath != own)
      .map(info)
  }

  private def info(status: FileStatus): Any = obj(
    "name" -> status.getPath.getName,
    "size" -> status.getLen,
    "modified" -> status.getModificationTime,
    "isDirectory" -> status.isDirectory,
    "tag" -> (status match {
      case tagged: EtagSource if tagged.getEtag != null => tagged.getEtag.replace("\"", "")
      case _ => status.getModificationTime.toString
    }))

  private def readRange(fs: FileSystem, path: Path, start: Long, end: Long): Array[Byte] = {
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

  override protected def describe(request: JsonNode, failure: Throwable): (Int, String) = {
    val isRead = Set("read", "readRange")(request.get("op").asText())
    val status = failure match {
      case _: AtomicCreate.InDoubt => JsonUpcall.UnknownOutcome
      case _: AtomicCreate.Unavailable => JsonUpcall.UnsafeCommit
      case _: FileNotFoundException => JsonUpcall.Missing
      case _: EOFException | _: ChecksumException if isRead => JsonUpcall.Corrupt
      // Timeouts are subclasses of InterruptedIOException.
      case _ if failure.getClass == classOf[InterruptedIOException] => JsonUpcall.Interrupted
      case _: InterruptedException | _: ClosedByInterruptException => JsonUpcall.Interrupted
      case _: UnsupportedOperationException => JsonUpcall.Unsupported
      case _ => JsonUpcall.Failed
    }
    val cause = failure match {
      case _: AtomicCreate.InDoubt | _: AtomicCreate.Unavailable => failure.getMessage
      case _ => failure.toString
    }
    (status, Store.withoutPassword(s"Cannot use ${request.get("path").asText()}: $cause"))
  }
}
