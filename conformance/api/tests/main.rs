//! The OpenCL API, through the system's ICD loader. This one binary needs no cargo to run.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `OCHRE_TEST_LIBRARY` | The `libochre.so` to test. Otherwise it is found beside this binary or above it. |
//! | `OCHRE_TEST_DEVICE` | The index of the device to test; 0 if unset, which is a GPU if there is one. |
//! | `OCHRE_TEST_ALL` | If it is 1, the built-in functions get far more inputs, and those of one float get them all. |
//! | `OCHRE_TEST_TIMEOUT` | Seconds after which a test counts as hung; 300 if unset. |

#[macro_use]
extern crate ochre_api_support as support;

mod absent;
mod buffers;
mod builtins;
mod children;
mod command_buffers;
mod contexts;
mod devices;
mod dialects;
mod events;
mod features;
mod image_kernels;
mod image_transfers;
mod images;
mod integers;
mod kernels;
mod language;
mod launches;
mod library;
mod loader;
mod maps;
mod overrides;
mod pipes;
mod printing;
mod process;
mod programs;
mod progress;
mod random_kernels;
mod several_devices;
mod sharing;
mod spirv;
mod sub_devices;
mod sub_groups;
mod svm;
mod tools;
mod transfers;
mod usm;
mod variants;
mod vendors;
