package org.apache.spark.sql.ochre.bridge

import java.io.File
import java.util.concurrent.atomic.AtomicBoolean
import java.util.jar.JarFile

import scala.jdk.CollectionConverters._
import scala.util.{Try, Using}

import org.apache.spark.SparkEnv

/** Loads the native library and the jar's classes while a session starts. Their first use reports any failure. */
object Preload {
  private val Packages = Seq("org/apache/spark/sql/ochre/", "dev/ochre/wire/")
  private val hasStarted = new AtomicBoolean

  /** It does nothing before Spark has started, since the library's settings are not known by then. */
  def start(): Unit = if (SparkEnv.get != null && !hasStarted.getAndSet(true)) {
    val thread =
      new Thread(
        () => Try(NativeLibrary.ensureLoaded()).foreach(_ => linkClasses()),
        "ochre-preload")
    thread.setDaemon(true)
    thread.start()
  }

  private def linkClasses(): Unit =
    Using(new JarFile(new File(getClass.getProtectionDomain.getCodeSource.getLocation.toURI))) {
      _.entries.asScala
        .map(_.getName)
        .filter(name => name.endsWith(".class") && Packages.exists(name.startsWith))
        .foreach(name => link(name.stripSuffix(".class").replace('/', '.')))
    }

  /** No initializer runs: two threads that each begin one of a cycle of them would wait for ever. */
  private def link(name: String): Unit =
    try Class.forName(name, false, getClass.getClassLoader).getDeclaredConstructors
    catch {
      // Some need a jar that is optional, such as Hadoop's for S3.
      case _: LinkageError =>
    }
}
