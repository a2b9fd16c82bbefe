package org.apache.spark.sql.ochre.storage

import java.io.IOException
import java.nio.channels.FileChannel
import java.nio.file.Files
import java.util.UUID

import scala.annotation.tailrec
import scala.util.{Try, Using}

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs._

import org.apache.spark.sql.ochre.bridge.Settings.AtomicRenameSchemes
import org.apache.spark.util.ThreadUtils

/** A way to create a file whole, and only if its name is free. Hadoop has none for all stores. */
private sealed trait AtomicCreate {

  /** False if the name was taken. Throws `InDoubt` if the file may exist or appear later. */
  def apply(fs: FileSystem, path: Path, content: Array[Byte]): Boolean
}

private object AtomicCreate {
  final class InDoubt(cause: Throwable) extends IOException(cause.toString, cause)

  final class Unavailable(message: String) extends IOException(message)

  private val Conditional = "fs.option.create.conditional.overwrite"

  /** Their servers rename in one step, and never over an existing file. */
  private val RenamingSchemes = Set("hdfs", "webhdfs", "swebhdfs", "adl")

  /** A mount table is looked through, to the store that holds the directory. */
  def of(fs: FileSystem, directory: Path, conf: Configuration): AtomicCreate = {
    val scheme = directory.toUri.getScheme
    def has(capability: String) = fs.hasPathCapability(directory, capability)
    def refuse(why: String) = throw new Unavailable(
      s"$why, so one writer could overwrite another's commit. " +
        "Ochre can read this table, and will not write to it.")
    (unwrapped(fs), scheme) match {
      case (local: RawLocalFileSystem, _) => new ByLink(local)
      case (mounts: viewfs.ViewFileSystem, _) if isOnHdfs(mounts, directory) => ByRename
      case (_, "s3" | "s3a" | "s3n") =>
        if (has(Conditional)) ByConditionalPut
        else {
          refuse(
            s"${fs.getClass.getName} makes no conditional puts: it takes S3A with " +
              "fs.s3a.create.conditional.enabled=true")
        }
      case (_, "gs") => ByGeneration
      // Only accounts with a hierarchical namespace have ACLs, and only they rename atomically.
      case (_, "abfs" | "abfss") =>
        if (has(CommonPathCapabilities.FS_ACLS)) ByRename
        else refuse("Hadoop renames by copying in an account without a hierarchical namespace")
      case _ if RenamingSchemes(scheme) => ByRename
      case _ if conf.getTrimmedStrings(AtomicRenameSchemes).contains(scheme) => ByRename
      case _ =>
        refuse(
          s"$scheme: is not known to rename atomically (if it does, list it in $AtomicRenameSchemes)")
    }
  }

  @tailrec private def unwrapped(fs: FileSystem): FileSystem = fs match {
    case filter: FilterFileSystem => unwrapped(filter.getRawFileSystem)
    case other => other
  }

  private def isOnHdfs(mounts: FileSystem, directory: Path): Boolean = {
    val existing = Iterator.iterate(directory)(_.getParent).takeWhile(_ != null).find(mounts.exists)
    existing.exists(path => RenamingSchemes(mounts.resolvePath(path).toUri.getScheme))
  }

  def temporarySibling(path: Path): Path =
    new Path(path.getParent, new Path(null, null, s".${path.getName}.${UUID.randomUUID()}.tmp"))

  private def publishing(step: => Boolean): Boolean =
    try step
    catch {
      case _: FileAlreadyExistsException | _: java.nio.file.FileAlreadyExistsException => false
      // Hadoop resends requests, so even a refusal may follow a send that got through.
      case failure: Throwable => throw new InDoubt(failure)
    }

  /** Writes the content under a hidden name, which `publish` then gives the real one. */
  private def staged(fs: FileSystem, path: Path, content: Array[Byte])(
      publish: Path => Boolean): Boolean = {
    val temporary = temporarySibling(path)
    try {
      Using.resource(fs.create(temporary, false))(_.write(content))
      publishing(publish(temporary))
    } finally Try(fs.delete(temporary, false))
  }

  private object ByRename extends AtomicCreate {
    override def apply(fs: FileSystem, path: Path, content: Array[Byte]): Boolean =
      staged(fs, path, content)(fs.rename(_, path))
  }

  /** A local rename overwrites, where a link fails. */
  private final class ByLink(local: RawLocalFileSystem) extends AtomicCreate {
    override def apply(fs: FileSystem, path: Path, content: Array[Byte]): Boolean =
      staged(fs, path, content) { temporary =>
        val (from, to) = (local.pathToFile(temporary).toPath, local.pathToFile(path).toPath)
        sync(from)
        Files.createLink(to, from)
        sync(to.getParent)
        true
      }

    private def sync(file: java.nio.file.Path): Unit =
      Using.resource(FileChannel.open(file))(_.force(true))
  }

  object ByConditionalPut extends AtomicCreate {
    override def apply(fs: FileSystem, path: Path, content: Array[Byte]): Boolean = {
      val builder: FSDataOutputStreamBuilder[_, _] = fs.createFile(path)
      builder.must(Conditional, true)
      val stream = builder.build().asInstanceOf[FSDataOutputStream]
      try stream.write(content)
      catch {
        // Closing would publish what has been written so far.
        case failure: Throwable =>
          Try(stream.abort())
          throw failure
      }
      try publishing { stream.close(); true }
      catch { case doubt: InDoubt if isTaken(doubt.getCause) => false }
    }

    /** By name, since hadoop-aws is not always there. */
    private def isTaken(failure: Throwable) =
      failure.getClass.getSimpleName == "RemoteFileChangedException"
  }

  /**
   * Google's connector uploads on the condition that there is no such object yet. An interrupted
   * upload can end early and still succeed, so it gets a thread that nothing interrupts.
   */
  private object ByGeneration extends AtomicCreate {
    override def apply(fs: FileSystem, path: Path, content: Array[Byte]): Boolean = publishing {
      ThreadUtils.runInNewThread("ochre-commit") {
        val stream = fs.create(path, false)
        stream.write(content)
        stream.close()
        true
      }
    }
  }
}
