package org.apache.spark.sql.ochre.storage

import java.io.IOException

import org.apache.hadoop.fs.{FileSystem, Path}
import org.apache.hadoop.fs.viewfs.ViewFileSystem
import org.apache.hadoop.hdfs.ViewDistributedFileSystem

/** A mount table can stand behind any scheme, also `hdfs`, and passes requests on to any kind of store. */
private object Mounts {

  /** The file system that really holds a directory, and its path there. */
  def behind(fs: FileSystem, directory: Path, fileSystems: FileSystems): (FileSystem, Path) =
    if (!isMountTable(fs)) (fs, directory)
    else {
      // Only what exists can be resolved.
      if (!fs.exists(directory)) fs.mkdirs(directory)
      val target = fs.resolvePath(directory)
      // A scheme that the mount table has taken over would lead back to it.
      def mounted = fs.getChildFileSystems.find(child =>
        FileSystems.root(new Path(child.getUri)) == FileSystems.root(target))
      val found = Some(fileSystems(target)).filterNot(isMountTable).orElse(mounted)
      (
        found.getOrElse(throw new IOException(s"$directory is not on any mounted file system.")),
        target)
    }

  private def isMountTable(fs: FileSystem) = fs match {
    case _: ViewFileSystem => true
    case _: ViewDistributedFileSystem => fs.getChildFileSystems != null
    case _ => false
  }
}
