//! The dot product of the bytes of two words, in any number of lanes.
//!
//! `pmaddwd` multiplies the halves of two words and adds the products. It is used once for the even
//! bytes and once for the odd ones. LLVM does not find it in plain arithmetic, so a dot product
//! stays a call until its lanes are known.

use super::Unit;
use crate::llvm::{Builder, Module, Opcode, Value};

/// Declared in `builtins/host_dot.ll`.
const DOT: &str = "__ochre_host_dot";

/// The words in the narrowest register.
const FEWEST_WORDS: u32 = 4;

pub fn is_product(instruction: Value) -> bool {
    instruction.calls(DOT)
}

/// Spells out the products that were not widened, so that LLVM can still vectorise a loop over them.
pub fn spell_out_dot_products(module: Module) {
    for call in module.function(DOT).map(Value::users).unwrap_or_default() {
        let b = Builder::before(call);
        let product = |place: u32| {
            let [left, right] = [0, 1].map(|index| {
                let byte = b.resize(b.binary(Opcode::LLVMLShr, call.operand(index), b.cx.i32(8 * place)), 8);
                b.resize_int(byte, call.ty(), is_signed(call, index))
            });
            b.mul(left, right)
        };
        call.replace_with((1..4).fold(product(0), |sum, place| b.add(sum, product(place))));
    }
}

/// Computes a call that [`is_product`], from its two words in each lane.
pub fn emit(b: &Builder, unit: Unit, call: Value, words: [Value; 2]) -> Value {
    let lanes = words[0].ty().components();
    let width = lanes.clamp(FEWEST_WORDS, unit.register as u32 / 4);
    let instruction = match width {
        FEWEST_WORDS => "llvm.x86.sse2.pmadd.wd",
        8 => "llvm.x86.avx2.pmadd.wd",
        _ => "llvm.x86.avx512.pmaddw.d.512",
    };
    let product = |first: u32| {
        let [left, right] = [0, 1].map(|index| {
            let register = b.pick(words[index as usize], (first..first + width).map(|lane| lane % lanes));
            even_and_odd_bytes(b, register, is_signed(call, index))
        });
        let [even, odd] = [0, 1].map(|which| b.intrinsic(instruction, &[], &[left[which], right[which]]));
        b.add(even, odd)
    };
    b.pick(b.concatenate((0..lanes).step_by(width as usize).map(product).collect()), 0..lanes)
}

fn is_signed(call: Value, word: u32) -> bool {
    call.operand(2 + word).as_int() != Some(0)
}

/// Each byte grows to 16 bits, and stays in its word.
fn even_and_odd_bytes(b: &Builder, words: Value, signed: bool) -> [Value; 2] {
    let halves = b.bitcast(words, b.cx.int(16).vector(2 * words.ty().components()));
    let (down, byte) = (if signed { Opcode::LLVMAShr } else { Opcode::LLVMLShr }, halves.ty().repeated(8));
    [b.binary(Opcode::LLVMShl, halves, byte), halves].map(|high| b.binary(down, high, byte))
}
