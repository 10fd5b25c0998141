//! Dispatch packets that are built once, with their arguments in memory of their own.

use ochre_agent::{Error, ErrorKind, Packet, Recording, Result};
use ochre_hsa_sys::hsa_kernel_dispatch_packet_t;

use crate::arguments::{KernargMemory, KernargPool};
use crate::gpu::Gpu;
use crate::{downcast, packet};

/// The alignment of each argument block: a cache line.
const ALIGN: usize = 128;

pub(crate) struct AqlRecording {
    /// Their headers and completion signals are filled in at each replay.
    pub packets: Vec<hsa_kernel_dispatch_packet_t>,
    pub arguments: KernargMemory,
}

impl Recording for AqlRecording {
    fn packets(&self) -> u32 {
        self.packets.len() as u32
    }
}

impl AqlRecording {
    pub fn new(gpu: &Gpu, packets: &[Packet<'_>]) -> Result<Self> {
        let dispatches = packets.iter().map(|packet| match packet {
            Packet::Dispatch(dispatch) => Ok(dispatch),
            _ => Err(Error::new(ErrorKind::Refused, "only kernels are recorded")),
        });
        let dispatches = dispatches.collect::<Result<Vec<_>>>()?;
        let len = dispatches.iter().map(|dispatch| dispatch.arguments.len().next_multiple_of(ALIGN)).sum();
        let arguments = KernargPool::new(gpu.driver, &gpu.node).allocate(len)?;
        let (mut packets, mut offset) = (Vec::new(), 0);
        for dispatch in dispatches {
            let block = dispatch.arguments;
            // SAFETY: no packet names this memory yet.
            let address = unsafe { arguments.write(offset, block) };
            packets.push(packet::body(dispatch, downcast(&**dispatch.kernel)?, address));
            offset += block.len().next_multiple_of(ALIGN);
        }
        Ok(Self { packets, arguments })
    }
}
