//! Where memory lies, and which of the application's pages the driver hears of.

use crate::simulator::{self, logged, pause, simulated_with_log};
use crate::support::*;

const WORDS: usize = 1 << 20;
const COPIES: &[&str] = &["sdma-copy", "dispatch"];
const LOCKS: &[&str] = &["lock", "register"];

/// The kind of each allocation of the driver that `action` causes, such as `memory=host grain=fine`.
fn allocated(action: impl FnOnce()) -> Vec<String> {
    let lines = logged(&["allocate"], action);
    lines.iter().map(|line| line[line.find("memory=").unwrap()..].to_owned()).collect()
}

#[test]
fn small_transfers_behind_a_kernel_leave_no_page_with_the_driver() {
    simulated_with_log(&[], || {
        let rig = Rig::new();
        let (buffer, add, queue) = (rig.buffer(&[1_u32]), rig.kernel(ADD), *rig.queue);
        // ROCr registers some memory of its own when it makes the queue's ring.
        launch_after(&rig.queue, add.set(0, *buffer).set(1, 0), 1, &[]).wait();
        add.set(1, 10);
        let (before, mut words) = (simulator::registered_pages(), [[0_u32]; 3]);
        let locks = logged(LOCKS, || {
            pause(true);
            rig.launch(&add, &[1], &[]);
            for word in &mut words[..2] {
                enqueue!(clEnqueueReadBuffer(queue, *buffer, CL_FALSE, 0, 4, output(word)));
            }
            rig.launch(&add, &[1], &[]);
            pause(false);
            enqueue!(clEnqueueWriteBuffer(queue, *buffer, CL_TRUE, 0, 4, input(&[5_u32])));
            rig.launch(&add, &[1], &[]);
            enqueue!(clEnqueueReadBuffer(queue, *buffer, CL_TRUE, 0, 4, output(&mut words[2])));
        });
        assert_eq!(words, [[11], [11], [15]]);
        assert_eq!((locks, simulator::registered_pages()), (vec![], before));
    });
}

#[test]
fn the_pages_of_a_large_transfer_stay_registered_until_they_are_unmapped() {
    if !simulator::has_recent_rocr("the SVM interface") {
        return;
    }
    simulated_with_log(&[], || {
        let rig = Rig::new();
        let (_sets_up_staging, before) = (rig.buffer(&[0_u32]), simulator::registered_pages());
        let words = vec![7_u32; 10 * WORDS];
        let buffer = rig.buffer(&words);
        assert!(simulator::registered_pages() >= before + size_of_val(&*words) / simulator::PAGE);
        drop((buffer, words));
        assert_eq!(simulator::registered_pages(), before);
    });
}

#[test]
fn the_gpu_caches_buffers_in_host_memory_and_has_svm_in_its_own() {
    simulated_with_log(&[], || {
        let rig = Rig::new();
        let on_host = allocated(|| {
            _ = creates!(CL_SUCCESS, clCreateBuffer(*rig.context, CL_MEM_ALLOC_HOST_PTR, WORDS, null_mut()))
        });
        assert_eq!(on_host, ["memory=host grain=coarse"]);
        let shared = allocated(|| assert!(!call!(clSVMAlloc(*rig.context, 0, 4 * WORDS, 0)).is_null()));
        assert_eq!(shared, ["memory=video grain=coarse"]);
    });
}

#[test]
fn printing_uses_fine_grained_memory_only_where_atomics_reach_it() {
    for (atomics, grain) in [("on", "fine"), ("off", "coarse")] {
        let printed = simulated_with_log(&[("AMD_SIM_PCIE_ATOMICS", atomics)], || {
            let rig = Rig::new();
            let kernel = rig.kernel("kernel void k(void) { printf(\"%d\\n\", 7); }");
            assert_eq!(rig.run(rig.kernel(ADD).set(1, 2), &[1], &[1], &[]), [3]);
            let kinds = allocated(|| launch_after(&rig.queue, &kernel, 1, &[]).wait());
            println!("{}", kinds[0]);
        });
        let Some(printed) = printed else { return };
        assert_eq!(printed.out, format!("7\nmemory=host grain={grain}\n"));
    }
}

#[test]
fn kernel_arguments_are_in_cached_host_memory_or_on_an_mi300_in_video_memory() {
    for (processor, memory) in [("gfx1030", "host"), ("gfx942", "video")] {
        if processor == "gfx942" && !simulator::has_recent_rocr(processor) {
            continue;
        }
        let printed = simulated_with_log(&[("AMD_SIM_GPUS", processor)], || {
            let rig = Rig::new();
            let (buffer, add) = (rig.buffer(&[1_u32]), rig.kernel(ADD));
            launch_after(&rig.queue, add.set(0, *buffer).set(1, 1), 1, &[]).wait();
            // Arguments of this size take their slots from memory of their own.
            let large = rig.kernel(
                "typedef struct { int n[256]; } S; kernel void k(global int *p, S s) { *p += s.n[255]; }",
            );
            large.set(0, *buffer).set(1, [5_i32; 256]);
            println!("{:?}", allocated(|| launch_after(&rig.queue, &large, 1, &[]).wait()));
            assert_eq!(rig.read::<u32>(&buffer), [7]);
        });
        let Some(printed) = printed else { return };
        assert_eq!(printed.out, format!("[\"memory={memory} grain=coarse\"]\n"));
    }
}

#[test]
fn an_apu_copies_nothing_for_maps_and_works_in_the_applications_memory() {
    simulated_with_log(&[("AMD_SIM_GPUS", "gfx1035")], || {
        let (rig, mut words) = (Rig::new(), vec![1_u32; WORDS]);
        let (add, queue, size) = (rig.kernel(ADD), *rig.queue, 4 * WORDS);
        assert_eq!(device_info(CL_DEVICE_HOST_UNIFIED_MEMORY).get::<cl_bool>(), CL_TRUE);
        let host = words.as_mut_ptr().cast();
        let borrowed = creates!(CL_SUCCESS, clCreateBuffer(*rig.context, CL_MEM_USE_HOST_PTR, size, host));
        let plain = rig.buffer(&words);
        for buffer in [borrowed, *plain] {
            let packets = logged(COPIES, || {
                rig.launch(add.set(0, buffer).set(1, 10), &[WORDS], &[]);
                let flags = CL_MAP_READ | CL_MAP_WRITE;
                let mapped = creates!(
                    CL_SUCCESS,
                    clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, size, 0, null(), null_mut())
                );
                // SAFETY: the map has this many words, and lasts until the next call.
                same(unsafe { std::slice::from_raw_parts(mapped.cast::<u32>(), WORDS) }, &vec![11; WORDS]);
                enqueue!(clEnqueueUnmapMemObject(queue, buffer, mapped)).wait();
            });
            assert_eq!(packets.len(), 1, "{packets:#?}");
        }
        ok!(clReleaseMemObject(borrowed));

        // This is more than the firmware has set aside as video memory.
        let large = creates!(CL_SUCCESS, clCreateBuffer(*rig.context, 0, 600 << 20, null_mut()));
        ok!(clReleaseMemObject(large));
    });
}
