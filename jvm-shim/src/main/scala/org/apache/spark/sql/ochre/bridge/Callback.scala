package org.apache.spark.sql.ochre.bridge

import dev.ochre.wire
import dev.ochre.jni.{NativeException, Upcall}
import dev.ochre.wire.{ErrorClass, Lender}
import dev.ochre.wire.Failure.Kind

/**
 * Serves one of the schema's services to the core. What a method throws passes through the core,
 * and is thrown again as it was by the call that led to it.
 */
abstract class Callback extends Upcall with wire.Service {
  final override def call(method: Int, request: Array[Byte]): Array[Byte] =
    try dispatch(method, request).toByteArray
    catch {
      case known: NativeException => throw known
      case failure: Throwable => throw described(failure)
    }

  /** What the core is told of a method's failure. */
  protected def described(failure: Throwable): Throwable = {
    val kind = if (failure.isInstanceOf[InterruptedException]) Kind.Interrupted else Kind.Storage
    Callback.failure(kind, ErrorClass.OCHRE_ENGINE_FAILURE, failure.toString, failure)
  }

  def lent(implicit lender: Lender): wire.Upcall = lender.lend(this)
}

object Callback {

  /** For a failure that the core has to tell from others, such as a missing file. */
  def failure(kind: Kind, errorClass: ErrorClass, message: String, cause: Throwable): Throwable = {
    val failure =
      wire.Failure(kind = kind, errorClass = errorClass.name, message = message, parameters = Nil)
    new NativeException(failure.toByteArray, cause)
  }
}
