package org.apache.spark.sql.ochre.storage

import java.util.Locale
import java.util.concurrent.ConcurrentHashMap

import dev.ochre.wire
import dev.ochre.wire.{ErrorClass, Lender}
import org.apache.hadoop.fs.Path

import org.apache.spark.internal.Logging
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{Core, Errors, Wire}
import org.apache.spark.sql.ochre.bridge.Settings.StorageRoute

/** Whose client the core uses for a store. */
private sealed abstract class Route extends Serializable {
  def encoded(path: Path, hadoop: FileSystems)(implicit lender: Lender): wire.Route
}

private object Route extends Logging {
  final case class Local(umask: Int) extends Route {
    override def encoded(path: Path, hadoop: FileSystems)(implicit lender: Lender): wire.Route =
      wire.LocalRoute(umask)
  }

  case object Hadoop extends Route {
    override def encoded(path: Path, hadoop: FileSystems)(implicit lender: Lender): wire.Route =
      wire.HadoopRoute(FileSystems.isDistant(path))
  }

  /** No case class, since the settings hold credentials that must not be printed. */
  private final class Cloud(settings: Map[String, String]) extends Route {
    override def encoded(path: Path, hadoop: FileSystems)(implicit
        lender: Lender): wire.CloudRoute =
      wire.CloudRoute(
        settings = Wire.entries(settings),
        credentials = Credentials.of(path, hadoop).map(_.encoded))

    override def toString: String = "Cloud"
  }

  val ForceHadoop = "hadoop"
  private val ForceNative = "native"
  private val Automatic = "auto"

  private val explained = ConcurrentHashMap.newKeySet[String]()

  def choice(conf: SQLConf): String =
    conf.getConfString(StorageRoute, Automatic).trim.toLowerCase(Locale.ROOT) match {
      case known @ (Automatic | ForceNative | ForceHadoop) => known
      case other =>
        throw Errors.illegalArgument(
          ErrorClass.OCHRE_INVALID_SETTING,
          s"$StorageRoute is '$other', and must be $Automatic, $ForceNative or $ForceHadoop.")
    }

  def choose(choice: String, location: String, hadoop: FileSystems): Route = {
    val path = new Path(location)
    if (choice == ForceHadoop || (choice == Automatic && !FileSystems.isCloud(path))) Hadoop
    else {
      val hasCredentialStore =
        hadoop.settings.keys.exists(_.endsWith(".security.credential.provider.path"))
      val stored =
        if (hasCredentialStore) Credentials.of(path, hadoop).map(_.storedSettings) else None
      val settings = hadoop.settings ++ stored.getOrElse(Map.empty) ++ CustomSettings.ofProcess
      val chosen = Core.process.chooseRoute { implicit lender =>
        wire.ChooseRouteRequest(
          location = location,
          native = new Cloud(settings).encoded(path, hadoop),
          isForced = choice == ForceNative)
      }
      val bucket = Store.withoutPassword(FileSystems.root(path).toString)
      chosen.obstacle match {
        case None => new Cloud(settings ++ Wire.map(chosen.foundSettings))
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
