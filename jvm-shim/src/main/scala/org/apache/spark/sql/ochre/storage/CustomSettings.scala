package org.apache.spark.sql.ochre.storage

import java.util.Locale

import scala.jdk.CollectionConverters._

import org.apache.hadoop.conf.Configuration

/** What somebody has set, out of all that bears on how a store is reached. */
private object CustomSettings {
  private val HadoopPrefixes = Seq(
    "fs.",
    "dfs.",
    "google.cloud.",
    "hadoop.security.credential.",
    "io.delta.storage.",
    "spark.io.delta.storage.")
  private val JvmPrefixes = Seq("http.", "https.", "socks", "javax.net.ssl.")

  private lazy val defaults = {
    val conf = new Configuration(false)
    conf.setClassLoader(classOf[Configuration].getClassLoader)
    conf.addResource("core-default.xml")
    conf
  }

  def ofHadoop(conf: Configuration): Map[String, String] = conf.asScala.iterator
    .filter(entry => HadoopPrefixes.exists(entry.getKey.startsWith))
    .filter(entry => entry.getValue != defaults.getRaw(entry.getKey))
    .map(entry => entry.getKey -> conf.get(entry.getKey, ""))
    .toMap

  /** Proxies and certificates. Only that they are set matters, so their values stay here. */
  def ofProcess: Map[String, String] = {
    val properties = sys.props.toMap.filter { case (key, _) => JvmPrefixes.exists(key.startsWith) }
    val variables = sys.env.map { case (key, value) =>
      s"env.${key.toLowerCase(Locale.ROOT)}" -> value
    }
    (properties ++ variables.filter(_._1.endsWith("_proxy"))).collect {
      case (key, value) if value.nonEmpty => key -> "set"
    }
  }
}
