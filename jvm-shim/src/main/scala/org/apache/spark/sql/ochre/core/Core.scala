package org.apache.spark.sql.ochre.core

import java.lang.ref.Cleaner
import java.nio.charset.StandardCharsets.UTF_8

import scala.jdk.CollectionConverters._

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.module.scala.JavaTypeable
import dev.ochre.jni.{Native, NativeException}

import org.apache.spark.sql.ochre.Errors

/** The answer to a request. */
final class Reply(bytes: Array[Byte]) {
  def as[T: JavaTypeable]: T = Json.read[T](bytes)

  /** None if the reply is null. */
  def optional: Option[Reply] = Option.unless(bytes.sameElements(Reply.Null))(this)

  def tree: JsonNode = Json.tree(bytes)

  def packed: Packed = Packed(new String(bytes, UTF_8))

  def handle: Handle = new Handle(tree.asLong())
}

private object Reply {
  private val Null = "null".getBytes(UTF_8)
}

/** Makes requests of the Rust core. Their names and fields are in `native/jni/src/requests`. */
object Core {
  def call(area: String, name: String, fields: (String, Any)*): Reply = {
    NativeLibrary.ensureLoaded()
    ProcessMetrics.register()
    val (request, upcalls) = Json.write(Map(area -> Map(name -> fields.toMap)))
    new Reply(translatingErrors(Native.call(request, upcalls)))
  }

  def writeRows(sink: Handle, rows: Array[Byte], length: Int): Unit =
    translatingErrors(Native.writeRows(sink.id, rows, length))

  /** The bytes that the core holds in this process. */
  def nativeBytes: Long = call("process", "usage").tree.get("nativeBytes").asLong()

  private def translatingErrors[T](body: => T): T =
    try body
    catch {
      case failure: NativeException =>
        val error = Json.tree(failure.getMessage.getBytes(UTF_8))
        val Seq(kind, condition, message) =
          Seq("kind", "class", "message").map(error.get(_).asText()): @unchecked
        val about = error.get("parameters").asScala.toSeq.map(_.asText())
        throw JsonUpcall.explain(message)(Errors.fromCore(kind, condition, message, about))
    } finally JsonUpcall.forgetFailure()
}

/** A native object. Close it; the cleaner is only a safety net. */
final class Handle(val id: Long) extends AutoCloseable with Encodable {
  private val cleanable = Handle.register(this, id)

  override def encoded: Any = id

  override def close(): Unit = cleanable.clean()
}

private object Handle {
  private val cleaner = Cleaner.create()

  private def register(handle: Handle, id: Long): Cleaner.Cleanable =
    cleaner.register(handle, () => Core.call("process", "close", "handle" -> id))
}
