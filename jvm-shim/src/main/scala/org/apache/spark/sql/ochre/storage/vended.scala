package org.apache.spark.sql.ochre.storage

import java.net.URI
import java.time.Instant

import com.amazonaws.auth.{
  AWSCredentials,
  AWSCredentialsProvider,
  BasicAWSCredentials,
  BasicSessionCredentials
}
import dev.ochre.wire
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.azurebfs.extensions.SASTokenProvider
import software.amazon.awssdk.auth.credentials.{
  AwsBasicCredentials,
  AwsCredentials,
  AwsCredentialsProvider,
  AwsSessionCredentials
}

import org.apache.spark.sql.ochre.bridge.Wire

private final class S3Keys(vended: wire.VendedCredential) {
  private val parts = Wire.map(vended.parts)
  val id: String = parts("s3.access-key-id")
  val secret: String = parts("s3.secret-access-key")
  val token: Option[String] = parts.get("s3.session-token").filter(_.nonEmpty)
  val expires: Option[Instant] = vended.expires.map(Instant.ofEpochMilli)
}

/** Gives S3A the keys that a catalog hands out. Hadoop makes it by its name. */
final class VendedKeys(bucket: URI, conf: Configuration) extends AwsCredentialsProvider {
  private val current = CatalogAccess.credential(conf)

  override def resolveCredentials(): AwsCredentials = {
    val keys = new S3Keys(current())
    keys.token.fold[AwsCredentials](AwsBasicCredentials.create(keys.id, keys.secret)) { token =>
      val builder =
        AwsSessionCredentials.builder().accessKeyId(keys.id).secretAccessKey(keys.secret)
      builder.sessionToken(token).expirationTime(keys.expires.orNull).build()
    }
  }

  override def toString: String = s"the catalog's keys for $bucket"
}

/** The same for Hadoop 3.3. */
final class VendedKeysOfFirstSdk(bucket: URI, conf: Configuration) extends AWSCredentialsProvider {
  private val current = CatalogAccess.credential(conf)

  override def getCredentials: AWSCredentials = {
    val keys = new S3Keys(current())
    keys.token.fold[AWSCredentials](new BasicAWSCredentials(keys.id, keys.secret))(
      new BasicSessionCredentials(keys.id, keys.secret, _))
  }

  override def refresh(): Unit = ()

  override def toString: String = s"the catalog's keys for $bucket"
}

/** The same for Azure. */
final class VendedSignature extends SASTokenProvider {
  private var current = Option.empty[() => wire.VendedCredential]

  override def initialize(conf: Configuration, account: String): Unit = current = Some(
    CatalogAccess.credential(conf))

  override def getSASToken(
      account: String,
      container: String,
      path: String,
      operation: String): String =
    Wire.map(current.get().parts)("azure.sas-token")
}
