//! Bounds the stack that a kernel needs, so that the agent can give it a large enough one.
//!
//! LLVM lists each function's frame size in the object's `.stack_sizes` section. OpenCL C has no recursion, so no
//! call chain holds a function twice. The bound is the entry point's frame plus those of all functions that are
//! not entry points.

use std::collections::HashMap;

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use crate::program::Kernel;

/// Room for a function's return address, its red zone and the aligning of its frame.
const FRAME_SLACK: u64 = 512;

/// Sets each kernel's `private_size`.
pub fn measure(image: &[u8], kernels: &mut [Kernel]) -> object::Result<()> {
    let file = object::File::parse(image)?;
    let mut frames = HashMap::new();
    for section in file.sections().filter(|section| section.name() == Ok(".stack_sizes")) {
        // An entry is a function's address, then its frame size.
        for (offset, relocation) in section.relocations() {
            if let RelocationTarget::Symbol(symbol) = relocation.target() {
                let address = file.symbol_by_index(symbol)?.address() + relocation.addend() as u64;
                let size = object::read::Bytes(&section.data()?[offset as usize + 8..]).read_uleb128();
                frames.insert(address, size.unwrap_or_default() + FRAME_SLACK);
            }
        }
    }
    for kernel in kernels.iter_mut() {
        let entry = file.symbol_by_name(&kernel.info.symbol);
        kernel.info.private_size =
            entry.and_then(|entry| frames.remove(&entry.address())).unwrap_or_default();
    }
    let helpers: u64 = frames.values().sum();
    for kernel in kernels {
        kernel.info.private_size += helpers;
    }
    Ok(())
}
