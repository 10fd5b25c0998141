//! Build options: nothing but what they name reaches clang, and any text can be a value.

use ochre_compiler::Error;
use ochre_compiler::options::{CompileOptions, LinkOptions, quote};

pub fn check(bytes: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(bytes);
    let refusal = |error| assert!(matches!(error, Error::InvalidOptions(log) if log.starts_with("error: ")));
    if is_kept_whole(text) {
        let options = CompileOptions::parse(&format!("-I {} -w", quote(text))).unwrap();
        assert_eq!(options.arguments, ["-I", text, "-w"]);
    }
    let link = LinkOptions::parse(text).map_err(refusal);
    let Ok(options) = CompileOptions::parse(text).map_err(refusal) else { return link.is_ok() };
    let mut arguments = options.arguments.iter();
    while let Some(flag) = arguments.next() {
        if matches!(&**flag, "-D" | "-U" | "-I") {
            assert!(arguments.next().is_some_and(|value| !value.is_empty() && !value.contains('\0')));
        } else {
            assert!(flag == "-w" || flag.starts_with("-W") || flag.starts_with("-cl-"), "{flag}");
            assert!(flag.chars().all(|c| c.is_ascii_graphic() && c != ','), "{flag}");
        }
    }
    if options.arguments.iter().all(|word| is_kept_whole(word)) {
        let words: Vec<_> = options.arguments.iter().map(|word| quote(word)).collect();
        assert_eq!(CompileOptions::parse(&words.join(" ")).unwrap().arguments, options.arguments);
    }
    true
}

/// An empty value is dropped, and one in single quotes loses them.
fn is_kept_whole(value: &str) -> bool {
    !(value.is_empty() || value.contains('\0') || value.starts_with('\'') && value.ends_with('\''))
}
