package org.apache.spark.sql.ochre.bridge

import java.lang.ref.Cleaner

import scala.collection.mutable

import dev.ochre.wire
import dev.ochre.jni.{Native, NativeException, Upcall}
import dev.ochre.wire.Lender
import scalapb.GeneratedMessage

/** The services of the Rust core. `native/jni/schema` describes them. */
object Core {
  private object Loading extends wire.Transport {
    override def call(method: Int, request: Lender => GeneratedMessage): Array[Byte] = {
      NativeLibrary.ensureLoaded()
      ProcessMetrics.register()
      Loaded.call(method, request)
    }
  }

  private[bridge] object Loaded extends wire.Transport {
    override def call(method: Int, request: Lender => GeneratedMessage): Array[Byte] = {
      val lent = mutable.ArrayBuffer.empty[Upcall]
      val message = request(upcall => wire.Upcall(position = (lent += upcall).length - 1))
      translatingErrors(Native.call(method, message.toByteArray, lent.toArray))
    }
  }

  val process = new wire.Process(Loading)
  val reads = new wire.Reads(Loading)
  val catalogs = new wire.Catalogs(Loading)
  val streams = new wire.Streams(Loading)
  val tasks = new wire.Tasks(Loading)
  val scans = new wire.Scans(Loading)
  val operations = new wire.Operations(Loading)

  def write(sink: Handle, rows: Array[Byte], length: Int): Unit =
    translatingErrors(Native.write(sink.ref.id, rows, length))

  /** What the core holds and has done in this process. */
  def usage: wire.Usage = process.measureUsage(wire.Empty())

  private def translatingErrors[T](body: => T): T =
    try body
    catch {
      case error: NativeException =>
        throw Errors.fromCore(wire.Failure.parseFrom(error.failure), Option(error.getCause))
    }
}

/** A native object. Close it; the cleaner is only a safety net. */
final class Handle(val ref: wire.Handle) extends AutoCloseable {
  private val cleanable = Handle.register(this, ref)

  override def close(): Unit = cleanable.clean()
}

private object Handle {
  private val cleaner = Cleaner.create()

  private def register(handle: Handle, ref: wire.Handle): Cleaner.Cleanable =
    cleaner.register(handle, () => Core.process.close(ref))
}
