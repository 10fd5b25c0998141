//! The NVIDIA agent over the stand-in for its driver: alone, under the runtime, and under the OpenCL API.

extern crate ochre_api_support as support;

mod bursts;
mod compute_modes;
mod failures;
mod group_sizes;
mod lifetime;
mod local_memory;
mod memory;
mod neighbours;
mod rig;
mod sharing;
mod streams;
mod textures;
mod variants;
