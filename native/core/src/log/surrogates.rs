//! Half a surrogate pair, which a JVM writer leaves where it cuts a string. JSON can spell one, but
//! it is no text.

use std::borrow::Cow;

const ESCAPE_LENGTH: usize = r"\ud83d".len();

fn code_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_LENGTH)?.strip_prefix(br"\u")?;
    u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
}

/// The same JSON with U+FFFD for each half pair. In `stats` that would move a bound, so there the
/// escape goes down into the inner JSON, where it makes just that bound unreadable.
pub(super) fn mend(json: &[u8]) -> Cow<'_, [u8]> {
    if !std::str::from_utf8(json).is_ok_and(|text| text.contains(r"\u")) {
        return Cow::Borrowed(json);
    }
    let mut mended = Vec::with_capacity(json.len());
    let (mut at, mut opened, mut last_string, mut is_stats) = (0, None, 0..0, false);
    while let Some(byte) = json.get(at) {
        let mut length = 1;
        match (byte, opened) {
            (b'"', None) => {
                is_stats = json[last_string.clone()] == *b"stats"
                    && json[last_string.end..at].trim_ascii_end().ends_with(b":");
                opened = Some(at + 1);
            }
            (b'"', Some(start)) => (last_string, opened) = (start..at, None),
            (b'\\', Some(_)) => match (code_unit(json, at), code_unit(json, at + ESCAPE_LENGTH)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => length = 2 * ESCAPE_LENGTH,
                (Some(0xD800..=0xDFFF), _) if is_stats => mended.push(b'\\'),
                (Some(0xD800..=0xDFFF), _) => {
                    mended.extend(br"\ufffd");
                    at += ESCAPE_LENGTH;
                    continue;
                }
                _ => length = 2,
            },
            _ => {}
        }
        mended.extend(json[at..].iter().take(length));
        at += length;
    }
    Cow::Owned(mended)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_pairs_change() {
        for (json, expected) in [
            (r#"{"a":"\ud83d\ude00 \\ud83d \u00e9 \""}"#, r#"{"a":"\ud83d\ude00 \\ud83d \u00e9 \""}"#),
            (r#"{"a":"\ude00\uD83D\ud83d\ude00"}"#, r#"{"a":"\ufffd\ufffd\ud83d\ude00"}"#),
            (r#"{"stats" : "{\"s\":\"\ud83d\"}","b":"\ud83d"}"#, r#"{"stats" : "{\"s\":\"\\ud83d\"}","b":"\ufffd"}"#),
            (r#"["stats","\ud83d"] "\u\"#, r#"["stats","\ufffd"] "\u\"#),
        ] {
            assert_eq!(String::from_utf8_lossy(&mend(json.as_bytes())), expected);
        }
    }
}
