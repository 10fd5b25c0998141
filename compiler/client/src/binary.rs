//! Program binaries. Applications store them, so every version of this format stays readable.
//!
//! Numbers are little-endian.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `OCHREBIN` |
//! | 4 | format version, 1 |
//! | 4 | kind: 1 object, 2 library, 4 executable |
//! | any | sections, each a 4-byte tag, an 8-byte length and its bytes |
//! | 8 | XXH3-64 of all the bytes before |
//!
//! `PTIR` is the portable IR and is always there. `CODE` is a disposable copy of what the build made of it:
//! a 16-byte stamp of the compiler and machine that it fits, then bytes that only that compiler's
//! release understands. `ARCH` is there only if the IR has a vendor's code, and names the one
//! architecture that can run it: `x86`, `nvptx` or `amdgcn`. Unknown sections are skipped.

use std::ops::Range;
use std::sync::Arc;

use ochre_abi::{Architecture, DeviceCode, Target};

use crate::checksum::{seal, unseal};
use crate::limits::{BINARY_SIZE, check_size};
use crate::protocol::{decode, encode};
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"OCHREBIN";
const VERSION: u32 = 1;
const IR: [u8; 4] = *b"PTIR";
const CODE: [u8; 4] = *b"CODE";
const ARCHITECTURE: [u8; 4] = *b"ARCH";

/// What a binary can be used for. The numbers are those of `CL_PROGRAM_BINARY_TYPE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryKind {
    /// The result of compiling, to be linked.
    Object = 1,
    /// The result of linking with `-create-library`, to be linked again.
    Library = 2,
    /// A whole program.
    Executable = 4,
}

/// A checked program binary. Clones share its bytes.
#[derive(Clone, Debug)]
pub struct Binary {
    bytes: Arc<[u8]>,
    kind: BinaryKind,
    ir: Range<usize>,
    tied_to: Option<Architecture>,
    code: Range<usize>,
}

