//! Ochre over the real ROCr on the simulated GPU. Each test runs in a process of its own, with the
//! simulator preloaded. `LD_LIBRARY_PATH` selects another release of ROCr.

extern crate ochre_api_support as support;

mod agent;
mod arithmetic;
mod fences;
mod fixture;
mod memory;
mod platform;
mod rings;
mod rocr_copies;
mod sharing;
mod simulator;
