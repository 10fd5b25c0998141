//! Lets a short kernel on an NVIDIA GPU store its own completion signal.
//!
//! The host sees such a store about a microsecond before one that the stream makes after the kernel. So every
//! return of the entry point jumps to an epilogue. If the launch has passed a signal's address, the epilogue waits
//! for the group at a barrier, and one work-item then fences and stores 0 there.

use ochre_abi::Implicit;

use crate::llvm::{AttributeLoc, Builder, Opcode, Value};
use crate::program::{calls, space};

/// A kernel with more instructions runs for so long that it has little to gain.
const SHORT: usize = 100;

/// Adds the epilogue if the kernel is short, and gives [`KernelInfo::signals`](ochre_abi::KernelInfo::signals).
///
/// A kernel with barriers of its own, or with assembly that may be one, is left alone. A work-item that returned early would wait in the epilogue
/// instead of exiting, and the others would never get past their barrier.
pub fn add_completion_store(entry: Value) -> Result<bool, String> {
    let code = entry.instructions();
    let may_synchronise = |f: &Value| {
        let has_assembly = f.instructions().into_iter().any(Value::is_opaque_assembly);
        has_assembly || f.is_declaration() && f.has_attribute(AttributeLoc::Function, "convergent")
    };
    if code.len() > SHORT
        || calls::reachable(entry)?.iter().filter(|global| global.is_function()).any(may_synchronise)
    {
        return Ok(false);
    }
    let b = Builder::at_end(entry.append_block());
    for ret in code.into_iter().filter(|instruction| instruction.is(Opcode::LLVMRet)) {
        Builder::before(ret).jump(b.block());
        ret.erase();
    }
    let field = b.offset(super::implicit(entry), Implicit::SIGNAL_OFFSET as u64);
    let word = b.load(b.cx.pointer(space::GLOBAL), field, 8);
    b.if_then(b.is_nonzero(word), || {
        b.intrinsic("llvm.nvvm.barrier.cta.sync.all", &[], &[b.cx.i32(0)]);
        let [x, y, z] =
            ["x", "y", "z"].map(|axis| b.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.tid.{axis}"), &[], &[]));
        b.if_then(b.is_zero(b.or(b.or(x, y), z)), || {
            b.intrinsic("llvm.nvvm.membar.sys", &[], &[]);
            b.store(b.cx.i64(0), word, 8).set_volatile(true);
        });
    });
    b.ret_void();
    // The attributes that LLVM has inferred for the entry point no longer hold.
    entry.remove_attribute(AttributeLoc::Function, "memory");
    entry.remove_attribute(AttributeLoc::Function, "nosync");
    entry.remove_attribute(AttributeLoc::Parameter(entry.parameter_count() - 1), "readnone");
    entry.add_attribute(AttributeLoc::Function, "convergent");
    Ok(true)
}
