//! A test's view of a GPU.

use std::mem;

use crate::call::{GPUS, VISIBLE, change};
use crate::state::{Call, ComputeMode, State, Variant};
use crate::stream::Launch;

/// A simulated GPU, with 80 GiB of memory.
#[derive(Clone, Copy)]
pub struct Gpu(usize);

impl Gpu {
    /// Makes a GPU, and adds it to those that the driver lists to the calling thread.
    pub fn new(mode: ComputeMode) -> Self {
        let mut gpus = GPUS.lock();
        let mut state = State::default();
        (state.index, state.mode, state.capacity) = (gpus.len(), mode, 80 << 30);
        VISIBLE.with_borrow_mut(|visible| visible.push(state.index));
        gpus.push(state);
        Self(gpus.len() - 1)
    }

    /// Makes it another kind of GPU. That must come before its first use.
    pub fn set_variant(self, variant: Variant) {
        change(self.0, |state| state.variant = variant);
    }

    /// Changes the compute mode, as an administrator or another process would.
    pub fn set_mode(self, mode: ComputeMode) {
        change(self.0, |state| state.mode = mode);
    }

    /// Leaves just this many bytes of device memory free.
    pub fn leave_free(self, bytes: usize) {
        change(self.0, |state| state.capacity = state.used() + bytes);
    }

    /// Has one call of a function fail with `code`, after this many have succeeded.
    pub fn refuse(self, function: &'static str, successes: usize, code: i32) {
        change(self.0, |state| state.refusals.insert(function, (successes, code)));
    }

    /// Has every call of a function fail as not supported.
    pub fn lack(self, function: &'static str) {
        change(self.0, |state| state.unsupported.insert(function));
    }

    /// Makes calls of a function wait until [`Self::resume`].
    pub fn stall(self, function: &'static str) {
        change(self.0, |state| state.stalled.insert(function));
    }

    /// Ends every stall.
    pub fn resume(self) {
        change(self.0, |state| state.stalled.clear());
    }

    /// Lets kernels named `slow` end, from now on.
    pub fn end_slow_kernels(self) {
        change(self.0, |state| state.slow_kernels_end = true);
    }

    /// Stops the GPU with a sticky error.
    pub fn fault(self, code: i32) {
        change(self.0, |state| state.sticky_error = Some(code));
    }

    /// The application begins to capture a stream in the global mode.
    pub fn begin_capture(self) {
        change(self.0, |state| state.capture = Some(true));
    }

    /// The application ends its capture. Returns whether that is still valid.
    pub fn end_capture(self) -> bool {
        change(self.0, |state| state.capture.take() == Some(true))
    }

    /// The application's CUDA runtime retains the primary context. Returns whether it could.
    pub fn start_cuda(self) -> bool {
        change(self.0, |state| state.retain_primary().is_ok())
    }

    /// The application sets the primary context's stack size.
    pub fn set_primary_stack_size(self, bytes: usize) {
        change(self.0, |state| state.contexts.get_mut(&state.primary.unwrap().0).unwrap().stack_size = bytes);
    }

    /// The primary context's stack size.
    pub fn primary_stack_size(self) -> usize {
        change(self.0, |state| state.contexts[&state.primary.unwrap().0].stack_size)
    }

    /// How many retain the primary context.
    pub fn primary_retainers(self) -> usize {
        change(self.0, |state| state.primary.map_or(0, |(_, retainers)| retainers))
    }

    /// The bytes of device memory in use, with those of contexts and their stacks.
    pub fn used(self) -> usize {
        change(self.0, |state| state.used())
    }

    /// How many streams, events, pools, textures, modules, graphs, allocations, reservations and registrations exist.
    pub fn objects(self) -> usize {
        change(self.0, |state| state.objects.len() + state.ranges.len() + state.reservations.len())
    }

    /// All calls so far, in the order in which they began.
    pub fn calls(self) -> Vec<Call> {
        change(self.0, |state| state.calls.clone())
    }

    /// How often a function has been called.
    pub fn count(self, function: &str) -> usize {
        self.calls().iter().filter(|call| call.name == function).count()
    }

    /// The kernels that have run since the last such call.
    pub fn take_launches(self) -> Vec<Launch> {
        change(self.0, |state| mem::take(&mut state.launches))
    }

    /// The misuses of the API so far.
    pub fn violations(self) -> Vec<String> {
        change(self.0, |state| state.violations.clone())
    }
}
