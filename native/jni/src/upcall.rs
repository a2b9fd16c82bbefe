//! Calls back into the JVM, on the thread that the JVM called in on unless an upcall allows others.

use std::sync::Arc;

use jni::objects::{GlobalRef, JByteArray, JObject, JObjectArray};
use jni::{JNIEnv, JavaVM};
use ochre_core::protocol::to_json;
use ochre_core::{Error, ErrorClass, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A `dev.ochre.jni.Upcall`.
#[derive(Clone)]
pub struct Upcall {
    vm: Arc<JavaVM>,
    object: GlobalRef,
    attaches: bool,
}

pub fn jvm_failure(cause: jni::errors::Error) -> Error {
    Error::new(ErrorKind::Storage, ErrorClass::OCHRE_JVM_FAILURE, format!("A call into the JVM failed: {cause}"))
}

impl Upcall {
    pub fn new(env: &mut JNIEnv<'_>, object: &JObject<'_>) -> Result<Self> {
        Ok(Self {
            vm: Arc::new(env.get_java_vm().map_err(jvm_failure)?),
            object: env.new_global_ref(object).map_err(jvm_failure)?,
            attaches: false,
        })
    }

    /// Lets the core's own threads call too. Each joins the JVM as a daemon, until it ends.
    pub fn for_any_thread(self) -> Self {
        Self { attaches: true, ..self }
    }

    /// The reply's last byte is zero, or else the position of an error's kind in the list below.
    pub fn bytes(&self, request: &impl Serialize, payload: &[u8]) -> Result<Vec<u8>> {
        let env = if self.attaches { self.vm.attach_current_thread_as_daemon() } else { self.vm.get_env() };
        let mut env = env.map_err(jvm_failure)?;
        let reply = env.with_local_frame(4, |env| {
            let (request, payload) =
                (env.byte_array_from_slice(to_json(request).as_bytes())?, env.byte_array_from_slice(payload)?);
            let reply =
                env.call_method(&self.object, "call", "([B[B)[B", &[(&request).into(), (&payload).into()])?.l()?;
            env.convert_byte_array(JByteArray::from(reply))
        });
        let mut reply = reply.map_err(|cause| {
            let _ = env.exception_clear();
            jvm_failure(cause)
        })?;
        let (kind, class) = match reply.pop() {
            Some(0) => return Ok(reply),
            Some(1) => (ErrorKind::Missing, ErrorClass::DELTA_FILE_NOT_FOUND),
            Some(2) => (ErrorKind::Corrupt, ErrorClass::OCHRE_CORRUPT_FILE),
            Some(3) => (ErrorKind::Interrupted, ErrorClass::OCHRE_INTERRUPTED),
            Some(4) => (ErrorKind::UnknownOutcome, ErrorClass::OCHRE_COMMIT_OUTCOME_UNKNOWN),
            Some(5) => (ErrorKind::Unsupported, ErrorClass::OCHRE_UNSUPPORTED),
            Some(7) => (ErrorKind::Unsupported, ErrorClass::OCHRE_UNSAFE_COMMIT),
            _ => (ErrorKind::Storage, ErrorClass::OCHRE_STORAGE_FAILURE),
        };
        Err(Error::new(kind, class, String::from_utf8_lossy(&reply)))
    }

    pub fn json<T: DeserializeOwned>(&self, request: &impl Serialize, payload: &[u8]) -> Result<T> {
        serde_json::from_slice(&self.bytes(request, payload)?).map_err(Error::misuse)
    }

    /// False on the core's own threads, which nothing interrupts.
    pub fn is_interrupted(&self) -> bool {
        self.vm.get_env().is_ok_and(|mut env| {
            env.call_method(&self.object, "isInterrupted", "()Z", &[]).and_then(|flag| flag.z()).unwrap_or(false)
        })
    }
}

/// The upcalls of one request, which refers to them by position.
pub struct Upcalls(Vec<Upcall>);

impl Upcalls {
    pub fn new(env: &mut JNIEnv<'_>, array: &JObjectArray<'_>) -> Result<Self> {
        let upcalls = (0..env.get_array_length(array).map_err(jvm_failure)?).map(|position| {
            let object = env.get_object_array_element(array, position).map_err(jvm_failure)?;
            Upcall::new(env, &object)
        });
        upcalls.collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, position: usize) -> Result<Upcall> {
        self.0.get(position).cloned().ok_or_else(|| Error::misuse("The request names an upcall that it does not have."))
    }
}
