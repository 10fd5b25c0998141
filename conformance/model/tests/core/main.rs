//! The transfer and event core on the model. Tests named `rN_…` keep rule N of `docs/transfers.md`.

mod bounds;
mod costs;
mod devices;
mod engines;
mod failures;
mod fences;
mod flushes;
mod gates;
mod graphs;
mod host_memory;
mod owners;
mod program;
mod random;
mod rig;
mod shared_memory;
mod teardown;
mod times;
mod tools;
mod work;
