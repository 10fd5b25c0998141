//! What a test can ask of the simulator. It finds these functions with `dlsym`.

use std::os::fd::{IntoRawFd, RawFd};

use crate::device::Machine;
use crate::driver::dma_buf;

/// Stops or restarts every packet processor, so that published packets stay in their rings.
#[unsafe(no_mangle)]
extern "C" fn amd_sim_pause(paused: bool) {
    Machine::lock().paused = paused;
}

/// Makes every allocation of the driver fail with `ENOMEM`, or work again.
#[unsafe(no_mangle)]
extern "C" fn amd_sim_refuse_allocations(refuse: bool) {
    Machine::lock().refuses_allocations = refuse;
}

/// Describes the `nth` queue, in order of creation, unless there are fewer. It gives whether the
/// queue is an SDMA one, its ring's host address and size, and how many bytes have been consumed
/// and published since it was made.
#[unsafe(no_mangle)]
extern "C" fn amd_sim_queue(nth: usize, description: &mut [u64; 5]) -> bool {
    Machine::lock().describe_queue(nth).map(|found| *description = found).is_some()
}

/// How many of the process's pages are registered through the SVM interface.
#[unsafe(no_mangle)]
extern "C" fn amd_sim_registered_pages() -> usize {
    Machine::lock().memory.registered.count()
}

/// The device address at which this byte of the application's memory is locked or registered, or 0.
#[unsafe(no_mangle)]
extern "C" fn amd_sim_locked_at(host: usize) -> u64 {
    Machine::lock().memory.locked_at(host).unwrap_or(0)
}

/// Makes a dma-buf in a GPU's video memory, as a graphics driver would.
#[unsafe(no_mangle)]
extern "C" fn amd_sim_dma_buf(gpu: usize, size: usize) -> RawFd {
    dma_buf::create(gpu, size as u64).into_raw_fd()
}
