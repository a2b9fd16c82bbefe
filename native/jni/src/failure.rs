//! Errors cross in both directions as a `dev.ochre.jni.NativeException`. One that began in the JVM
//! keeps its exception as its cause, so the JVM gets that back.

use std::fmt;

use jni::JNIEnv;
use jni::errors::Error as JniError;
use jni::objects::{GlobalRef, JByteArray, JObject, JThrowable};
use ochre_core::{Error, ErrorClass, ErrorKind, Result};
use prost::Message;

use crate::wire::failure::Kind;
use crate::wire::{self, Failure};

const KINDS: [(ErrorKind, Kind); 8] = [
    (ErrorKind::Invalid, Kind::Invalid),
    (ErrorKind::Unsupported, Kind::Unsupported),
    (ErrorKind::Conflict, Kind::Conflict),
    (ErrorKind::Missing, Kind::Missing),
    (ErrorKind::Corrupt, Kind::Corrupt),
    (ErrorKind::Storage, Kind::Storage),
    (ErrorKind::UnknownOutcome, Kind::UnknownOutcome),
    (ErrorKind::Interrupted, Kind::Interrupted),
];

#[derive(Debug)]
struct JvmException(GlobalRef);

impl fmt::Display for JvmException {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an exception of the JVM")
    }
}

impl std::error::Error for JvmException {}

pub fn jvm_failure(cause: JniError) -> Error {
    let message = format!("A call into the JVM failed: {cause}");
    Error::new(ErrorKind::Storage, ErrorClass::OCHRE_JVM_FAILURE, message).caused_by(cause)
}

pub fn throw(env: &mut JNIEnv<'_>, error: &Error) -> jni::errors::Result<()> {
    if env.exception_check()? {
        return Ok(());
    }
    let kind = KINDS.iter().find(|(own, _)| *own == error.kind).map_or(Kind::Storage, |(_, kind)| *kind);
    let (message, parameters) = (error.message.clone(), error.parameters.clone());
    let failure = Failure { kind: kind.into(), error_class: error.class.to_string(), message, parameters };
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    let (original, none) = (causes.find_map(|cause| cause.downcast_ref::<JvmException>()), JObject::null());
    let (failure, cause) =
        (env.byte_array_from_slice(&failure.encode_to_vec())?, original.map_or(&none, |original| original.0.as_obj()));
    let exception = env.new_object(
        "dev/ochre/jni/NativeException",
        "([BLjava/lang/Throwable;)V",
        &[(&failure).into(), cause.into()],
    )?;
    env.throw(JThrowable::from(exception))
}

/// The error of an upcall that failed. It clears the pending exception.
pub fn caught(env: &mut JNIEnv<'_>, cause: JniError) -> Error {
    let described = env.with_local_frame(4, |env| {
        let exception = env.exception_occurred()?;
        env.exception_clear()?;
        // Anything but a NativeException lacks this field: the JVM could not even describe the failure.
        let failure = JByteArray::from(env.get_field(&exception, "failure", "[B")?.l()?);
        let original = env.call_method(&exception, "getCause", "()Ljava/lang/Throwable;", &[])?.l()?;
        Ok::<_, JniError>((env.convert_byte_array(failure)?, env.new_global_ref(original)?))
    });
    let Ok((failure, original)) = described else {
        return jvm_failure(env.exception_clear().err().unwrap_or(cause));
    };
    from_wire(failure).map_or_else(|malformed| malformed, |error| error.caused_by(JvmException(original)))
}

fn from_wire(bytes: Vec<u8>) -> Result<Error> {
    let Failure { kind, error_class, message, parameters } = wire::decode(bytes.into())?;
    let kind = KINDS.iter().find(|(_, known)| i32::from(*known) == kind).map(|(own, _)| *own);
    let class = ErrorClass::ALL.iter().copied().find(|class| class.entry().name == error_class);
    let mut error = Error::new(wire::chosen(kind)?, wire::chosen(class)?, message);
    error.parameters = parameters;
    Ok(error)
}
