//! The compiler's tests. CPU code runs here; GPU code is made and inspected, but not run.

mod builds;
mod cpu;
mod gpu;
mod images;
mod instructions;
mod lanes;
mod mappings;
mod maths;
mod overloads;
mod random;
mod restrict;
mod spirv;
mod variants;
mod vendors;

use ochre_cc_support::{client, launch};
