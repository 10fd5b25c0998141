//! Stands in for the kernel's `amdkfd` driver and for libdrm.

pub mod dma_buf;
mod drm;
pub mod events;
pub mod file;
mod hooks;
mod ioctl;
mod svm;
mod topology;
