//! Faults around a build. Each ends in a clear error or a right result.

mod application;
mod cache;
mod children;
#[path = "../compiler/client.rs"]
mod client;
#[allow(dead_code, reason = "these tests run only the simplest kernels")]
#[path = "../compiler/launch.rs"]
mod launch;
mod limits;
mod process;
mod support;
mod text;
