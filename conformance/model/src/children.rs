//! What the model's kernels do to queues and events on the device, as `builtins/children.cl` would.

use std::mem::offset_of;

use ochre_abi::{DeviceEvent, EventTable, ParentBlock, QueueHeader, RequestHeader};

use crate::machine::Gpu;

/// Both of the test kernel's literals fit in this many words.
const LITERAL_WORDS: usize = 5;

fn event_at(parent: &ParentBlock, handle: u64) -> u64 {
    parent.events + offset_of!(EventTable, events) as u64 + (handle - 1) * size_of::<DeviceEvent>() as u64
}

fn read_word(Gpu { cache, map, .. }: &mut Gpu, address: u64) -> Result<u64, String> {
    Ok(bytemuck::pod_read_unaligned(&cache.read(map, address, 8)?))
}

/// Makes the family's first event. It then asks for block 1 over `len` work-items behind that, and for block 0, which sets it.
pub(crate) fn enqueue_two(
    gpu: &mut Gpu,
    parent: &ParentBlock,
    queue: u64,
    len: u64,
    literal: [u64; 3],
    status: i32,
) -> Result<(), String> {
    if [read_word(gpu, parent.events)?, read_word(gpu, queue)?] != [0; 2] {
        return Err("a new family's events or queue are in use".into());
    }
    let request = |block, items, group, waits: &[u64], captured: &[u64]| {
        let size = (size_of::<RequestHeader>() + 8 * (waits.len() + LITERAL_WORDS)) as u32;
        let header = RequestHeader {
            size,
            block,
            parent: parent.launch,
            waits: waits.len() as u32,
            dimensions: 1,
            items: [items, 1, 1],
            group: [group, 1, 1],
            ..RequestHeader::default()
        };
        let mut bytes =
            [bytemuck::bytes_of(&header), bytemuck::cast_slice(waits), bytemuck::cast_slice(captured)]
                .concat();
        bytes.resize(size as usize, 0);
        bytes
    };
    let requests = [request(1, len, 64, &[1], &literal), request(0, 1, 0, &[], &[1, status as u64])].concat();
    let unset = DeviceEvent { references: 1, status: 2, capture: 0, times: [0; 2] };
    let Gpu { cache, map, .. } = gpu;
    cache.write(map, parent.events, &1_u64.to_ne_bytes())?;
    cache.write(map, event_at(parent, 1), bytemuck::bytes_of(&unset))?;
    cache.write(map, queue, &(requests.len() as u64).to_ne_bytes())?;
    cache.write(map, queue + size_of::<QueueHeader>() as u64, &requests)
}

pub(crate) fn set_user_event(
    Gpu { cache, map, .. }: &mut Gpu,
    parent: &ParentBlock,
    handle: u64,
    status: i32,
) -> Result<(), String> {
    cache.write(map, event_at(parent, handle) + offset_of!(DeviceEvent, status) as u64, &status.to_ne_bytes())
}
