//! Device memory, pins, and their deferred release.

use ochre_agent::{ErrorKind, HostPtr, Memory, Pool};
use ochre_os as os;

use crate::rig::*;

/// The functions that wait for all work in their context.
pub const WAITING_CALLS: [&str; 4] =
    ["cuMemFree_v2", "cuMemHostUnregister", "cuModuleUnload", "cuCtxDestroy_v2"];

#[test]
fn releases_beside_a_running_kernel_return_at_once_and_take_effect_after_it() {
    let rig = Rig::default();
    rig.gpu.lack("cuMemPoolCreate");
    let direct = rig.agent();
    let before = rig.gpu.objects();
    let released = (
        direct.agent.allocate(Pool::Host, 64).unwrap(),
        direct.agent.allocate(Pool::Device, 64).unwrap(),
        direct.agent.allocate_shadowed(64).unwrap(),
        direct.agent.load(&code()).unwrap(),
        direct.agent.ring(Default::default()).unwrap(),
    );
    direct.launch(SLOW, 0, None).unwrap();
    drop(released);
    assert!(!rig.called_here(&WAITING_CALLS) && rig.gpu.objects() > before);
    rig.gpu.end_slow_kernels();
    eventually(|| rig.gpu.objects() == before);
}

#[test]
fn pages_are_pinned_again_only_once_their_last_pin_has_been_undone() {
    let rig = Rig::default();
    let (direct, block) = (rig.agent(), os::Block::new(4 * os::page_size(), os::page_size()).unwrap());
    let pin = |pages: std::ops::Range<usize>| {
        let address = |page| HostPtr::new(block.host()) + page * os::page_size();
        // SAFETY: the block outlives the pins.
        unsafe { direct.agent.pin(address(pages.start)..address(pages.end)) }
    };
    let first = pin(0..2).unwrap();
    direct.launch(SLOW, 0, None).unwrap();
    drop(first);
    assert_eq!(pin(1..3).err().unwrap().kind, ErrorKind::Refused);
    assert_eq!(rig.gpu.count("cuMemHostRegister_v2"), 1);
    assert!(pin(3..4).is_ok());
    rig.gpu.end_slow_kernels();
    eventually(|| pin(1..3).is_ok());
    drop(direct);
    rig.wait_until_empty();
}

#[test]
fn scattered_live_buffers_do_not_hold_the_memory_of_freed_ones() {
    let rig = Rig::default();
    let direct = rig.agent();
    let before = rig.gpu.used();
    let all = Vec::from_iter((0..256).map(|_| direct.agent.allocate(Pool::Device, 4 * MIB).unwrap()));
    let live = Vec::from_iter(all.into_iter().step_by(8));
    eventually(|| rig.gpu.used() - before == (128 + 192) * MIB);
    drop(live);
    eventually(|| rig.gpu.used() - before == 192 * MIB);
}

#[test]
fn the_pool_shrinks_however_few_bytes_the_last_frees_were() {
    let rig = Rig::default();
    let direct = rig.agent();
    let before = rig.gpu.used();
    let all = Vec::from_iter((0..256).map(|_| direct.agent.allocate(Pool::Device, MIB).unwrap()));
    let one_in_each_block = Vec::from_iter(all.into_iter().step_by(32));
    assert_eq!(rig.gpu.used() - before, 256 * MIB);
    drop(one_in_each_block);
    eventually(|| rig.gpu.used() - before == 64 * MIB);
}

#[test]
fn a_freed_mapping_serves_the_next_buffer_of_its_size() {
    let rig = Rig::default();
    let direct = rig.agent();
    let address = |len| direct.agent.allocate(Pool::Device, len).unwrap().address();
    assert_eq!(address(3 * MIB), address(4 * MIB));
    assert_ne!(address(4 * MIB), address(4 * MIB + 1));
    assert_eq!(rig.gpu.count("cuMemCreate"), 2);
}

#[test]
fn freed_memory_can_be_allocated_at_once_even_while_other_releases_wait() {
    let rig = Rig::default();
    let direct = rig.agent();
    rig.gpu.leave_free(100 * MIB);
    let pinned = direct.agent.allocate(Pool::Host, 64).unwrap();
    direct.launch(SLOW, 0, None).unwrap();
    drop(pinned);
    for len in [90 * MIB, 80 * MIB, MIB] {
        direct.agent.allocate(Pool::Device, len).unwrap();
    }
    assert_eq!(direct.agent.allocate(Pool::Device, 102 * MIB).err().unwrap().kind, ErrorKind::OutOfMemory);
    rig.gpu.end_slow_kernels();
}

#[test]
fn a_gpu_without_mappings_or_pools_still_allocates() {
    for lacking in [&["cuMemCreate"][..], &["cuMemGetAllocationGranularity", "cuMemPoolCreate"]] {
        let rig = Rig::default();
        for function in lacking {
            rig.gpu.lack(function);
        }
        rig.agent().agent.allocate(Pool::Device, 4 * MIB).unwrap();
        rig.wait_until_empty();
    }
}
