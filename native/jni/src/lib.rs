//! The native methods of `dev.ochre.jni.Native`. This crate only decodes, dispatches and moves rows.
//!
//! `schema/` describes every call in both directions. `services` answers the jar's, and `jvm` has the
//! core's traits as the jar serves them.

mod column_buffers;
mod column_layout;
mod decode;
mod encode;
mod failure;
mod handles;
mod jvm;
mod memory;
mod object;
mod services;
mod to_unsafe_row;
mod unsafe_row;
mod wire;

use std::panic::{AssertUnwindSafe, catch_unwind};

use jni::JNIEnv;
use jni::objects::{JByteArray, JClass, JObject, JObjectArray, JString};
use jni::sys::{jint, jlong};
use ochre_core::{Error, ErrorClass, Result};

use crate::decode::Call;
use crate::failure::jvm_failure;
use crate::object::JvmObject;

/// Runs a native method's body. An error or a panic becomes a pending Java exception.
fn guarded<'local, T: Default>(env: &mut JNIEnv<'local>, body: impl FnOnce(&mut JNIEnv<'local>) -> Result<T>) -> T {
    let outcome = catch_unwind(AssertUnwindSafe(|| body(env))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let message = format!("Ochre has a bug; please report it: {}", text.unwrap_or("a panic"));
        Err(Error::unsupported(ErrorClass::OCHRE_INTERNAL_ERROR, message))
    });
    outcome.unwrap_or_else(|error| {
        // If even this fails, the JVM has an exception of its own pending, such as OutOfMemoryError.
        let _ = failure::throw(env, &error);
        T::default()
    })
}

// The names below are exported unmangled because that is how the JVM finds native methods.

#[unsafe(no_mangle)]
pub extern "system" fn Java_dev_ochre_jni_Native_schemaHash<'local>(
    mut env: JNIEnv<'local>,
    _: JClass<'local>,
) -> JString<'local> {
    guarded(&mut env, |env| env.new_string(wire::SCHEMA_HASH).map_err(jvm_failure))
}

#[unsafe(no_mangle)]
pub extern "system" fn Java_dev_ochre_jni_Native_start<'local>(
    mut env: JNIEnv<'local>,
    _: JClass<'local>,
    host: JObject<'local>,
) {
    guarded(&mut env, |env| JvmObject::new(env, &host).map(jvm::host::install));
}

#[unsafe(no_mangle)]
pub extern "system" fn Java_dev_ochre_jni_Native_call<'local>(
    mut env: JNIEnv<'local>,
    _: JClass<'local>,
    method: jint,
    request: JByteArray<'local>,
    lent: JObjectArray<'local>,
) -> JByteArray<'local> {
    guarded(&mut env, |env| {
        let request = env.convert_byte_array(&request).map_err(jvm_failure)?;
        let reply = wire::dispatch(&Call { lent: JvmObject::all(env, &lent)? }, method, request.into())?;
        env.byte_array_from_slice(&reply).map_err(jvm_failure)
    })
}

#[unsafe(no_mangle)]
pub extern "system" fn Java_dev_ochre_jni_Native_write<'local>(
    mut env: JNIEnv<'local>,
    _: JClass<'local>,
    sink: jlong,
    rows: JByteArray<'local>,
    length: jint,
) {
    guarded(&mut env, |env| {
        memory::check_limit()?;
        let mut bytes = vec![0i8; usize::try_from(length).map_err(Error::misuse)?];
        env.get_byte_array_region(&rows, 0, &mut bytes).map_err(jvm_failure)?;
        services::write(wire::Handle { id: sink }, &bytes.into_iter().map(i8::cast_unsigned).collect::<Vec<u8>>())
    });
}
