//! Ochre over the real ROCr on the simulated GPU. Each test runs in a process of its own, with the
//! simulator preloaded. `LD_LIBRARY_PATH` selects another release of ROCr.

#[macro_use]
#[allow(dead_code, unused_macros, unused_imports, reason = "the API tests use the rest")]
#[path = "../../api/tests/support/mod.rs"]
mod support;

mod agent;
mod arithmetic;
mod platform;
mod rings;
mod simulator;
