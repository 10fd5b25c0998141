//! The NVIDIA agent over the stand-in for its driver: alone, under the runtime, and under the OpenCL API.

#[macro_use]
#[allow(dead_code, unused_macros, unused_imports, reason = "the API tests use the rest")]
#[path = "../../api/tests/support/mod.rs"]
mod support;

mod bursts;
mod compute_modes;
mod failures;
mod group_sizes;
mod lifetime;
mod memory;
mod neighbours;
mod rig;
mod streams;
