//! Video memory that is imported, exported or HIP's, on two GPUs with caches.

use std::ffi::c_void;
use std::os::fd::IntoRawFd;

use ochre_hsa_sys::*;

use crate::simulator::{dma_buf, has_recent_rocr, logged, rocr, simulated, simulated_with_log};
use crate::support::*;

const TWO_GPUS: &[(&str, &str)] = &[("AMD_SIM_GPUS", "gfx1030,gfx1030")];
const WORDS: usize = 1 << 19;

fn rigs() -> [Rig; 2] {
    [0, 1].map(|index| Rig::with(&devices()[index..][..1]))
}

/// Each GPU in turn adds to the first words, which its caches have held since its last turn.
fn take_turns(users: [(&Rig, &Owned); 2]) {
    let (first, buffer) = users[0];
    holding(&first.queue, buffer, || {
        enqueue!(clEnqueueFillBuffer(*first.queue, **buffer, input(&0), 4, 0, 4000))
    });
    for (rig, buffer) in users.into_iter().cycle().take(5) {
        holding(&rig.queue, buffer, || rig.launch(rig.kernel(ADD).set(0, **buffer).set(1, 1), &[1000], &[]));
    }
    let (second, buffer) = users[1];
    same(&holding(&second.queue, buffer, || second.read::<u32>(buffer))[..1000], &[5; 1000]);
}

#[test]
fn r8_a_dma_buf_is_shared_with_the_owners_peer_which_copies_it_on_an_engine() {
    simulated_with_log(TWO_GPUS, || {
        let (rigs, descriptor) = (rigs(), dma_buf(0, 4 * WORDS));
        let import = |rig: &Rig| {
            rig.buffer_of(&[MEMORY_DMA_BUF, descriptor.try_clone().unwrap().into_raw_fd() as u64], 4 * WORDS)
        };
        let buffers = rigs.each_ref().map(import);
        take_turns([(&rigs[0], &buffers[0]), (&rigs[1], &buffers[1])]);
        let engine_copies = [0, 1].map(|index| {
            let (rig, own) = (&rigs[index], rigs[index].buffer_of(&[], 4 * WORDS));
            let copy =
                || enqueue!(clEnqueueCopyBuffer(*rig.queue, *buffers[index], *own, 0, 0, 4 * WORDS)).wait();
            !logged(&["sdma-copy"], copy).is_empty()
        });
        assert_eq!(engine_copies, [false, true]);
    });
}

#[test]
fn a_recent_rocr_exports_video_memory() {
    if has_recent_rocr("exporting video memory") {
        simulated_with_log(TWO_GPUS, || {
            let (rigs, mut exported) = (rigs(), None);
            let lines = logged(&["export"], || {
                exported = Some(rigs[0].buffer_of(&[MEMORY_EXPORTABLE, 1], 4 * WORDS))
            });
            let exported = exported.unwrap();
            assert_eq!(lines.len(), 1);
            take_turns([(&rigs[0], &exported), (&rigs[1], &rigs[1].import(export(&exported), 4 * WORDS))]);
        });
    }
}

#[test]
fn video_memory_of_another_user_of_rocr_works_in_copies_and_kernels() {
    unsafe extern "C" fn keep<T>(item: T, list: *mut c_void) -> hsa_status_t {
        // SAFETY: the caller below passes a vector of this type.
        unsafe { (*list.cast::<Vec<T>>()).push(item) };
        HSA_STATUS_SUCCESS
    }
    simulated(&[], || {
        let (rig, hsa) = (Rig::new(), rocr().unwrap());
        let (mut agents, mut pools, mut pointer) =
            (Vec::<hsa_agent_t>::new(), Vec::<hsa_amd_memory_pool_t>::new(), null_mut());
        // SAFETY: Ochre has started ROCr. The GPU is its last agent, whose first pool is its video memory.
        unsafe {
            (hsa.hsa_iterate_agents)(keep, (&raw mut agents).cast());
            (hsa.hsa_amd_agent_iterate_memory_pools)(agents[agents.len() - 1], keep, (&raw mut pools).cast());
            assert_eq!(
                (hsa.hsa_amd_memory_pool_allocate)(pools[0], 4 * WORDS, 0, &mut pointer),
                HSA_STATUS_SUCCESS
            );
        }
        let kernel = rig.kernel(ADD);
        for value in [1, 2] {
            enqueue!(clEnqueueMemcpyINTEL(
                *rig.queue,
                CL_TRUE,
                pointer,
                input(&vec![value; WORDS][..]),
                4 * WORDS
            ));
            ok!(clSetKernelArgMemPointerINTEL(**kernel.set(1, 10), 0, pointer));
            rig.launch(&kernel, &[1000], &[]);
            same(
                &words_at(&rig.queue, pointer, WORDS),
                &[vec![value + 10; 1000], vec![value; WORDS - 1000]].concat(),
            );
        }
    });
}
