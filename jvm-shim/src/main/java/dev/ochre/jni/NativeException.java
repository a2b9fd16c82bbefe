package dev.ochre.jni;

/** An error on its way to or from the core. Its cause is the JVM's exception that it began as, if any. */
public final class NativeException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** The schema's `Failure`. */
  public final byte[] failure;

  public NativeException(byte[] failure, Throwable cause) {
    super(null, cause, false, false);
    this.failure = failure;
  }
}
