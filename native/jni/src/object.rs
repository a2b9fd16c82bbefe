//! An object of the JVM that the core can call.

use std::sync::Arc;

use bytes::Bytes;
use jni::objects::{GlobalRef, JByteArray, JObject, JObjectArray};
use jni::{JNIEnv, JavaVM};
use ochre_core::Result;

use crate::failure::{caught, jvm_failure};

/// A `dev.ochre.jni.Upcall`. Only threads of the JVM may call it, unless it is [`JvmObject::for_any_thread`].
#[derive(Clone)]
pub struct JvmObject {
    vm: Arc<JavaVM>,
    object: GlobalRef,
    attaches: bool,
}

impl JvmObject {
    pub fn new(env: &mut JNIEnv<'_>, object: &JObject<'_>) -> Result<Self> {
        Ok(Self {
            vm: Arc::new(env.get_java_vm().map_err(jvm_failure)?),
            object: env.new_global_ref(object).map_err(jvm_failure)?,
            attaches: false,
        })
    }

    pub fn all(env: &mut JNIEnv<'_>, array: &JObjectArray<'_>) -> Result<Vec<Self>> {
        let objects = (0..env.get_array_length(array).map_err(jvm_failure)?).map(|position| {
            let object = env.get_object_array_element(array, position).map_err(jvm_failure)?;
            Self::new(env, &object)
        });
        objects.collect()
    }

    /// Lets the core's own threads call too. Each joins the JVM as a daemon, until it ends.
    pub fn for_any_thread(self) -> Self {
        Self { attaches: true, ..self }
    }

    pub fn call(&self, method: i32, request: &[u8]) -> Result<Bytes> {
        let env = if self.attaches { self.vm.attach_current_thread_as_daemon() } else { self.vm.get_env() };
        let mut env = env.map_err(jvm_failure)?;
        let reply = env.with_local_frame(4, |env| {
            let request = env.byte_array_from_slice(request)?;
            let reply = env.call_method(&self.object, "call", "(I[B)[B", &[method.into(), (&request).into()])?.l()?;
            env.convert_byte_array(JByteArray::from(reply))
        });
        reply.map(Bytes::from).map_err(|cause| caught(&mut env, cause))
    }

    /// False on the core's own threads, which nothing interrupts.
    pub fn is_interrupted(&self) -> bool {
        self.vm.get_env().is_ok_and(|mut env| {
            env.call_method(&self.object, "isInterrupted", "()Z", &[]).and_then(|flag| flag.z()).unwrap_or(false)
        })
    }
}
