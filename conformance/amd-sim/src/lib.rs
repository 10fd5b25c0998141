//! A simulated AMD GPU for tests, preloaded under the unmodified ROCr.
//!
//! - `driver` stands in for the kernel: the device files, the topology and the ioctls.
//! - `device` is the hardware: an address space, caches, and the AQL and SDMA packet processors.
//! - `isa` interprets machine code.
//! - `inspect` lets a test stop the device and look at its rings and pins.
//! - `log` records all that reaches the device.
//!
//! It models no timing. `docs/amd-simulator.md` says what it can and cannot show.

mod device;
mod driver;
mod inspect;
mod isa;
mod log;
mod setup;
mod trap;
