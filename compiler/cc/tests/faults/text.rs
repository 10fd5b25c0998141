//! Options and paths stay text, and files build as people save them.

use std::fs;

use ochre_abi::Target;
use ochre_compiler::options::quote;
use ochre_compiler::{Compiler, Config, Error, Header};

use crate::support::*;

const ODD_NAMES: [&str; 6] =
    ["my  files", "o'neil \"jr\"", "$(touch ran);`touch ran`|&>ran", "*?[a]~#", "größe\\ \\", "-x\n@y"];

#[test]
fn odd_characters_in_paths_and_macros_stay_text() {
    alone(&[], |folder| {
        std::env::set_current_dir(folder).unwrap();
        for (number, name) in (0..).zip(ODD_NAMES) {
            // The compiler, its cache and the header all lie in the folder.
            fs::create_dir(name).unwrap();
            std::os::unix::fs::symlink(OCHRE_CC, folder.join(name).join("ochre-cc")).unwrap();
            fs::write(folder.join(name).join("value.h"), format!("#define VALUE {number}")).unwrap();
            let compiler = Compiler::new(Config { cache_dir: Some(name.into()), search_dir: name.into() });
            let literal = format!("{name:?}");
            let options = format!("-I {} -D {}", quote(name), quote(&format!("TEXT={literal}")));
            let source = format!("#include <value.h>\n{STORE} kernel void p() {{ printf(TEXT); }}");
            let output = build(&compiler, source, &options);
            assert_eq!(output.as_ref().unwrap().code.as_ref().unwrap().strings, [name.as_bytes()]);
            assert_eq!(stored(output), number);
            assert_eq!(fs::read_dir(name).unwrap().count(), 3);
        }
        assert_eq!(fs::read_dir(".").unwrap().count(), ODD_NAMES.len());
    });
}

/// Ways to save `text`, whose characters are all in Latin-1.
fn savings(text: &str) -> [(&'static str, Vec<u8>); 7] {
    let (marked, windows) = (format!("\u{feff}{text}"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let little: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [
        ("Latin-1", text.chars().map(|c| c as u8).collect()),
        ("CR", text.replace('\n', "\r").into()),
        ("CRLF with a mark", windows.into()),
        ("joined files", marked.replacen('\n', "\n\u{feff}", 1).into()),
        ("UTF-16 BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("UTF-16 LE", little),
        ("no last line break", text.trim_end().into()),
    ]
}

#[test]
fn sources_and_headers_build_however_they_were_saved() {
    let (compiler, folder) = (compiler(None), tempfile::tempdir().unwrap());
    let options = format!("-Werror -I {}", quote(folder.path().to_str().unwrap()));
    let text = format!("// größe\n#define VALUE \\\n 70 + __LINE__ /* café */\n{STORE}\n");
    for (saving, bytes) in savings(&text) {
        fs::write(folder.path().join("disk.h"), &bytes).unwrap();
        let header = Header { name: "memory.h".into(), source: bytes.clone() };
        for source in [&bytes[..], b"#include <disk.h>", b"#include <memory.h>"] {
            let object = compiler
                .compile(source, std::slice::from_ref(&header), &options, &Target::Host)
                .expect(saving);
            assert_eq!(stored(compiler.link(&[&object.binary], "", &Target::Host)), 74, "{saving}");
        }
    }
}

#[test]
fn text_that_cannot_be_read_has_its_encoding_named() {
    let compiler = compiler(None);
    for (bytes, cause) in [
        // UTF-16 that was passed as a C string.
        (&b"\xff\xfek"[..], "UTF-16 holds zero bytes"),
        (b"\xfe\xff", "UTF-16 (BE)"),
        (b"\xff\xfe\0\0k\0\0\0", "not UTF-32"),
        (b"constant int gr\xf6\xdfe = 1;", "not valid UTF-8"),
    ] {
        refused(build(&compiler, bytes, ""), Error::Failed, cause);
    }
    let options = String::from_utf8_lossy(b"-I /caf\xe9");
    refused(build(&compiler, "#include <a.h>", &options), Error::Failed, "is not UTF-8");
}
