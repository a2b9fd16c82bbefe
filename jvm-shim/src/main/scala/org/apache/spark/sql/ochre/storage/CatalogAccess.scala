package org.apache.spark.sql.ochre.storage

import java.net.URI

import scala.jdk.CollectionConverters._

import dev.ochre.wire
import dev.ochre.wire.ErrorClass
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.hadoop.util.{VersionInfo, VersionUtil}

import org.apache.spark.sql.ochre.bridge.{Core, Errors, Wire}

/**
 * How a table of Unity Catalog is reached, as Hadoop settings. In that form it goes wherever the table's other settings
 * go: to tasks, to a stream's sink, and to the providers of its credentials.
 */
object CatalogAccess {
  private val Connection = "fs.ochre.catalog."
  private val Table = "fs.ochre.table"

  /** Not by `classOf`, since each needs a jar that may be absent. */
  private val Providers = "org.apache.spark.sql.ochre.storage"

  def settings(table: wire.CatalogTable): Map[String, String] =
    table.connection
      .map(option => (Connection + option.key) -> option.value)
      .toMap + (Table -> table.packed)

  def in(settings: Map[String, String]): Option[wire.CatalogTable] =
    settings.get(Table).map { packed =>
      val connection = settings.collect {
        case (key, value) if key.startsWith(Connection) => key.stripPrefix(Connection) -> value
      }
      wire.CatalogTable(connection = Wire.entries(connection), packed = packed)
    }

  def without(settings: Map[String, String]): Map[String, String] = settings - Table

  /** The settings under which Hadoop asks the catalog for credentials. There are none if it hands out none. */
  def vending(table: wire.CatalogTable, location: Path): Map[String, String] = {
    val (parts, uri) = (Wire.map(Core.catalogs.vendCredential(table).parts), location.toUri)
    // Hadoop would otherwise share one file system among all tables of a bucket.
    val unshared = s"fs.${uri.getScheme}.impl.disable.cache" -> "true"
    if (parts.isEmpty) Map.empty
    else if (parts.contains("s3.access-key-id")) {
      val keys = if (isHadoopBefore("3.4")) "VendedKeysOfFirstSdk" else "VendedKeys"
      val client =
        if (isHadoopBefore("3.4.3")) s"fs.${uri.getScheme}.impl" -> s"$Providers.VendedS3A"
        else "fs.s3a.classloader.isolation" -> "false"
      Map(providerSetting(uri) -> s"$Providers.$keys", client, unshared)
    } else if (parts.contains("azure.sas-token")) {
      Map(
        s"fs.azure.account.auth.type.${uri.getHost}" -> "SAS",
        s"fs.azure.sas.token.provider.type.${uri.getHost}" -> s"$Providers.VendedSignature",
        unshared)
    } else {
      throw Errors.unsupported(
        ErrorClass.OCHRE_UNSUPPORTED,
        s"Ochre cannot use the catalog's credentials for $location. To use the session's, set the catalog's option vendCredentials to false.")
    }
  }

  private def isHadoopBefore(version: String): Boolean =
    VersionUtil.compareVersions(VersionInfo.getVersion, version) < 0

  private[storage] def providerSetting(bucket: URI): String =
    s"fs.s3a.bucket.${bucket.getAuthority}.aws.credentials.provider"

  /** The name of Ochre's provider, if the catalog hands out the keys of this bucket. */
  private[storage] def providerOf(bucket: URI, conf: Configuration): Option[String] =
    Option(conf.get(providerSetting(bucket))).filter(_.startsWith(Providers))

  /** A function that gives the credential which holds at the time. */
  private[storage] def credential(conf: Configuration): () => wire.VendedCredential = {
    val table = in(conf.iterator.asScala.map(it => it.getKey -> it.getValue).toMap)
    () =>
      Core.catalogs.vendCredential(
        table.getOrElse(throw new IllegalStateException("No catalog is set.")))
  }
}
