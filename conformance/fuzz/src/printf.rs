//! `printf` formats and records. The input is a `u16` length, that many bytes of strings with a zero
//! byte between each two, and then records.

use std::ffi::CString;

use ochre_compiler::printf::{Class, Tag, render, render_up_to, string_conversions};

const LIMIT: usize = 1 << 14;

pub fn check(bytes: &[u8]) -> bool {
    let Some((length, rest)) = bytes.split_first_chunk() else { return false };
    let (strings, records) = rest.split_at(rest.len().min(u16::from_le_bytes(*length).into()));
    let strings: Vec<_> = strings.split(|&byte| byte == 0).map(Vec::from).collect();
    let text = render_up_to(LIMIT, &strings, records);
    assert!(text.len() <= LIMIT);
    // A full buffer and a lower limit both lose only the end.
    assert!(text.starts_with(&render_up_to(LIMIT, &strings, &records[..records.len() / 2])));
    assert_eq!(render_up_to(text.len() / 2, &strings, records), text[..text.len() / 2]);
    for format in &strings {
        // The compiler finds each `%s` once, and in order.
        let found = string_conversions(format);
        assert!(found.is_sorted_by(|a, b| a.0 < b.0));
        assert!(found.len() <= format.iter().filter(|&&byte| byte == b's').count());
    }
    if let Some(value) = records.last_chunk() {
        strings.iter().take(4).for_each(|format| agrees_with_c(format, u64::from_le_bytes(*value)));
    }
    !text.is_empty()
}

/// If `format` is one conversion of a scalar that C defines, the C library prints the same.
fn agrees_with_c(format: &[u8], bits: u64) {
    let Some(class) = str::from_utf8(format).ok().and_then(scalar_class) else { return };
    // The sign of a NaN is not shown.
    if class == Class::Float && f64::from_bits(bits).is_nan() {
        return;
    }
    let words = [20, 0, Tag { class, width: 8, count: 1 }.word(), bits as u32, (bits >> 32) as u32];
    let ours = render(&[format.to_vec()], words.map(u32::to_le_bytes).as_flattened());
    let (format, mut theirs) = (CString::new(format).unwrap(), [0_u8; 2048]);
    let (start, room) = (theirs.as_mut_ptr().cast(), theirs.len());
    // SAFETY: the format takes one argument of this class, and the room is the array's.
    let length = unsafe {
        match class {
            Class::Float => libc::snprintf(start, room, format.as_ptr(), f64::from_bits(bits)),
            _ => libc::snprintf(start, room, format.as_ptr(), bits),
        }
    };
    assert_eq!(str::from_utf8(&ours), str::from_utf8(&theirs[..length as usize]), "{format:?} of {bits:#x}");
}

fn scalar_class(format: &str) -> Option<Class> {
    fn after_number(text: &str) -> Option<&str> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        (text.len() - rest.len() <= 3).then_some(rest)
    }
    let rest = after_number(format.strip_prefix('%')?.trim_start_matches(['-', '+', ' ', '#', '0']))?;
    let rest = rest.strip_prefix('.').map_or(Some(rest), after_number)?;
    match rest.as_bytes() {
        [letter] | [b'l', letter] if b"aAeEfFgG".contains(letter) => Some(Class::Float),
        [letter] | [b'l' | b'h', letter] | [b'h', b'h', letter] if b"diouxX".contains(letter) => {
            Some(Class::Integer)
        }
        _ => None,
    }
}
