package dev.ochre.jni;

/** What the core calls back. */
public interface Upcall {
  /** Serves a method of the schema. It throws nothing but {@link NativeException}. */
  byte[] call(int method, byte[] request);

  default boolean isInterrupted() {
    return Thread.currentThread().isInterrupted();
  }
}
