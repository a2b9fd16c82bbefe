package org.apache.spark.sql.ochre.bridge

import java.io.IOException
import java.nio.file.{Files, Paths, StandardCopyOption}
import java.util.{Collections, Locale, WeakHashMap}
import java.util.concurrent.{ExecutionException, FutureTask, Semaphore}

import scala.util.{Try, Using}

import com.google.common.util.concurrent.Uninterruptibles
import dev.ochre.wire
import dev.ochre.jni.Native
import dev.ochre.wire.ErrorClass

import org.apache.spark.{SparkContext, SparkEnv}
import org.apache.spark.network.util.JavaUtils
import org.apache.spark.sql.ochre.bridge.Settings.{NativeBytes, NativeDirectory, NativeLibraryPath}
import org.apache.spark.util.Utils

/** Loads the native library that the jar carries. */
object NativeLibrary {

  /** A failure is kept, so that every call reports its real cause. */
  private lazy val loaded: Try[Unit] = Try {
    checkClassPath()
    onLastingThread(() => start())
  }

  /** By class loader, since searching every jar would slow each statement. */
  private val seesPeerJar = Collections.synchronizedMap(new WeakHashMap[ClassLoader, Boolean])

  private def hasPeerJar: Boolean = seesPeerJar.computeIfAbsent(
    Utils.getContextOrSparkClassLoader,
    _.getResource("org/apache/spark/sql/delta/OptimisticTransaction.class") != null)

  def ensureLoaded(): Unit = loaded.get

  /** The two jars have classes of the same names, so a mixture of both would run. */
  def checkClassPath(): Unit = {
    if (hasPeerJar) {
      throw Errors.illegalState(
        ErrorClass.OCHRE_CONFLICTING_JAR,
        "Both Ochre and delta-spark are on the class path. Ochre replaces delta-spark: " +
          "remove one of the two from --packages, --jars and Spark's jars directory.")
    }
  }

  /**
   * The allocator crashes once the thread that loaded it has ended, and so would unloading the
   * library. This daemon never ends, and keeps the class loader that holds the library alive.
   */
  private def onLastingThread(work: () => Unit): Unit = {
    val task = new FutureTask[Unit](() => work())
    val body: Runnable = { () =>
      task.run()
      new Semaphore(0).acquireUninterruptibly()
    }
    val thread = new Thread(null, body, "ochre-native-library", 0, false)
    thread.setDaemon(true)
    thread.start()
    try Uninterruptibles.getUninterruptibly(task)
    catch { case failure: ExecutionException => throw failure.getCause }
  }

  private def start(): Unit = {
    setting(NativeLibraryPath).fold(unpackAndLoad())(load)
    checkSchema()
    Native.start(CoreHost)
    val process = new wire.Process(Core.Loaded)
    process.setMemoryLimit(wire.ByteCount(memoryLimit))
    if (Option(SparkEnv.get).exists(_.executorId != SparkContext.DRIVER_IDENTIFIER)) {
      process.keepNoFreedMemory(wire.Empty())
      // It caches only footers, and they have to fit in its overhead.
      process.setCacheCapacity(wire.ByteCount(8L << 20))
    }
  }

  private def checkSchema(): Unit = {
    val own =
      try Native.schemaHash()
      catch { case _: UnsatisfiedLinkError => "none" }
    if (own != wire.Schema.Hash) {
      throw Errors.illegalState(
        ErrorClass.OCHRE_NATIVE_LIBRARY,
        s"The native library is of another build than this jar: its schema is $own, and the jar's is " +
          s"${wire.Schema.Hash}. Unset $NativeLibraryPath, or install the library that the jar carries.")
    }
  }

  private def setting(key: String): Option[String] =
    Option(SparkEnv.get).flatMap(_.conf.getOption(key)).orElse(sys.props.get(key))

  /** By default, room for the metadata cache and for one task that writes on each core. */
  private def memoryLimit: Long = setting(NativeBytes).fold(
    (4L + Runtime.getRuntime.availableProcessors) << 30)(JavaUtils.byteStringAsBytes)

  private def unpackAndLoad(): Unit = {
    val system = sys.props("os.name").toLowerCase(Locale.ROOT)
    val (os, extension) = if (system.startsWith("mac")) ("darwin", "dylib") else (system, "so")
    val platform = s"$os-${sys.props("os.arch").replace("amd64", "x86_64")}"
    val content =
      Option(getClass.getResourceAsStream(s"/dev/ochre/native/$platform/libochre_jni.$extension"))
        .getOrElse(throw failure(s"The jar has no native library for $platform.", null))
    val directory = Paths.get(setting(NativeDirectory).getOrElse(sys.props("java.io.tmpdir")))
    // A file of its own for each class loader: the JVM binds a file to the first that loads it.
    try {
      val file = Files.createTempFile(Files.createDirectories(directory), "ochre", s".$extension")
      // The JVM may exit before a preload is done.
      file.toFile.deleteOnExit()
      try {
        Using.resource(content)(Files.copy(_, file, StandardCopyOption.REPLACE_EXISTING))
        load(file.toString)
      } finally Files.deleteIfExists(file)
    } catch {
      case cause: IOException =>
        throw failure(s"Cannot unpack the native library into $directory: $cause.", cause)
    }
  }

  private def load(file: String): Unit =
    try System.load(Paths.get(file).toAbsolutePath.toString)
    catch {
      case cause: UnsatisfiedLinkError =>
        val directory = Paths.get(file).getParent
        throw failure(s"Cannot load the native library from $directory: $cause.", cause)
    }

  private def failure(what: String, cause: Throwable): Throwable = Errors
    .illegalState(
      ErrorClass.OCHRE_NATIVE_LIBRARY,
      s"$what Set $NativeDirectory to a directory that is writable and not mounted noexec, " +
        s"or $NativeLibraryPath to an installed library.")
    .initCause(cause)
}
