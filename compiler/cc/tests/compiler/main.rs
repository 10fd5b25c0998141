//! The compiler's tests. CPU code runs here; GPU code is made and inspected, but not run.

mod builds;
mod client;
mod cpu;
mod generator;
mod gpu;
mod images;
mod instructions;
mod lanes;
mod launch;
mod mappings;
mod maths;
mod overloads;
mod random;
mod restrict;
#[path = "../../../../conformance/seeds.rs"]
mod seeds;
mod spirv;
