//! The part of AMD's ROCr that Ochre calls, opened at run time.
//!
//! Names are those of ROCr's headers, which are also the documentation. A test compiles each
//! constant, layout and signature against the installed headers.

#![allow(missing_docs, non_camel_case_types)]

mod constants;
mod functions;
#[cfg(test)]
mod headers;
mod types;

pub use constants::*;
pub use functions::Hsa;
pub use types::*;
