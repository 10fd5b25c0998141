//! Building AQL packets.

use std::mem;

use ochre_agent::{Dispatch, Fences, Scope};
use ochre_hsa_sys::*;

use crate::code::AmdKernel;

/// A packet as words. The first holds the header, and is stored last because the GPU then reads the packet.
pub(crate) type PacketWords = [u32; 16];

/// The part of a dispatch packet that is the same at each submission.
pub(crate) fn body(
    dispatch: &Dispatch<'_>,
    kernel: &AmdKernel,
    arguments: u64,
) -> hsa_kernel_dispatch_packet_t {
    let Dispatch { groups, group_size, .. } = dispatch;
    hsa_kernel_dispatch_packet_t {
        setup: groups.len() as u16,
        workgroup_size_x: group_size[0] as u16,
        workgroup_size_y: group_size[1] as u16,
        workgroup_size_z: group_size[2] as u16,
        grid_size_x: groups[0] * group_size[0],
        grid_size_y: groups[1] * group_size[1],
        grid_size_z: groups[2] * group_size[2],
        private_segment_size: kernel.private_bytes,
        group_segment_size: kernel.local_bytes(dispatch.dynamic_local),
        kernel_object: kernel.descriptor,
        kernarg_address: arguments,
        ..Default::default()
    }
}

pub(crate) fn dispatch(
    body: hsa_kernel_dispatch_packet_t,
    fences: Fences,
    completion_signal: hsa_signal_t,
) -> PacketWords {
    let header = header(HSA_PACKET_TYPE_KERNEL_DISPATCH, fences);
    let packet = hsa_kernel_dispatch_packet_t { header, completion_signal, ..body };
    // SAFETY: a packet is integers with no padding.
    unsafe { mem::transmute(packet) }
}

pub(crate) fn barrier(
    dep_signal: [hsa_signal_t; 5],
    fences: Fences,
    completion_signal: hsa_signal_t,
) -> PacketWords {
    let header = header(HSA_PACKET_TYPE_BARRIER_AND, fences);
    let packet = hsa_barrier_and_packet_t { header, dep_signal, completion_signal, ..Default::default() };
    // SAFETY: a packet is integers with no padding.
    unsafe { mem::transmute(packet) }
}

fn header(kind: u16, fences: Fences) -> u16 {
    let encode = |scope| match scope {
        Scope::None => HSA_FENCE_SCOPE_NONE,
        Scope::Agent => HSA_FENCE_SCOPE_AGENT,
        Scope::System => HSA_FENCE_SCOPE_SYSTEM,
    };
    kind | 1 << HSA_PACKET_HEADER_BARRIER
        | encode(fences.acquire) << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
        | encode(fences.release) << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE
}
