//! The bytes of a pipe.

use bytemuck::{Pod, Zeroable};

/// The start of a pipe. Its packets follow, in a ring. `builtins/pipes.cl` explains the counters.
#[repr(C, align(128))]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct PipeHeader {
    writers: PipeEnd,
    readers: PipeEnd,
    max_packets: u64,
    packet_size: u64,
    padding: [u64; 6],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
struct PipeEnd {
    available: i64,
    reserved: u64,
    committed: u64,
    published: u64,
}

impl PipeHeader {
    /// The header of an empty pipe.
    pub fn empty(packet_size: u32, max_packets: u32) -> Self {
        let writers = PipeEnd { available: max_packets.into(), ..PipeEnd::zeroed() };
        Self { writers, max_packets: max_packets.into(), packet_size: packet_size.into(), ..Self::zeroed() }
    }
}
