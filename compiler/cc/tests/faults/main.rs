//! Faults around a build. Each ends in a clear error or a right result.

mod application;
mod cache;
mod children;
mod limits;
mod process;
mod support;
mod text;
