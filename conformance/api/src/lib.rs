//! Thin helpers over `cl-sys`. Tests make the calls that they are about themselves.
//!
//! The API tests use them, and so do the tests on the simulated AMD GPU and the stand-in CUDA driver.

#![allow(missing_docs, reason = "most helpers are one OpenCL call, and are named for it")]
#![allow(clippy::not_unsafe_ptr_arg_deref, clippy::macro_metavars_in_unsafe, reason = "see the `call` macro")]

#[macro_use]
mod calls;
mod host;
mod image;
mod program;
mod rig;
mod sharing;
mod version3;

pub use std::ptr::{null, null_mut};

pub use calls::*;
pub use cl_sys::*;
pub use host::*;
pub use image::*;
pub use program::*;
pub use rig::*;
pub use sharing::*;
pub use version3::*;
