//! The kernels that the model knows: the two blits and those for tests. It carries them out itself,
//! so that every access goes through the cache and the map.

use std::ops::Range;

use ochre_abi::{Implicit, KernelInfo, ParentBlock};
use ochre_agent::Kernel;

use crate::children;
use crate::machine::Gpu;

/// The test kernels. The order of the first matters when it is mixed with transfers. The second has a child do the same,
/// behind a user event that its other child sets to `status`.
pub const MIX_SOURCE: &str = "kernel void mix_bytes(global uchar *to, global const uchar *from, uchar add) {
    size_t i = get_global_id(0);
    to[i] = to[i] * 3 + from[i] + add;
}

kernel void mix_in_child(global uchar *to, global const uchar *from, uchar add, int status, ulong len, queue_t queue) {
    clk_event_t gate = create_user_event();
    enqueue_kernel(queue, 0, ndrange_1D(len, 64), 1, &gate, NULL, ^{ mix_bytes(to, from, add); });
    enqueue_kernel(queue, 0, ndrange_1D(1), ^{ set_user_event_status(gate, status); });
}";

pub(crate) struct ModelKernel(pub KernelInfo);

impl Kernel for ModelKernel {}

impl ModelKernel {
    /// Runs the work-items of one dispatch.
    pub fn run(&self, gpu: &mut Gpu, extent: [u64; 3], block: &[u8]) -> Result<(), String> {
        let Gpu { cache, map, .. } = gpu;
        let implicit: Implicit = bytemuck::pod_read_unaligned(&block[self.0.implicit_offset as usize..]);
        if implicit.guard != 0 && cache.read(map, implicit.guard, 4)? != [0; 4] {
            return Ok(());
        }
        let bytes =
            |index: usize| &block[self.0.args[index].offset as usize..][..self.0.args[index].size as usize];
        let word = |index| bytemuck::pod_read_unaligned::<u64>(bytes(index));
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let first = implicit.first_item[axis];
            first..first + extent[axis]
        });
        match self.0.name.as_str() {
            "copy" => {
                for (row, slice) in zs.flat_map(|z| (ys.start..ys.end.min(word(3))).map(move |y| (y, z))) {
                    let to = word(0) + row * word(4) + slice * word(5);
                    let from = word(1) + row * word(6) + slice * word(7);
                    let Some(part) = cells(to, word(2), &xs) else { continue };
                    let read = cache.read(map, from + part.start, (part.end - part.start) as usize)?;
                    cache.write(map, to + part.start, &read)?;
                }
                Ok(())
            }
            "fill" => {
                let pattern = (5..13).map(bytes).collect::<Vec<_>>().concat();
                for (row, slice) in zs.flat_map(|z| (ys.start..ys.end.min(word(2))).map(move |y| (y, z))) {
                    let to = word(0) + row * word(3) + slice * word(4);
                    let Some(part) = cells(to, word(1), &xs) else { continue };
                    let filled: Vec<u8> =
                        part.clone().map(|at| pattern[((to + at) % 128) as usize]).collect();
                    cache.write(map, to + part.start, &filled)?;
                }
                Ok(())
            }
            "mix_bytes" => mix(gpu, [word(0), word(1)], bytes(2)[0], xs),
            "mix_in_child" => {
                let status = bytemuck::pod_read_unaligned(bytes(3));
                let literal = [word(0), word(1), bytes(2)[0].into()];
                children::enqueue_two(gpu, &self.parent_block(block), word(5), word(4), literal, status)
            }
            // The model's parent writes these two blocks' literals in a form of its own.
            "__mix_in_child_block_invoke_kernel" => {
                let [to, from, add] = bytemuck::pod_read_unaligned::<[u64; 3]>(&bytes(0)[..24]);
                mix(gpu, [to, from], add as u8, xs)
            }
            "__mix_in_child_block_invoke_2_kernel" => {
                let [handle, status] = bytemuck::pod_read_unaligned::<[u64; 2]>(&bytes(0)[..16]);
                children::set_user_event(gpu, &self.parent_block(block), handle, status as i32)
            }
            other => Err(format!("the model does not know the kernel {other}")),
        }
    }

    fn parent_block(&self, block: &[u8]) -> ParentBlock {
        let start = self.0.parent_offset.expect("the kernel uses the device's events") as usize;
        bytemuck::pod_read_unaligned(&block[start..][..size_of::<ParentBlock>()])
    }
}

/// Runs these work-items of `mix_bytes`.
fn mix(
    Gpu { cache, map, .. }: &mut Gpu,
    [to, from]: [u64; 2],
    add: u8,
    items: Range<u64>,
) -> Result<(), String> {
    let (to, len) = (to + items.start, (items.end - items.start) as usize);
    let pairs = cache.read(map, to, len)?.into_iter().zip(cache.read(map, from + items.start, len)?);
    let mixed: Vec<u8> =
        pairs.map(|(old, from)| old.wrapping_mul(3).wrapping_add(from).wrapping_add(add)).collect();
    cache.write(map, to, &mixed)
}

/// The bytes of a row at `to` that these work-items of a blit own.
fn cells(to: u64, len: u64, items: &Range<u64>) -> Option<Range<u64>> {
    let edge = |item: u64| (item * 16).saturating_sub(to % 16).min(len);
    Some(edge(items.start)..edge(items.end)).filter(|part| !part.is_empty())
}
