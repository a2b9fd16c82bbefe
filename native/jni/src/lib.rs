//! The native methods of `dev.ochre.jni.Native`. This crate only translates: requests and replies
//! are JSON in UTF-8 bytes, rows are Spark's `UnsafeRow`s, and errors become exceptions.

mod engine_files;
mod handles;
mod host;
mod host_storage;
mod logging;
mod memory;
mod requests;
mod routed;
mod store;
mod to_unsafe_row;
mod unsafe_row;
mod upcall;
mod views;

use std::panic::{AssertUnwindSafe, catch_unwind};

use jni::JNIEnv;
use jni::objects::{JByteArray, JClass, JObject, JObjectArray, JThrowable};
use jni::sys::{jint, jlong};
use ochre_core::protocol::to_json;
use ochre_core::{Error, ErrorClass, Result};

use crate::upcall::{Upcall, Upcalls, jvm_failure};

/// Runs a native method's body. An error or a panic becomes a pending Java exception.
fn guarded<'local, T: Default>(env: &mut JNIEnv<'local>, body: impl FnOnce(&mut JNIEnv<'local>) -> Result<T>) -> T {
    let outcome = catch_unwind(AssertUnwindSafe(|| body(env))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::unsupported(
            ErrorClass::OCHRE_INTERNAL_ERROR,
            format!("Ochre has a bug; please report it: {}", text.unwrap_or("a panic")),
        ))
    });
    outcome.unwrap_or_else(|error| {
        // If even this fails, the JVM has an exception of its own pending, such as OutOfMemoryError.
        let _ = throw(env, &error);
        T::default()
    })
}

fn throw(env: &mut JNIEnv<'_>, error: &Error) -> jni::errors::Result<()> {
    if env.exception_check()? {
        return Ok(());
    }
    let json = env.byte_array_from_slice(to_json(error).as_bytes())?;
    let exception = env.new_object("dev/ochre/jni/NativeException", "([B)V", &[(&json).into()])?;
    env.throw(JThrowable::from(exception))
}

// The names below are exported unmangled because that is how the JVM finds native methods.

#[unsafe(no_mangle)]
pub extern "system" fn Java_dev_ochre_jni_Native_start<'local>(
    mut env: JNIEnv<'local>,
    _: JClass<'local>,
    host: JObject<'local>,
) {
    guarded(&mut env, |env| Upcall::new(env, &host).map(host::install));
}

#[unsafe(no_mangle)]
pub extern "system" fn Java_dev_ochre_jni_Native_call<'local>(
    mut env: JNIEnv<'local>,
    _: JClass<'local>,
    request: JByteArray<'local>,
    upcalls: JObjectArray<'local>,
) -> JByteArray<'local> {
    guarded(&mut env, |env| {
        let request = env.convert_byte_array(&request).map_err(jvm_failure)?;
        let reply = requests::handle(&request, &Upcalls::new(env, &upcalls)?)?;
        env.byte_array_from_slice(reply.as_bytes()).map_err(jvm_failure)
    })
}

#[unsafe(no_mangle)]
pub extern "system" fn Java_dev_ochre_jni_Native_writeRows<'local>(
    mut env: JNIEnv<'local>,
    _: JClass<'local>,
    handle: jlong,
    rows: JByteArray<'local>,
    length: jint,
) {
    guarded(&mut env, |env| {
        memory::check_limit()?;
        let mut bytes = vec![0i8; usize::try_from(length).map_err(Error::misuse)?];
        env.get_byte_array_region(&rows, 0, &mut bytes).map_err(jvm_failure)?;
        requests::task::write_rows(handle, &bytes.into_iter().map(i8::cast_unsigned).collect::<Vec<u8>>())
    });
}
