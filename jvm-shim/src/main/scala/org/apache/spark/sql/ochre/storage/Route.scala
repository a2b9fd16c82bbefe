package org.apache.spark.sql.ochre.storage

import java.util.Locale
import java.util.concurrent.ConcurrentHashMap

import dev.ochre.wire
import dev.ochre.wire.ErrorClass
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path

import org.apache.spark.internal.Logging
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Wire}
import org.apache.spark.sql.ochre.bridge.Settings.StorageRoute

/** Whose client the core uses for a store. */
sealed abstract class Route extends Serializable {
  def encoded: wire.Route
}

object Route extends Logging {
  final case class Local(umask: Int) extends Route {
    override def encoded: wire.Route = wire.LocalRoute(umask)
  }

  case object Hadoop extends Route {
    override def encoded: wire.Route = wire.HadoopRoute()
  }

  /** No case class, since the settings hold credentials that must not be printed. */
  final class Cloud private[Route] (settings: Map[String, String]) extends Route {
    override def encoded: wire.Route = wire.CloudRoute(Wire.entries(settings))

    override def toString: String = "Cloud"
  }

  private[storage] val ForceHadoop = "hadoop"
  private val ForceNative = "native"
  private val Automatic = "auto"

  private val explained = ConcurrentHashMap.newKeySet[String]()

  private[storage] def choice(conf: SQLConf): String =
    conf.getConfString(StorageRoute, Automatic).trim.toLowerCase(Locale.ROOT) match {
      case known @ (Automatic | ForceNative | ForceHadoop) => known
      case other =>
        throw Errors.illegalArgument(
          ErrorClass.OCHRE_INVALID_SETTING,
          s"$StorageRoute is '$other', and must be $Automatic, $ForceNative or $ForceHadoop.")
    }

  private[storage] def choose(choice: String, location: String, conf: Configuration): Route = {
    val path = new Path(location)
    if (choice == ForceHadoop || (choice == Automatic && !FileSystems.isCloud(path))) Hadoop
    else {
      val settings = CustomSettings.ofHadoop(conf) ++ CustomSettings.ofProcess
      val request = wire.FindObstacleRequest(
        location = location,
        settings = Wire.entries(settings),
        isForced = choice == ForceNative)
      val bucket = Store.withoutPassword(FileSystems.root(path).toString)
      Core.process.findObstacle(request).value match {
        case None => new Cloud(settings)
        case Some(reason) if choice == ForceNative =>
          throw Errors.unsupported(
            ErrorClass.OCHRE_NO_NATIVE_ROUTE,
            s"$StorageRoute is $ForceNative, but $bucket needs Hadoop's client: $reason.")
        case Some(reason) =>
          val message = s"Using Hadoop's client for $bucket: $reason."
          if (explained.add(message)) logInfo(message)
          Hadoop
      }
    }
  }
}