impl Binary {
    /// Makes a binary from portable IR and, for an executable, device code with its stamp.
    pub fn new(
        kind: BinaryKind,
        ir: &[u8],
        tied_to: Option<Architecture>,
        code: Option<(u128, &DeviceCode)>,
    ) -> Self {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &(kind as u32).to_le_bytes()].concat();
        let mut section = |tag: [u8; 4], content: &[u8]| {
            bytes.extend(tag);
            bytes.extend((content.len() as u64).to_le_bytes());
            bytes.extend(content);
            bytes.len() - content.len()..bytes.len()
        };
        let ir = section(IR, ir);
        if let Some(architecture) = tied_to {
            section(ARCHITECTURE, architecture.name().as_bytes());
        }
        let code = code
            .map_or(0..0, |(stamp, code)| section(CODE, &[&stamp.to_le_bytes()[..], &encode(code)].concat()));
        Self { bytes: seal(0, bytes).into(), kind, ir, tied_to, code }
    }

    /// Checks bytes that came from an application.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        check_size("the binary", bytes.len(), BINARY_SIZE).map_err(Error::InvalidBinary)?;
        Self::parse(bytes).map_err(|why| Error::InvalidBinary(format!("error: the binary {why}\n")))
    }

    fn parse(bytes: &[u8]) -> std::result::Result<Self, &'static str> {
        const DAMAGED: &str = "is damaged or cut short";
        if !bytes.starts_with(MAGIC) {
            return Err("was not made by Ochre");
        }
        let body = unseal(0, bytes).ok_or(DAMAGED)?;
        let mut rest = body.strip_prefix(MAGIC).ok_or(DAMAGED)?;
        if take(&mut rest).map(u32::from_le_bytes) != Some(VERSION) {
            return Err("was made by a newer release of Ochre");
        }
        let kind = match take(&mut rest).map(u32::from_le_bytes) {
            Some(1) => BinaryKind::Object,
            Some(2) => BinaryKind::Library,
            Some(4) => BinaryKind::Executable,
            _ => return Err(DAMAGED),
        };
        let (mut ir, mut tied_to, mut code) = (None, None, 0..0);
        while !rest.is_empty() {
            let tag = take(&mut rest).ok_or(DAMAGED)?;
            let length = take(&mut rest).map(u64::from_le_bytes).ok_or(DAMAGED)?;
            let start = body.len() - rest.len();
            rest = usize::try_from(length).ok().and_then(|n| rest.get(n..)).ok_or(DAMAGED)?;
            let content = start..body.len() - rest.len();
            match tag {
                IR => ir = Some(content),
                CODE => code = content,
                ARCHITECTURE => {
                    let is_named = |known: &Architecture| known.name().as_bytes() == &body[content.clone()];
                    let known = Architecture::ALL.into_iter().find(is_named);
                    tied_to = Some(known.ok_or("is for a kind of device that this release lacks")?);
                }
                _ => {}
            }
        }
        Ok(Self { bytes: bytes.into(), kind, ir: ir.ok_or(DAMAGED)?, tied_to, code })
    }

    /// The bytes of `CL_PROGRAM_BINARIES`. They are kept ready, so this costs nothing.
    pub fn to_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What the binary can be used for.
    pub fn kind(&self) -> BinaryKind {
        self.kind
    }

    /// The only architecture that can run it, if it has a vendor's code.
    pub fn tied_to(&self) -> Option<Architecture> {
        self.tied_to
    }

    /// Refuses a target that cannot run the vendor's code that the binary has.
    pub fn require_fit(&self, target: &Target) -> Result<()> {
        match self.tied_to {
            Some(own) if own != target.architecture() => Err(Error::InvalidBinary(format!(
                "error: the binary has inline assembly or built-in functions that only {} run\n",
                own.devices()
            ))),
            _ => Ok(()),
        }
    }

    /// The portable IR.
    pub fn ir(&self) -> &[u8] {
        &self.bytes[self.ir.clone()]
    }

    /// The stored device code, if it was made by the compiler and for the machine that `stamp` names.
    pub fn code(&self, stamp: u128) -> Option<DeviceCode> {
        let code = self.bytes[self.code.clone()].strip_prefix(&stamp.to_le_bytes())?;
        decode(code).ok()
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> (Binary, DeviceCode) {
        let code = DeviceCode {
            contents: ochre_abi::Contents::Program,
            image: vec![1, 2, 3],
            kernels: Vec::new(),
            strings: Vec::new(),
            variable_size: 4,
            variables: Vec::new(),
            has_vendor_code: true,
        };
        (Binary::new(BinaryKind::Executable, b"portable", Some(Architecture::Nvptx), Some((7, &code))), code)
    }

    #[test]
    fn code_is_reused_only_under_its_stamp() {
        let (binary, code) = sample();
        let read = Binary::from_bytes(binary.to_bytes()).unwrap();
        assert_eq!((read.kind(), read.ir()), (BinaryKind::Executable, &b"portable"[..]));
        assert_eq!((read.code(7), read.code(8)), (Some(code), None));
    }

    #[test]
    fn a_vendors_code_fits_only_its_own_devices() {
        let read = Binary::from_bytes(sample().0.to_bytes()).unwrap();
        assert_eq!(read.require_fit(&Target::Nvidia { sm: 60 }), Ok(()));
        assert!(read.require_fit(&Target::Host).unwrap_err().log().contains("only NVIDIA GPUs"));
    }

    #[test]
    fn every_cut_and_every_changed_byte_is_refused() {
        let bytes = sample().0.to_bytes().to_vec();
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 0x10;
            assert!(Binary::from_bytes(&changed).is_err(), "byte {at}");
            assert!(Binary::from_bytes(&bytes[..at]).is_err(), "cut at {at}");
        }
    }

    #[test]
    fn sections_are_checked_even_under_a_right_checksum() {
        let start = b"OCHREBIN\x01\0\0\0\x02\0\0\0";
        let too_long = seal(0, [&start[..], b"PTIR", &u64::MAX.to_le_bytes()].concat());
        assert!(Binary::from_bytes(&too_long).is_err());
        let unknown = [&start[..], b"NEXT\x01\0\0\0\0\0\0\0?PTIR\x02\0\0\0\0\0\0\0ir"].concat();
        assert_eq!(Binary::from_bytes(&seal(0, unknown)).unwrap().ir(), b"ir");
    }
}
