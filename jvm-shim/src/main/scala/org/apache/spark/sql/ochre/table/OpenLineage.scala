package org.apache.spark.sql.ochre.table

import java.net.URI

import scala.jdk.CollectionConverters._
import scala.util.Try

import com.fasterxml.jackson.databind.ObjectMapper
import org.apache.commons.lang3.reflect.MethodUtils

import org.apache.spark.{SparkContext, SparkEnv}
import org.apache.spark.internal.Logging
import org.apache.spark.scheduler.LiveListenerBus
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.util.Utils

/**
 * Names tables to OpenLineage, which reads a dataset's name from a table's properties.
 *
 * Ochre implements none of its interfaces. Where its jar and Ochre's have different class loaders, such a class
 * fails to link on the listener's thread, and that stops Spark.
 */
object OpenLineage extends Logging {
  private val Prefix = "openlineage.dataset."
  private val mapper = new ObjectMapper

  def isListening: Boolean =
    Option(SparkEnv.get).exists(
      _.conf.get("spark.extraListeners", "").contains("OpenLineageSparkListener"))

  /** Only listeners get any, so that they stay out of SHOW TBLPROPERTIES. */
  def naming(store: Store, version: => Option[Long]): Map[String, String] =
    if (!LiveListenerBus.withinListenerThread.value || !isListening) Map.empty
    else {
      val named = Try(
        identify(store) ++ version.map(it => facet("version", Map("datasetVersion" -> s"$it"))))
      named.failed.foreach(logWarning(s"OpenLineage has no name for $store.", _))
      named.getOrElse(Map.empty[String, String]).map { case (key, value) => Prefix + key -> value }
    }

  /** By OpenLineage's own rules, so that a table has the name that it has under delta-spark. */
  private def identify(store: Store): Map[String, String] = {
    val (rules, location) = (
      Utils.classForName[Any]("io.openlineage.spark.agent.util.PathUtils"),
      new URI(Store.withoutPassword(store.path.toUri.toString)))
    val dataset = store.metastoreName.zip(SparkContext.getActive).headOption match {
      case Some((name, context)) =>
        MethodUtils.invokeStaticMethod(rules, "fromTableIdentifier", name, context, location)
      case None => MethodUtils.invokeStaticMethod(rules, "fromURI", location)
    }
    def field(of: AnyRef, name: String) = MethodUtils.invokeMethod(of, s"get${name.capitalize}")
    def fields(of: AnyRef, names: String*) =
      names.map(name => name -> field(of, name).toString).toMap
    val links = field(dataset, "symlinks")
      .asInstanceOf[java.util.List[AnyRef]]
      .asScala
      .map(fields(_, "name", "namespace", "type").asJava)
    fields(dataset, "name", "namespace") +
      facet("storage", Map("storageLayer" -> "delta", "fileFormat" -> "parquet")) ++
      Some(facet("symlinks", Map("identifiers" -> links.asJava))).filter(_ => links.nonEmpty)
  }

  private def facet(name: String, fields: Map[String, AnyRef]): (String, String) =
    s"facets.$name" -> mapper.writeValueAsString((fields + ("_producer" -> "urn:dev.ochre")).asJava)
}
