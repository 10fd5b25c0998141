//! A simulated AMD GPU for tests, preloaded under the unmodified ROCr.
//!
//! - `driver` stands in for the kernel: the device files, the topology and the ioctls.
//! - `device` is the hardware: an address space, and the AQL and SDMA packet processors.
//! - `isa` interprets gfx1030 machine code.
//! - `inspect` lets a test stop the device and look at its rings and pins.
//!
//! It models no caches and no timing. `docs/amd.md` says what it can and cannot show.

mod device;
mod driver;
mod inspect;
mod isa;
mod setup;
mod trap;
