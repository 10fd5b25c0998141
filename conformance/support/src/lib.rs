//! What the tests of several crates share. The helpers for calling OpenCL are in `conformance/api`.

pub mod builtins;
pub mod interleavings;
pub mod random_kernels;
mod seeds;
pub mod spirv_modules;

pub use seeds::seeds;
