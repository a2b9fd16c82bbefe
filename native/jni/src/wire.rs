//! The messages and services that are generated from `schema/`, and how they are read.

#![expect(clippy::enum_variant_names, reason = "generated")]

use bytes::Bytes;
use ochre_core::protocol::{from_json, to_json};
use ochre_core::{Error, Result};
use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::object::JvmObject;

include!(concat!(env!("OUT_DIR"), "/ochre.wire.rs"));
include!(concat!(env!("OUT_DIR"), "/services.rs"));

/// That of a predicate, which is two levels of JSON for each of its own.
const MAX_PACKED_DEPTH: usize = 2 * ochre_core::skipping::MAX_PREDICATE_DEPTH + 16;

/// prost would give a missing field its default, and pass over an unknown one. Either makes the
/// message another length than its bytes.
pub fn decode<M: Message + Default>(bytes: Bytes) -> Result<M> {
    let length = bytes.len();
    let message = M::decode(bytes).map_err(Error::misuse)?;
    match message.encoded_len() == length {
        true => Ok(message),
        false => Err(Error::misuse(format!("A {} has missing or unknown fields.", std::any::type_name::<M>()))),
    }
}

/// The case of a `oneof`.
pub fn chosen<T>(case: Option<T>) -> Result<T> {
    case.ok_or_else(|| Error::misuse("A message has none of its cases."))
}

/// The value of an enum.
pub fn known<E: TryFrom<i32, Error = prost::UnknownEnumValue>>(number: i32) -> Result<E> {
    E::try_from(number).map_err(Error::misuse)
}

/// A value of the core, for the jar to carry to a task or back.
pub fn pack(value: &impl Serialize) -> Bytes {
    to_json(value).into()
}

pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    from_json(packed, MAX_PACKED_DEPTH).map_err(Error::misuse)
}
