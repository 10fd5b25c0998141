//! Lowers the dot product of the four bytes of two words, in any number of lanes.
//!
//! x86's `pmaddwd` multiplies pairs of 16-bit integers and adds the two products, but LLVM does not find it in
//! plain arithmetic. So a dot product stays a call until its number of lanes is known. It then becomes one
//! `pmaddwd` of the even bytes and one of the odd bytes, for each register of lanes.

use super::VectorIsa;
use crate::llvm::{Builder, Module, Opcode, Value};

/// Declared in `builtins/host_dot.ll`.
const DOT: &str = "__ochre_host_dot";

/// The words in the narrowest register.
const MIN_WORDS: u32 = 4;

pub fn is_product(instruction: Value) -> bool {
    instruction.calls(DOT)
}

/// Turns the calls that were not widened into plain arithmetic, so that LLVM can still vectorise a loop of them.
pub fn lower_scalar_dot_products(module: Module) {
    for call in module.calls_of(DOT) {
        let b = Builder::before(call);
        let product = |byte_index: u32| {
            let [left, right] = [0, 1].map(|index| {
                let byte =
                    b.resize(b.binary(Opcode::LLVMLShr, call.operand(index), b.cx.i32(8 * byte_index)), 8);
                b.resize_int(byte, call.ty(), is_signed(call, index))
            });
            b.mul(left, right)
        };
        call.replace_with((1..4).fold(product(0), |sum, byte_index| b.add(sum, product(byte_index))));
    }
}

/// Computes a call that [`is_product`], from its two words in each lane.
pub fn emit(b: &Builder, isa: VectorIsa, call: Value, words: [Value; 2]) -> Value {
    let lanes = words[0].ty().components();
    let width = lanes.clamp(MIN_WORDS, isa.register_size as u32 / 4);
    let instruction = match width {
        MIN_WORDS => "llvm.x86.sse2.pmadd.wd",
        8 => "llvm.x86.avx2.pmadd.wd",
        _ => "llvm.x86.avx512.pmaddw.d.512",
    };
    let product = |first: u32| {
        let [left, right] = [0, 1].map(|index| {
            let register = b.swizzle(words[index as usize], (first..first + width).map(|lane| lane % lanes));
            even_and_odd_bytes(b, register, is_signed(call, index))
        });
        let [even, odd] = [0, 1].map(|which| b.intrinsic(instruction, &[], &[left[which], right[which]]));
        b.add(even, odd)
    };
    b.swizzle(b.concatenate((0..lanes).step_by(width as usize).map(product).collect()), 0..lanes)
}

fn is_signed(call: Value, word: u32) -> bool {
    call.operand(2 + word).as_int() != Some(0)
}

/// Extends the even bytes and the odd bytes to 16 bits, in two vectors. Each stays within its own word.
fn even_and_odd_bytes(b: &Builder, words: Value, signed: bool) -> [Value; 2] {
    let halves = b.bitcast(words, b.cx.int(16).vector(2 * words.ty().components()));
    let shift_right = if signed { Opcode::LLVMAShr } else { Opcode::LLVMLShr };
    let eight = halves.ty().splat_constant(8);
    let even_bytes_on_top = b.binary(Opcode::LLVMShl, halves, eight);
    [even_bytes_on_top, halves].map(|bytes_on_top| b.binary(shift_right, bytes_on_top, eight))
}
