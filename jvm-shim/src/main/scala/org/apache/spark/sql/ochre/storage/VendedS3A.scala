package org.apache.spark.sql.ochre.storage

import java.net.URI

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.s3a.S3AFileSystem

import org.apache.spark.sql.ochre.storage.Reflection.{invoke, make}

/**
 * S3A with a catalog's keys, for Hadoop before 3.4.3. That looks for a provider only on its own class path, which lacks
 * what `--packages` brings. So this makes the provider, and adds it to the client's list.
 */
final class VendedS3A extends S3AFileSystem {
  override def initialize(bucket: URI, conf: Configuration): Unit =
    CatalogAccess.providerOf(bucket, conf).fold(super.initialize(bucket, conf)) { name =>
      super.initialize(bucket, withoutKeys(bucket, conf))
      val providers = shareCredentials("a catalog's keys")
      try invoke[AnyRef](providers, "add", make(Class.forName(name), bucket, conf))
      finally providers.close()
    }

  /** The list cannot start empty, so it gets a provider that finds nothing. No request may be made before ours is there. */
  private def withoutKeys(bucket: URI, conf: Configuration): Configuration = {
    val (own, prefix) = (new Configuration(conf), s"fs.s3a.bucket.${bucket.getAuthority}.")
    own.set(
      CatalogAccess.providerSetting(bucket),
      "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider")
    Seq("fs.s3a.", prefix).foreach(start => own.unset(start + "session.token"))
    own.setInt("fs.s3a.bucket.probe", 0)
    own
  }
}
