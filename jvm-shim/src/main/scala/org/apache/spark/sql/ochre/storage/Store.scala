package org.apache.spark.sql.ochre.storage

import java.io.File
import java.util.Locale

import scala.collection.compat._
import scala.util.Try

import dev.ochre.wire
import dev.ochre.wire.{ErrorClass, Lender}
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileSystem, Path}
import org.apache.hadoop.fs.permission.FsPermission

import org.apache.spark.{SparkContext, SparkEnv}
import org.apache.spark.deploy.SparkHadoopUtil
import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Settings}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.util.SerializableConfiguration

/**
 * A directory and the way to reach it. Tasks take it along.
 *
 * @param location
 *   absolute, with a scheme, and with nothing escaped
 * @param options
 *   the Hadoop settings that came with one read or write
 * @param logStore
 *   the class that commits go through
 * @param metastoreName
 *   that of its entry in the session's metastore, if it was reached by one
 */
final class Store private (
    val location: String,
    val options: Map[String, String],
    route: Route,
    hadoop: FileSystems,
    logStore: Option[String],
    val metastoreName: Option[TableIdentifier] = None)
    extends Serializable {

  @transient lazy val path: Path = new Path(location)

  /** Another directory of the same store. */
  def at(otherLocation: String): Store =
    new Store(otherLocation, CatalogAccess.without(options), route, hadoop, logStore)

  def named(name: TableIdentifier): Store =
    new Store(location, options, route, hadoop, logStore, Some(name))

  def isInCatalog: Boolean = CatalogAccess.in(options).isDefined

  /** Whether a statement's time is its round trips in a row. */
  def isDistant: Boolean = FileSystems.isDistant(path)

  /** Adds what the core has fetched to the input size of this thread's task, unless Hadoop has done that. */
  def countAsRead(bytes: Long): Unit =
    if (bytes > 0 && route != Route.Hadoop) FetchedFileSystem.countAsRead(bytes)

  def needsAsciiNames: Boolean = !Store.JvmSpellsNames && location.startsWith("file:")

  /** `more` are further settings for Hadoop. */
  def hadoopConf(spark: SparkSession, more: Map[String, String] = Map.empty): Configuration =
    spark.sessionState.newHadoopConfWithOptions(options ++ more)

  def encoded(implicit lender: Lender): wire.Store =
    wire.Store(
      location = location,
      route = route.encoded(path, hadoop),
      hadoop = new HadoopStorage(hadoop).lent,
      logStore = logStore.map(new NamedLogStore(_, hadoop).lent),
      inCatalog = CatalogAccess.in(options))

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
    val logStores = NamedLogStore.settings(session)
    def localStore(hadoop: FileSystems, logStore: Option[String]) = {
      val file = new File(path.toUri.getPath).getAbsolutePath
      if (!JvmSpellsNames && file.exists(_ > 127)) {
        val message =
          s"This JVM cannot open $file, whose name is not ASCII. Start it in a UTF-8 locale."
        throw Errors.unsupported(ErrorClass.OCHRE_UNSUPPORTED, message)
      }
      val route = Route.Local(umask(hadoopSetting(FsPermission.UMASK_LABEL)))
      new Store(new Path("file", null, file).toString, own, route, hadoop, logStore)
    }
    val isDirect = isLocal && choice != Route.ForceHadoop
    if (isDirect && logStores.isEmpty) {
      localStore(
        new FileSystems(onDemand(forHadoop(session.getAllConfs) ++ own), own.nonEmpty),
        None)
    } else {
      val conf = spark.sessionState.newHadoopConfWithOptions(own)
      val added = fileSystemForPlainS3(path, conf)
      added.foreach { case (key, value) => conf.set(key, value) }
      val shipped = new SerializableConfiguration(conf)
      val hadoop = new FileSystems(() => shipped.value, own.nonEmpty)
      // Starting Hadoop's client for a bucket takes seconds, and a write may never need it.
      val isComplete = FileSystems.isCloud(path) && path.toUri.getAuthority != null
      val location = if (isComplete) path else hadoop(path).makeQualified(path)
      val logStore = if (logStores.isEmpty) None else chooseLogStore(location, logStores, conf)
      if (isDirect) localStore(hadoop, logStore)
      else
        new Store(
          location.toString,
          own ++ added,
          Route.choose(choice, location.toString, hadoop),
          hadoop,
          logStore)
    }
  }

  /** The class to commit through. The core refuses to write if it needs one that is not there. */
  private def chooseLogStore(
      location: Path,
      settings: Seq[wire.Entry],
      conf: Configuration): Option[String] = {
    val chosen = Core.process.chooseLogStore(
      wire.ChooseLogStoreRequest(location = location.toString, settings = settings))
    if (chosen.trustsRenames) conf.set(Settings.AtomicRenameSchemes, location.toUri.getScheme)
    chosen.neededClass.filter(NamedLogStore.isOnClassPath(_, conf))
  }

  /** The core spells the names of local files in UTF-8, and the JVM in its locale's encoding. */
  private val JvmSpellsNames = sys.props.get("sun.jnu.encoding").forall(_.equalsIgnoreCase("UTF-8"))

  private def umask(text: String): Int = {
    val conf = new Configuration(false)
    Option(text).foreach(conf.set(FsPermission.UMASK_LABEL, _))
    FsPermission.getUMask(conf).toShort.toInt
  }

  /** Takes it out of each `user:password@host` authority in a text. */
  def withoutPassword(text: String): String =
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
