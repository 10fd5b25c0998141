//! What a thread needs to run kernels: a stack, group memory, and a known floating-point state.

use std::arch::asm;

use corosensei::stack::DefaultStack;
use ochre_abi::LOCAL_ALIGN;
use ochre_agent::{Error, ErrorKind, Memory, Result};
use ochre_os as os;

/// Stack beyond a kernel's own bound, for spills and for signal handlers.
const STACK_MARGIN: usize = 512 << 10;
/// A scratch that has grown beyond this is freed after its kernel.
const MAX_KEPT: usize = 32 << 20;

/// The bytes that a kernel needs in a [`Scratch`].
#[derive(Clone, Copy, Default)]
pub(crate) struct ScratchSize {
    pub stack: usize,
    pub memory: usize,
}

impl ScratchSize {
    pub fn bytes(self) -> usize {
        self.stack.saturating_add(self.memory)
    }
}

/// One thread's stack for kernels, and the memory of the group that it runs. Kernels never run on the
/// application's stack, which may be small.
#[derive(Default)]
pub(crate) struct Scratch {
    stack: Option<(DefaultStack, usize)>,
    memory: Option<os::Block>,
}

impl Scratch {
    /// Grows to at least this size.
    pub fn reserve(&mut self, scratch_size: ScratchSize) -> Result<()> {
        let exhausted = || {
            let reason = format!(
                "no host memory for a kernel's {} bytes of private and local memory",
                scratch_size.bytes()
            );
            Error::new(ErrorKind::OutOfMemory, reason)
        };
        if self.stack.as_ref().is_none_or(|&(_, size)| size < scratch_size.stack) {
            let size = scratch_size.stack.next_multiple_of(STACK_MARGIN);
            self.stack = Some((DefaultStack::new(size + STACK_MARGIN).map_err(|_| exhausted())?, size));
        }
        if self.memory.as_ref().is_none_or(|block| block.size() < scratch_size.memory) {
            self.memory = Some(os::Block::new(scratch_size.memory, LOCAL_ALIGN).map_err(|_| exhausted())?);
        }
        Ok(())
    }

    /// Frees the stack and the group memory if a kernel has made them unusually large.
    pub fn trim(&mut self) {
        self.stack.take_if(|(_, size)| *size > MAX_KEPT);
        self.memory.take_if(|block| block.size() > MAX_KEPT);
    }

    /// Calls `body` with the group memory, on the reserved stack and in the default floating-point
    /// state. Afterwards it restores the thread's own state, exception flags included.
    pub fn enter(&mut self, body: impl FnOnce(*mut u8)) {
        let (Some((stack, _)), Some(memory)) = (&mut self.stack, &self.memory) else { return };
        let callers = swap_float_state(DEFAULT_FLOAT_STATE);
        corosensei::on_stack(stack, || body(memory.host()));
        swap_float_state(callers);
    }
}

/// Round to nearest, keep denormals, trap nothing.
#[cfg(target_arch = "x86_64")]
const DEFAULT_FLOAT_STATE: u32 = 0x1f80;

#[cfg(target_arch = "x86_64")]
fn swap_float_state(new: u32) -> u32 {
    let mut old = 0;
    // SAFETY: both words are valid, and only compiled kernels compute before the state is restored.
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new, options(nostack))
    };
    old
}

/// The control and status registers.
#[cfg(target_arch = "aarch64")]
const DEFAULT_FLOAT_STATE: [u64; 2] = [0; 2];

#[cfg(target_arch = "aarch64")]
fn swap_float_state([control, status]: [u64; 2]) -> [u64; 2] {
    let mut old = [0; 2];
    // SAFETY: only compiled kernels compute before the state is restored.
    unsafe {
        asm!("mrs {}, fpcr", "mrs {}, fpsr", "msr fpcr, {}", "msr fpsr, {}",
            out(reg) old[0], out(reg) old[1], in(reg) control, in(reg) status, options(nostack, nomem));
    }
    old
}
