//! Writes the [`Facts`] of a specialised variant into its kernel. LLVM's usual passes then make use of them.
//!
//! | Fact | What it becomes |
//! |---|---|
//! | An integer or a sampler | A constant in place of the parameter |
//! | An image's format | An assumption about the argument block |
//! | A distinct pointer | `noalias`, where `restrict` finds that safe |
//! | The range | Constants in place of the local size and of [`Implicit`]'s fields |
//!
//! The CPU's work-item function adds the bounds of the IDs, and a GPU's entry point adds the alignment of pointers.

use std::mem::offset_of;

use ochre_abi::{ArgKind, ArgumentFact, Facts, ImageArgument, Implicit, RangeFacts};

use super::{IMPLICIT, Kernel, PRIMITIVE, address, calls, restrict, space};
use crate::llvm::{Builder, IntPredicate, Linkage, Module, Opcode, Type, Value};

/// Specialises the only kernel of a module, once the built-in library is linked.
pub fn apply(kernel: &mut Kernel, facts: &Facts) -> Result<(), String> {
    let function = kernel.function;
    let mut distinct = Vec::new();
    for ((index, argument), fact) in (0..).zip(&kernel.info.args).zip(&facts.arguments) {
        let parameter = function.parameter(index);
        match (*fact, argument.kind) {
            (ArgumentFact::Value(bytes), ArgKind::Value) => {
                parameter.replace_uses(integers(parameter.ty(), bytes))
            }
            (ArgumentFact::Value(bytes), ArgKind::Sampler) => {
                let flags = integers(function.context().int(32), bytes);
                parameter.replace_uses(flags.constant_to_pointer(parameter.ty()));
            }
            (ArgumentFact::Value(bytes), ArgKind::Image(_)) => assume_format(parameter, bytes),
            (ArgumentFact::Pointer { is_distinct, is_aligned }, _) => {
                distinct.extend(is_distinct.then_some(index));
                kernel.aligned.extend(is_aligned.then_some(index));
            }
            _ => {}
        }
    }
    if facts.arguments.iter().any(|fact| matches!(fact, ArgumentFact::Pointer { is_distinct: false, .. })) {
        // Programs do pass one buffer for two `restrict` parameters, and knowing more must not break them.
        restrict::remove_all_noalias(function.module());
    }
    kernel.has_distinct_buffers = restrict::mark_distinct(kernel, &distinct)?;
    if let Some(range) = facts.range {
        fix_range(function.module(), &range);
        kernel.range = Some(range);
        kernel.info.required_group_size = Some(range.group);
        kernel.info.uniform_groups = true;
    }
    Ok(())
}

/// The constant of an integer or vector type that has these bytes.
fn integers(ty: Type, bytes: [u8; 16]) -> Value {
    let (all, bits) = (u128::from_le_bytes(bytes), ty.scalar().bits());
    let component = |index: u32| (all >> (index * bits)) as u64 & u64::MAX >> (64 - bits);
    if ty.is_vector() {
        ty.scalar().constants((0..ty.components()).map(component))
    } else {
        ty.constant(component(0))
    }
}

fn assume_format(image: Value, bytes: [u8; 16]) {
    let b = Builder::at_start(image.parameter_owner().entry_block());
    let format = b.load(b.cx.int(16), b.offset(image, offset_of!(ImageArgument, order) as u64), 2);
    b.intrinsic(
        "llvm.assume",
        &[],
        &[b.compare(IntPredicate::LLVMIntEQ, format, integers(format.ty(), bytes))],
    );
}

/// Has the library read the known fields of [`Implicit`] from a constant, which LLVM folds.
fn fix_range(module: Module, range: &RangeFacts) {
    let cx = module.context();
    for (axis, extent) in "xyz".chars().zip(range.group) {
        let primitive = module.function(&format!("{PRIMITIVE}local_size_{axis}"));
        for call in primitive.map(calls::callers).unwrap_or_default() {
            call.replace_with(cx.i32(extent));
        }
    }
    let size = range.size.map(|extent| extent.unwrap_or(0));
    let known = Implicit {
        global_size: size.map(u64::from),
        num_groups: [0, 1, 2].map(|axis| (size[axis] / range.group[axis]).into()),
        enqueued_local_size: range.group,
        work_dim: range.dimensions,
        ..Implicit::default()
    };
    let bytes = cx.int(8).array_of(bytemuck::bytes_of(&known).iter().map(|&byte| byte.into()));
    let constant = module.add_variable("known_range", bytes.ty(), space::GLOBAL);
    constant.set_initializer(bytes);
    constant.set_constant(true);
    constant.set_linkage(Linkage::LLVMInternalLinkage);
    constant.set_alignment(align_of::<Implicit>() as u32);

    let is_known = |offset: usize| match offset {
        _ if offset == offset_of!(Implicit, global_size) || offset == offset_of!(Implicit, num_groups) => {
            range.size.iter().all(Option::is_some)
        }
        _ => offset < offset_of!(Implicit, printf_buffer),
    };
    for call in module.calls_of(IMPLICIT) {
        // The library is not optimised yet, so each of these selects a field.
        for field in call.users().into_iter().filter(|user| user.is(Opcode::LLVMGetElementPtr)) {
            if is_known(address::terms(field).constant as usize) {
                field.set_operand(0, constant.constant_to_space(call.ty()));
            }
        }
        if !call.is_used() {
            call.erase();
        }
    }
}
