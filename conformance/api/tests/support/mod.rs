//! Thin helpers over `cl-sys`. Tests make the calls that they are about themselves.

#[macro_use]
mod calls;
mod host;
mod image;
mod program;
mod rig;
mod version3;

pub use std::ptr::{null, null_mut};

pub use calls::*;
pub use cl_sys::*;
pub use host::*;
pub use image::*;
pub use program::*;
pub use rig::*;
pub use version3::*;
