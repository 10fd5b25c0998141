//! What must hold of each parser for any bytes. The fuzzer and the property tests share these.
//!
//! A check adds the right checksum or length itself, so that changed bytes reach the parser.

mod options;
mod printf;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{self, ErrorKind};

use ochre_abi::{ChildRequest, DeviceCode, Facts, RequestHeader};
use ochre_compiler::cache::entry;
use ochre_compiler::checksum::seal;
use ochre_compiler::il::{Il, instructions};
use ochre_compiler::protocol::{Request, Response, receive, send};
use ochre_compiler::{Binary, Error};
use ochre_loader::Image;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Panics at a fault, and otherwise says whether the parser accepted the bytes.
pub type Check = fn(&[u8]) -> bool;

/// The stamp of the code in a binary, and the key of a cache entry.
pub const KEY: u128 = 0x0c43e;

/// The check of the parser with this name.
pub fn named(parser: &str) -> Check {
    match parser {
        "binary" => binary,
        "cache" => cache,
        "il" => il,
        "loader" => loader,
        "options" => options::check,
        "printf" => printf::check,
        "protocol" => protocol,
        "requests" => requests,
        _ => panic!("there is no parser called {parser}"),
    }
}

/// `bytes` with one bit changed. They also choose which.
fn damaged(bytes: &[u8]) -> Vec<u8> {
    let choice = bytes.iter().rev().take(4).fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    let mut changed = bytes.to_vec();
    changed[choice / 8 % bytes.len()] ^= 1 << (choice % 8);
    changed
}

fn binary(body: &[u8]) -> bool {
    let open = |bytes: &[u8]| match Binary::from_bytes(bytes) {
        Ok(binary) => Some(binary),
        Err(Error::InvalidBinary(log)) if log.starts_with("error: the binary ") => None,
        Err(other) => panic!("{other:?}"),
    };
    open(body);
    let bytes = seal(0, body.to_vec());
    assert!(open(&damaged(&bytes)).is_none());
    let Some(binary) = open(&bytes) else { return false };
    assert_eq!(binary.to_bytes(), bytes);
    let code = binary.code(KEY);
    assert!(code.is_none() || binary.code(!KEY).is_none());
    let written =
        Binary::new(binary.kind(), binary.ir(), binary.tied_to(), code.as_ref().map(|code| (KEY, code)));
    let again = open(written.to_bytes()).unwrap();
    assert_eq!((again.kind(), again.ir(), again.code(KEY)), (binary.kind(), binary.ir(), code));
    true
}

fn cache(body: &[u8]) -> bool {
    let kinds = [cache_entry::<Response>, cache_entry::<DeviceCode>, cache_entry::<Vec<Facts>>];
    kinds.map(|is_read| is_read(body)).contains(&true)
}

fn cache_entry<T: Serialize + DeserializeOwned + PartialEq + Debug>(body: &[u8]) -> bool {
    entry::decode::<T>(KEY, body);
    let bytes = seal(KEY as u64, body.to_vec());
    assert_eq!([entry::decode::<T>(KEY, &damaged(&bytes)), entry::decode(KEY + 1, &bytes)], [None, None]);
    let Some(value) = entry::decode::<T>(KEY, &bytes) else { return false };
    assert_eq!(entry::decode(KEY, &entry::encode(KEY, &value)), Some(value));
    true
}

/// A module is kept unchanged, and its instructions cover all that follows its header.
fn il(bytes: &[u8]) -> bool {
    let module = match Il::new(bytes) {
        Ok(module) => module,
        Err(reason) if reason.starts_with("error: the SPIR-V module is refused: ") => return false,
        Err(other) => panic!("{other}"),
    };
    assert!(module.words().iter().flat_map(|word| word.to_ne_bytes()).eq(bytes.iter().copied()));
    let lengths = instructions(module.words()).map(|instruction| 1 + instruction.unwrap().operands.len());
    assert_eq!(5 + lengths.sum::<usize>(), module.words().len());
    true
}

/// Every entry point is mapped, and two loads put them at the same distances from each other.
fn loader(bytes: &[u8]) -> bool {
    let distances = |image: &Image| {
        let address = |name| image.entry(name).unwrap() as *const u8;
        let first = image.symbols().map(address).min().unwrap_or_default();
        let distance = |name: &str| {
            let entry = image.entry(name).unwrap() as *const u8;
            // SAFETY: the loader says that this is code of the image; a fault here is a finding.
            unsafe { entry.read_volatile() };
            (name.to_owned(), entry.addr() - first.addr())
        };
        image.symbols().map(distance).collect::<BTreeMap<_, _>>()
    };
    let Ok(image) = Image::load(bytes) else { return false };
    assert_eq!(distances(&image), distances(&Image::load(bytes).unwrap()));
    true
}

fn protocol(body: &[u8]) -> bool {
    let frame = [&(body.len() as u32).to_le_bytes(), body].concat();
    let refusal =
        |error: io::Error| assert!(matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData));
    macro_rules! accepted_as {
        ($kind:ty) => {{
            receive::<$kind>(&mut &*body).err().map(refusal);
            let cut = receive::<$kind>(&mut &frame[..frame.len() - 1]);
            assert_eq!(cut.unwrap_err().kind(), ErrorKind::UnexpectedEof);
            receive::<$kind>(&mut &*frame).map_err(refusal).is_ok_and(|message| {
                let mut stream = Vec::new();
                send(&mut stream, &message).unwrap();
                stream.extend(b"next");
                let mut rest = &*stream;
                assert_eq!((receive::<$kind>(&mut rest).unwrap(), rest), (message, &b"next"[..]));
                true
            })
        }};
    }
    accepted_as!(String) | accepted_as!(Request) | accepted_as!(Response)
}

/// The requests in a queue on the device lie end to end, and their parts fill them.
fn requests(bytes: &[u8]) -> bool {
    let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect();
    let mut left = &words[..];
    while ChildRequest::is_next(left) {
        let before = size_of_val(left);
        let Some(ChildRequest { header, waits, locals, literal }) = ChildRequest::take(&mut left) else {
            return false;
        };
        assert_eq!(before - size_of_val(left), header.size as usize / 8 * 8);
        let lists = (4 * (waits.len() + locals.len())).next_multiple_of(8);
        assert_eq!(size_of::<RequestHeader>() + lists + literal.len(), header.size as usize / 8 * 8);
    }
    left.len() < words.len()
}
