use std::ffi::CString;

use super::*;

fn record(arguments: &[(Class, u8, &[u64])]) -> Vec<u8> {
    let mut bytes = vec![0; 8];
    for &(class, width, elements) in arguments {
        bytes.extend(Tag { class, width, count: elements.len() as u8 }.word().to_le_bytes());
        bytes.extend(elements.iter().flat_map(|e| e.to_le_bytes().into_iter().take(width.into())));
        bytes.resize(bytes.len().next_multiple_of(4), 0);
    }
    let size = bytes.len() as u32;
    bytes[..4].copy_from_slice(&size.to_le_bytes());
    bytes
}

fn printed(format: &str, arguments: &[(Class, u8, &[u64])]) -> String {
    String::from_utf8(render(&[format.into(), "%u text".into()], &record(arguments))).unwrap()
}

macro_rules! by_libc {
    ($format:expr, $value:expr) => {{
        let (format, mut text) = (CString::new($format.as_str()).unwrap(), [0u8; 512]);
        // SAFETY: each format takes one argument of the value's type, and the length is the array's.
        let length = unsafe { libc::snprintf(text.as_mut_ptr().cast(), 512, format.as_ptr(), $value) };
        String::from_utf8_lossy(&text[..length as usize]).into_owned()
    }};
}

#[test]
fn scalars_match_the_c_library() {
    let floats = [0.0, -0.0, 1.0, 0.1, -2.5, 1e-5, 123456789.125, 1e100, 5e-324, f64::INFINITY];
    for flags in ["", "-", "+", " ", "#", "0", "+0#"] {
        for size in ["", "12", ".0", "9.3", ".15"] {
            for letter in ["d", "hhd", "hu", "o", "x", "X", "u"] {
                let format = format!("[%{flags}{size}{letter}]");
                for value in [0, 1, -1, 300, i32::MIN] {
                    let ours = printed(&format, &[(Class::Integer, 4, &[value as u64])]);
                    assert_eq!(ours, by_libc!(format, value), "{format}");
                }
            }
            for letter in ["f", "F", "e", "E", "g", "G", "a", "A"] {
                let format = format!("[%{flags}{size}{letter}]");
                for value in floats {
                    let ours = printed(&format, &[(Class::Float, 8, &[value.to_bits()])]);
                    assert_eq!(ours, by_libc!(format, value), "{format}");
                }
            }
        }
    }
}

#[test]
fn vectors_are_separated_by_commas() {
    assert_eq!(printed("%#v3hhx", &[(Class::Integer, 1, &[0xfa, 1, 0])]), "0xfa,0x1,0");
    let floats = [1.0f32, -2.25].map(|value| value.to_bits().into());
    assert_eq!(printed("%5.2v2hlf", &[(Class::Float, 4, &floats)]), " 1.00,-2.25");
}

#[test]
fn percent_signs_in_arguments_are_left_alone() {
    let string = (Class::Pointer, 8, &[0x10, 1][..]);
    assert_eq!(printed("%%d %-4.2s|%p %d %y%", &[string, string]), "%d %u  |0x10 %d %y%");
}

#[test]
fn damaged_records_print_no_more_than_whole_ones() {
    let strings = [b"%d %s\n".to_vec()];
    let whole = record(&[(Class::Integer, 4, &[5]), (Class::Pointer, 8, &[0, 9])]);
    assert_eq!(render(&strings, &[&whole[..], &[0; 4], &whole].concat()), b"5 (null)\n");
    for at in 0..whole.len() {
        assert_eq!(render(&strings, &whole[..at]), b"");
        for byte in [0, 3, 0xff] {
            let mut changed = whole.clone();
            changed[at] = byte;
            assert!(render(&strings, &changed).len() < 32);
        }
    }
}

#[test]
fn halves_of_every_class_are_printed() {
    let halves = [0x3e00, 0x8001, 0x7c00, 0x7e00];
    assert_eq!(printed("%v4hg", &[(Class::Float, 2, &halves)]), "1.5,-5.96046e-08,inf,nan");
}
