//! JSON reading and writing shared by the log's formats.

use serde::{Deserialize, Deserializer, Serialize};

/// Parses JSON nested up to `max_depth` levels. The depth is measured first, without recursion,
/// so that no input can overflow the stack.
pub fn from_json<'a, T: Deserialize<'a>>(text: &'a [u8], max_depth: usize) -> Result<T, String> {
    if depth(text) > max_depth {
        return Err(format!("JSON is nested more than {max_depth} levels deep"));
    }
    let mut parser = serde_json::Deserializer::from_slice(text);
    parser.disable_recursion_limit();
    let value = T::deserialize(&mut parser).map_err(|cause| cause.to_string())?;
    parser.end().map_err(|cause| cause.to_string())?;
    Ok(value)
}

/// Writes a value of this crate, whose maps all have text keys and so always serialize.
#[expect(clippy::expect_used, reason = "only a type can make it fail, and no input")]
pub fn to_json<T: Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).expect("a type that JSON can hold")
}

pub(crate) fn depth(text: &[u8]) -> usize {
    let (mut level, mut deepest, mut in_string, mut escaped) = (0usize, 0, false, false);
    for byte in text {
        match (in_string, byte) {
            (true, _) if escaped => escaped = false,
            (true, b'\\') => escaped = true,
            (_, b'"') => in_string = !in_string,
            (false, b'{' | b'[') => {
                level += 1;
                deepest = deepest.max(level);
            }
            (false, b'}' | b']') => level = level.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// Some writers spell an absent field as `null`.
pub(crate) fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
