package org.apache.spark.sql.ochre.storage

import java.io.File
import java.util.Locale

import scala.util.Try

import dev.ochre.wire
import dev.ochre.wire.{ErrorClass, Lender}
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileSystem, Path}
import org.apache.hadoop.fs.permission.FsPermission

import org.apache.spark.{SparkContext, SparkEnv}
import org.apache.spark.deploy.SparkHadoopUtil
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.util.SerializableConfiguration

/**
 * A directory and the way to reach it. Tasks take it along.
 *
 * @param location
 *   absolute, with a scheme, and with nothing escaped
 * @param options
 *   the Hadoop settings that came with one read or write
 */
final class Store private (
    val location: String,
    val options: Map[String, String],
    val route: Route,
    hadoop: FileSystems)
    extends Serializable {

  def path: Path = new Path(location)

  /** Another directory of the same store. */
  def at(otherLocation: String): Store = new Store(otherLocation, options, route, hadoop)

  def needsAsciiNames: Boolean = !Store.JvmSpellsNames && location.startsWith("file:")

  /** `more` are further settings for Hadoop. */
  def hadoopConf(spark: SparkSession, more: Map[String, String] = Map.empty): Configuration =
    spark.sessionState.newHadoopConfWithOptions(options ++ more)

  def encoded(implicit lender: Lender): wire.Store =
    wire.Store(location = location, route = route.encoded, hadoop = new HadoopStorage(hadoop).lent)

  override def equals(other: Any): Boolean = other match {
    case store: Store => store.location == location
    case _ => false
  }

  override def hashCode: Int = location.hashCode

  override def toString: String = Store.withoutPassword(location)
}

object Store {

  /** Of `options`, only Hadoop's file system settings are kept. */
  def apply(spark: SparkSession, name: String, options: Map[String, String] = Map.empty): Store = {
    if (name.isEmpty)
      throw Errors.illegalArgument(ErrorClass.OCHRE_INVALID_PATH, "The path is empty.")
    val (path, own, session) = (new Path(name), forHadoop(options), spark.sessionState.conf)
    val choice = Route.choice(session)
    def hadoopSetting(key: String) =
      own.getOrElse(
        key,
        session.getConfString(key, spark.sparkContext.hadoopConfiguration.get(key)))
    def defaultStore = hadoopSetting("fs.defaultFS")
    val isLocal = Option(path.toUri.getScheme).fold(defaultStore.startsWith("file:"))(_ == "file")
    if (isLocal && choice != Route.ForceHadoop) {
      val file = new File(path.toUri.getPath).getAbsolutePath
      val hadoop = new FileSystems(onDemand(forHadoop(session.getAllConfs) ++ own), own.nonEmpty)
      if (!JvmSpellsNames && file.exists(_ > 127)) {
        val message =
          s"This JVM cannot open $file, whose name is not ASCII. Start it in a UTF-8 locale."
        throw Errors.unsupported(ErrorClass.OCHRE_UNSUPPORTED, message)
      }
      val route = Route.Local(umask(hadoopSetting(FsPermission.UMASK_LABEL)))
      new Store(new Path("file", null, file).toString, own, route, hadoop)
    } else {
      val conf = spark.sessionState.newHadoopConfWithOptions(own)
      val added = fileSystemForPlainS3(path, conf)
      added.foreach { case (key, value) => conf.set(key, value) }
      val shipped = new SerializableConfiguration(conf)
      val hadoop = new FileSystems(() => shipped.value, own.nonEmpty)
      // Starting Hadoop's client for a bucket takes seconds, and a write may never need it.
      val isComplete = FileSystems.isCloud(path) && path.toUri.getAuthority != null
      val location = (if (isComplete) path else hadoop(path).makeQualified(path)).toString
      new Store(location, own ++ added, Route.choose(choice, location, conf), hadoop)
    }
  }

  /** The core spells the names of local files in UTF-8, and the JVM in its locale's encoding. */
  private val JvmSpellsNames = sys.props.get("sun.jnu.encoding").forall(_.equalsIgnoreCase("UTF-8"))

  private def umask(text: String): Int = {
    val conf = new Configuration(false)
    Option(text).foreach(conf.set(FsPermission.UMASK_LABEL, _))
    FsPermission.getUMask(conf).toShort.toInt
  }

  /** Takes it out of each `user:password@host` authority in a text. */
  private[storage] def withoutPassword(text: String): String =
    text.replaceAll("://[^/@:\\s]*:[^/@\\s]*@", "://")

  private def forHadoop(settings: Map[String, String]): Map[String, String] =
    settings.toSeq.filter { case (key, value) =>
      value != null && Seq("fs.", "dfs.").exists(key.toLowerCase(Locale.ROOT).startsWith)
    }.toMap

  /**
   * Copying Hadoop's configuration would cost more than a small commit does, and a local table
   * needs it only for files that it has elsewhere.
   */
  private def onDemand(settings: Map[String, String]): () => Configuration = { () =>
    val conf = SparkContext.getActive.fold(SparkHadoopUtil.get.newConfiguration(SparkEnv.get.conf))(
      context => new Configuration(context.hadoopConfiguration))
    settings.foreach { case (key, value) => conf.set(key, value) }
    conf
  }

  /** Hadoop has no file system for `s3://` until it is told of one, and Spark's reader needs one. */
  private def fileSystemForPlainS3(path: Path, conf: Configuration): Option[(String, String)] = {
    def isServed = conf.get("fs.s3.impl") != null ||
      Try(FileSystem.getFileSystemClass("s3", conf)).isSuccess
    Option.when(path.toUri.getScheme == "s3" && !isServed)("fs.s3.impl" -> conf.get("fs.s3a.impl"))
  }
}
