//! Source files as editors save them.
//!
//! Clang itself takes any line ending, and any bytes in a comment.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Converts UTF-16 with a byte order mark to UTF-8. All other bytes pass through.
pub fn decode(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    let mut decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(bytes);
    decoder.read_to_end(&mut text).expect("reading from memory cannot fail");
    text
}

/// Drops U+FEFF from the start of each line. Applications join files, and put lines of their own first,
/// but clang ignores that character only at the start of a file.
pub fn without_line_marks(text: &[u8]) -> Vec<u8> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.map(|line| line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line)).collect::<Vec<_>>().concat()
}

/// A note for the log of a failed build, if clang met characters that come from a wrong encoding.
pub fn encoding_note(diagnostics: &str) -> Option<&'static str> {
    let note = "note: a source must be UTF-8, or UTF-16 with a byte order mark, and not UTF-32; \
        UTF-16 holds zero bytes, so it must be passed with its length\n";
    ["<U+FFFD>", "<U+0000>"].iter().any(|character| diagnostics.contains(character)).then_some(note)
}
