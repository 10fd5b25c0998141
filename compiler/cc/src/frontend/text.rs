//! Source files as editors save them.
//!
//! Clang itself takes any line ending, a first UTF-8 byte order mark, and any bytes in a comment.

const MARK: &[u8] = "\u{feff}".as_bytes();

/// The text of `bytes` as clang reads it, with the same line numbers.
pub fn decode(bytes: &[u8]) -> Vec<u8> {
    let converted = match bytes {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        _ => None,
    };
    // What cannot be converted keeps its mark, and clang's error then names the encoding.
    let bytes = converted.as_ref().map_or(bytes, String::as_bytes);
    // Applications join files, and put lines of their own first, so any line may start with a mark.
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    lines.map(|line| line.strip_prefix(MARK).unwrap_or(line)).collect::<Vec<_>>().concat()
}

/// None for text that was passed as a C string, and so was cut at its first zero byte, or for UTF-32.
fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, rest) = bytes.as_chunks();
    let mut units: Vec<_> = pairs.iter().copied().map(unit).collect();
    // The runtime drops the zero bytes that end a source, and with them half of the last character.
    units.extend(rest.first().filter(|_| !units.is_empty()).map(|&byte| unit([byte, 0])));
    units.first().filter(|&&first| first != 0)?;
    String::from_utf16(&units).ok()
}
