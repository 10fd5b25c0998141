//! A kernel of a whole program, and how an entry point passes it its arguments.

use std::ops::Range;

use ochre_abi::{ArgInfo, ArgKind, Implicit, KernelInfo, ParentBlock, RangeFacts};

use super::{HIDDEN_BLOCKS, calls, interface};
use crate::llvm::{AttributeLoc, Builder, Opcode, Value};

/// A kernel of the source, as an ordinary function.
pub struct Kernel {
    pub function: Value,
    pub info: KernelInfo,
    /// The sub-group size that it requires, if it also uses sub-groups.
    pub required_lanes: Option<u32>,
    /// Why the CPU must run it one work-item at a time, if it must.
    pub scalar_because: Option<&'static str>,
    /// The `local` variables that it can reach.
    pub locals: Vec<Value>,
    /// Whether it can reach a variable in global memory that may change.
    pub has_variables: bool,
    /// What this variant assumes of the range.
    pub range: Option<RangeFacts>,
    /// Whether this variant has made some pointers `noalias`.
    pub has_distinct_buffers: bool,
    /// The indices of the pointers that this variant assumes to be aligned.
    pub aligned: Vec<u32>,
}

impl Kernel {
    /// Emits the values that an entry point calls the kernel with, and marks the kernel to be inlined.
    ///
    /// For a pointer argument, `fetch` gives the pointer itself. For any other kind it gives the address of the
    /// argument's bytes, which is aligned to `align` at most.
    pub fn arguments(
        &self,
        b: &Builder,
        align: u32,
        mut fetch: impl FnMut(u32, &ArgInfo) -> Value,
    ) -> Vec<Value> {
        let emit_argument = |(index, info): (u32, &ArgInfo)| {
            let (fetched, location) = (fetch(index, info), AttributeLoc::Parameter(index));
            let natural = interface::alignment(self.function, index);
            // A buffer may be the application's own memory, at any address.
            self.function.remove_attribute(location, "align");
            let ty = self.function.parameter(index).ty();
            let load = |ty| {
                let value = b.load(ty, fetched, natural.min(align));
                value.add_metadata_flag("invariant.load");
                value
            };
            if info.kind == ArgKind::Sampler {
                b.cast(Opcode::LLVMIntToPtr, load(b.cx.int(32)), ty)
            } else if let ArgKind::Image(_) = info.kind {
                b.cast_pointer(fetched, ty)
            } else if info.kind.is_pointer() {
                fetched
            } else if let Some(ty) = self.function.type_attribute(location, "byval") {
                let copy = b.alloca(ty, natural);
                b.copy(copy, natural, fetched, natural.min(align), b.cx.i64(info.size.into()));
                self.function.remove_attribute(location, "byval");
                copy
            } else {
                load(ty)
            }
        };
        calls::force_inline(self.function);
        (0..).zip(&self.info.args).map(emit_argument).collect()
    }

    /// As [`Self::arguments`], for arguments that lie at their offsets from `start`.
    pub fn arguments_in_memory(
        &self,
        b: &Builder,
        start: Value,
        align: u32,
        dynamic_local: Value,
    ) -> Vec<Value> {
        self.arguments(b, align, |index, argument| {
            let address = b.offset(start, argument.offset.into());
            let load = |ty| {
                let value = b.load(ty, address, align.min(argument.size));
                value.add_metadata_flag("invariant.load");
                value
            };
            match argument.kind {
                ArgKind::Value | ArgKind::Image(_) | ArgKind::Sampler | ArgKind::Queue => address,
                ArgKind::Global | ArgKind::Constant => load(self.function.parameter(index).ty()),
                ArgKind::Local => b.offset_by(dynamic_local, b.resize(load(b.cx.int(32)), 64)),
            }
        })
    }

    /// The parts of the argument block that follow the arguments, each with its primitive of [`HIDDEN_BLOCKS`].
    pub fn hidden_blocks(&self) -> Vec<(&'static str, Range<u32>)> {
        let KernelInfo { parent_offset, ref checks, implicit_offset, .. } = self.info;
        let ranges = [
            parent_offset.map(|start| start..start + size_of::<ParentBlock>() as u32),
            checks.as_ref().map(|checks| checks.offset..implicit_offset),
            Some(implicit_offset..implicit_offset + size_of::<Implicit>() as u32),
        ];
        HIDDEN_BLOCKS.into_iter().zip(ranges).filter_map(|(name, range)| Some((name, range?))).collect()
    }

    /// The alignment of an argument in the argument block.
    pub fn argument_alignment(&self, index: u32) -> u32 {
        interface::alignment(self.function, index).min(interface::BLOCK_ALIGN)
    }
}
