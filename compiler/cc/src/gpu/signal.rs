//! Lets a short kernel on an NVIDIA GPU tell the host that it has ended, a microsecond before its stream could.

use std::mem::offset_of;

use ochre_abi::Implicit;

use crate::llvm::{Builder, Opcode, Place, Value};
use crate::program::{calls, space};

/// A kernel with more instructions runs for so long that it has little to gain.
const SHORT: usize = 100;

/// Ends an entry point with what [`KernelInfo::signals`](ochre_abi::KernelInfo::signals) describes, if it is
/// short. One that has barriers of its own is left alone: a work-item that returns early would hold them up.
pub fn add_ending(entry: Value) -> Result<bool, String> {
    let code = entry.instructions();
    let waits =
        |f: &Value| f.is_function() && f.is_declaration() && f.has_attribute(Place::Function, "convergent");
    if code.len() > SHORT || calls::reachable(entry)?.iter().any(waits) {
        return Ok(false);
    }
    let b = Builder::at_end(entry.append_block());
    for ret in code.into_iter().filter(|instruction| instruction.is(Opcode::LLVMRet)) {
        Builder::before(ret).jump(b.block());
        ret.erase();
    }
    let field = b.offset(super::implicit(entry), offset_of!(Implicit, guard) as u64);
    let word = b.load(b.cx.pointer(space::GLOBAL), field, 8);
    b.when(b.is_nonzero(word), || {
        b.intrinsic("llvm.nvvm.barrier.cta.sync.all", &[], &[b.cx.i32(0)]);
        let [x, y, z] =
            ["x", "y", "z"].map(|axis| b.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.tid.{axis}"), &[], &[]));
        b.when(b.is_zero(b.or(b.or(x, y), z)), || {
            b.intrinsic("llvm.nvvm.membar.sys", &[], &[]);
            b.store(b.cx.i64(0), word, 8).set_volatile(true);
        });
    });
    b.ret_void();
    // What LLVM has found out about the entry point no longer holds.
    entry.remove_attribute(Place::Function, "memory");
    entry.remove_attribute(Place::Function, "nosync");
    entry.remove_attribute(Place::Parameter(entry.parameter_count() - 1), "readnone");
    entry.add_attribute(Place::Function, "convergent");
    Ok(true)
}
