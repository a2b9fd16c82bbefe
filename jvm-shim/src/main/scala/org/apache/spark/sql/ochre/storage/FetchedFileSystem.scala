package org.apache.spark.sql.ochre.storage

import java.io.{ByteArrayInputStream, EOFException, FileNotFoundException}
import java.net.URI
import java.util.UUID
import java.util.concurrent.atomic.AtomicLong

import scala.collection.concurrent.TrieMap

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs._
import org.apache.hadoop.fs.permission.FsPermission
import org.apache.hadoop.util.Progressable

/** Shows files that were fetched ahead to Spark's Parquet reader, which only takes paths. */
final class FetchedFileSystem extends FileSystem {
  import FetchedFileSystem._

  override def getUri: URI = Root

  override def open(path: Path, bufferSize: Int): FSDataInputStream = new FSDataInputStream(
    new Reading(content(path)))

  override def getFileStatus(path: Path): FileStatus =
    new FileStatus(content(path).length.toLong, false, 1, 0, 0, path)

  override def listStatus(path: Path): Array[FileStatus] = Array(getFileStatus(path))

  override def getWorkingDirectory: Path = new Path(Root)

  override def setWorkingDirectory(path: Path): Unit = readOnly

  override def create(
      path: Path,
      permission: FsPermission,
      overwrite: Boolean,
      bufferSize: Int,
      replication: Short,
      blockSize: Long,
      progress: Progressable): FSDataOutputStream = readOnly

  override def append(path: Path, bufferSize: Int, progress: Progressable): FSDataOutputStream =
    readOnly

  override def rename(from: Path, to: Path): Boolean = readOnly

  override def delete(path: Path, recursive: Boolean): Boolean = readOnly

  override def mkdirs(path: Path, permission: FsPermission): Boolean = readOnly

  private def count(bytes: Long): Unit = statistics.incrementBytesRead(bytes)

  private def readOnly: Nothing = throw new UnsupportedOperationException(
    "Fetched files can only be read.")

  private def content(path: Path) =
    contents.getOrElse(path, throw new FileNotFoundException(path.toString))
}

object FetchedFileSystem {
  private val Scheme = "ochre-fetched"

  /** Hadoop keeps one instance for each authority, and another class loader may have a copy of this class. */
  private val Root = new URI(s"$Scheme://${UUID.randomUUID()}/")

  private val contents = TrieMap.empty[Path, Array[Byte]]
  private val lastNumber = new AtomicLong

  private val ownConf = {
    val conf = new Configuration(false)
    conf.setClassLoader(getClass.getClassLoader)
    register(conf)
    conf
  }

  def register(conf: Configuration): Unit =
    conf.set(s"fs.$Scheme.impl", classOf[FetchedFileSystem].getName)

  /** The one in Hadoop's cache. */
  private[storage] def instance: FileSystem = FileSystem.get(Root, ownConf)

  /** Spark takes a task's input size from what Hadoop's file systems count on its thread. */
  private[storage] def countAsRead(bytes: Long): Unit =
    instance.asInstanceOf[FetchedFileSystem].count(bytes)

  /** A file that is there until it is closed. Parquet's errors show its `name`. */
  final class Shown(name: String, content: Array[Byte]) extends AutoCloseable {
    val path: Path =
      new Path(Scheme, instance.getUri.getAuthority, s"/${lastNumber.incrementAndGet()}/$name")
    contents(path) = content

    override def close(): Unit = contents -= path
  }

  private final class Reading(content: Array[Byte]) extends FSInputStream {
    private var rest = new ByteArrayInputStream(content)

    override def seek(position: Long): Unit = {
      if (position < 0 || position > content.length)
        throw new EOFException(s"The file has no byte $position.")
      rest = new ByteArrayInputStream(content, position.toInt, content.length)
    }

    override def getPos: Long = (content.length - rest.available).toLong

    override def seekToNewSource(position: Long): Boolean = false

    override def available: Int = rest.available

    override def read(): Int = rest.read()

    override def read(into: Array[Byte], offset: Int, length: Int): Int =
      if (length == 0) 0 else rest.read(into, offset, length)
  }
}
