package org.apache.spark.sql.ochre.storage

import java.io.IOException

import scala.util.Try

import org.apache.hadoop.fs.{
  CommonPathCapabilities,
  FileSystem,
  FSDataOutputStream,
  FSDataOutputStreamBuilder,
  Options,
  Path
}
import org.apache.hadoop.hdfs.DistributedFileSystem

/** A file being written through Hadoop. If `isWhole`, readers must never see a part of it. */
private final class HadoopUpload(fs: FileSystem, path: Path, isWhole: Boolean) {

  /** Such a stream shows nothing until it is closed. */
  private val isAbortable = fs.hasPathCapability(path, CommonPathCapabilities.ABORTABLE_STREAM)
  private val writing = if (isWhole && !isAbortable) AtomicCreate.temporarySibling(path) else path
  private val stream =
    if (isAbortable) HadoopUpload.createOnS3(fs, path)(_ => ()) else fs.create(writing, true)

  def write(bytes: Array[Byte]): Unit = stream.write(bytes)

  def finish(): Unit = {
    stream.close()
    if (writing != path) fs match {
      case hdfs: DistributedFileSystem => hdfs.rename(writing, path, Options.Rename.OVERWRITE)
      case _ if fs.rename(writing, path) =>
      case _ =>
        fs.delete(path, false)
        if (!fs.rename(writing, path)) throw new IOException(s"Renaming $writing failed.")
    }
  }

  /** A killed task's thread is interrupted, which would stop these requests too. */
  def abort(): Unit = {
    val wasInterrupted = Thread.interrupted()
    try {
      if (isAbortable) stream.abort()
      else {
        Try(stream.close())
        fs.delete(writing, false)
      }
    } finally if (wasInterrupted) Thread.currentThread().interrupt()
  }
}

private object HadoopUpload {

  /** Without the requests by which S3A makes sure that the name is not a directory's. */
  def createOnS3(fs: FileSystem, path: Path)(
      amend: FSDataOutputStreamBuilder[_, _] => Unit): FSDataOutputStream = {
    val builder: FSDataOutputStreamBuilder[_, _] = fs.createFile(path)
    builder.recursive()
    builder.opt("fs.s3a.create.performance", true)
    amend(builder)
    builder.build().asInstanceOf[FSDataOutputStream]
  }
}
