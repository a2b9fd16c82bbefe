//! Gives a page's header its CRC-32, which the `parquet` crate checks but does not write.

/// In Thrift's compact encoding: a 32-bit field whose id is one more than the last.
const NEXT_INTEGER: u8 = 0x15;
/// The upper half of a field's first byte is the step from the last id.
const ONE_STEP: u8 = 0x10;

/// A header begins with three integers. The checksum is the fourth field, and more follow.
pub(super) fn with_checksum(header: &[u8], body: &[u8]) -> Option<Vec<u8>> {
    let after_integer = |start: usize| match header.get(start..)? {
        [NEXT_INTEGER, digits @ ..] => Some(start + 2 + digits.iter().position(|digit| *digit < 0x80)?),
        _ => None,
    };
    let split = after_integer(0).and_then(after_integer).and_then(after_integer)?;
    let (sizes, [next_field @ 0x20..=0xFF, rest @ ..]) = header.split_at_checked(split)? else { return None };
    let mut amended = [sizes, &[NEXT_INTEGER]].concat();
    let checksum = crc32fast::hash(body).cast_signed();
    let mut zigzag = ((checksum << 1) ^ (checksum >> 31)).cast_unsigned();
    while zigzag >= 0x80 {
        amended.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    amended.extend([zigzag as u8, next_field - ONE_STEP]);
    amended.extend_from_slice(rest);
    Some(amended)
}
