package dev.ochre.jni;

/** The entry points of the native library. Each may throw {@link NativeException}. */
public final class Native {
  private Native() {}

  /** That of the schema which the library was built from. Nothing else is safe to call if it differs. */
  public static native String schemaHash();

  /** Call once, before the two below. */
  public static native void start(Upcall host);

  /** Calls a method of the schema. The request names the objects in `lent` by position. */
  public static native byte[] call(int method, byte[] request, Upcall[] lent);

  /** Hands rows to a sink, in the form that the schema gives where the sink is opened. */
  public static native void write(long sink, byte[] rows, int length);
}
