//! The GPU as applications meet it: listed, missing, or failing.

use std::process::Command;

use crate::simulator::{self, simulated};
use crate::support::*;

#[test]
fn clinfo_lists_the_gpus_before_the_cpu() {
    let Some(_) = simulator::rocr() else { return };
    let output = Command::new("clinfo")
        .env("OCL_ICD_VENDORS", &*LIBRARY)
        .env("OCHRE_DEVICES", "amd,cpu")
        .env("LD_PRELOAD", simulator::library())
        .env("AMD_SIM_GPUS", "gfx1030,gfx90a")
        .output();
    let Ok(output) = output else { return skip("clinfo is not installed") };
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && output.stderr.is_empty() && !text.contains("error"), "{text}");
    let values =
        |key| text.lines().filter_map(|line| Some(line.trim().strip_prefix(key)?.trim())).collect::<Vec<_>>();
    assert_eq!(values("Device Type"), ["GPU", "GPU", "CPU"]);
    assert_eq!(values("Device Name")[..2], ["Simulated AMD GPU (gfx1030)", "Simulated AMD GPU (gfx90a)"]);
}

#[test]
fn without_a_usable_gpu_the_cpu_works_and_the_log_says_why() {
    let empty = tempfile::tempdir().unwrap();
    std::fs::write(empty.path().join("libhsa-runtime64.so.1"), "").unwrap();
    let empty = empty.path().to_str().unwrap();
    let cases: [(&[_], _); 5] = [
        (&[("AMD_SIM_KFD", "missing")], "cannot open /dev/kfd: No such file"),
        (&[("AMD_SIM_KFD", "forbidden")], "cannot open /dev/kfd: Permission denied"),
        (&[("LD_LIBRARY_PATH", empty), ("ROCM_PATH", empty)], "cannot load ROCr"),
        (&[("ROCR_VISIBLE_DEVICES", "-1")], "ROCr lists none"),
        (&[("AMD_SIM_GPUS", "gfx803")], "the compiler has no target for gfx803"),
    ];
    for (variables, cause) in cases {
        let common = [("OCHRE_LOG", "info"), ("OCHRE_DEVICES", "amd,cpu")];
        let printed = simulated(&[&common, variables].concat(), || {
            let rig = Rig::new();
            assert_eq!(device_info(CL_DEVICE_TYPE).get::<cl_device_type>(), CL_DEVICE_TYPE_CPU);
            assert_eq!(rig.run(rig.kernel(ADD).set(1, 2), &[1], &[1], &[]), [3]);
        });
        let Some(Printed { err, .. }) = printed else { return };
        assert!(err.contains(cause), "{cause}: {err}");
    }
}

#[test]
fn a_memory_fault_fails_the_events_and_the_process_goes_on() {
    simulated(&[("AMD_SIM_FAULTS", "deliver")], || {
        let (rig, calls) = (Rig::new(), Calls::new());
        let (stray, buffer) =
            (rig.kernel("kernel void k(global int *p) { p[1L << 36] = 1; }"), rig.buffer(&[0]));
        let gate = rig.gate();
        let faulty = launch_after(&rig.queue, stray.set(0, *buffer), 1, &[*gate]);
        let behind = enqueue!(clEnqueueMarkerWithWaitList(*rig.queue));
        ok!(clSetEventCallback(*behind, CL_COMPLETE, Some(record_status), calls.data()));
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        assert!(calls.awaited(1)[0] < 0);
        gives!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &*faulty));

        let cpu = Rig::with(&[*devices().last().unwrap()]);
        assert_eq!(cpu.run(cpu.kernel(ADD).set(1, 2), &[1], &[1], &[]), [3]);
    });
}

#[test]
fn a_queue_error_fails_its_event_and_other_queues_go_on() {
    simulated(&[("AMD_SIM_FAULTS", "deliver")], || {
        let rig = Rig::new();
        let (trap, doomed) = (rig.kernel("kernel void k(void) { __builtin_trap(); }"), rig.queue_with(0));
        let trapped = launch_after(&doomed, &trap, 1, &[]);
        gives!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &*trapped));
        assert_eq!(rig.run(rig.kernel(ADD).set(1, 2), &[1], &[1], &[]), [3]);
    });
}

#[test]
fn memory_mapped_from_one_gpu_can_be_written_to_any() {
    const BYTES: usize = 3 << 20;
    simulated(&[("AMD_SIM_GPUS", "gfx1030,gfx1030")], || {
        let (owner, bytes) = (Rig::new(), noise(BYTES, 1));
        let on_host = owner.buffer_with(CL_MEM_ALLOC_HOST_PTR, &bytes);
        let (queue, no_event) = (*owner.queue, null_mut());
        let mapped = creates!(
            CL_SUCCESS,
            clEnqueueMapBuffer(queue, *on_host, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, null(), no_event)
        );
        for &gpu in &devices()[..2] {
            let rig = Rig::with(&[gpu]);
            let (buffer, gate) = (rig.buffer(&vec![0u8; BYTES]), rig.gate());
            let _written =
                enqueue!(clEnqueueWriteBuffer(*rig.queue, *buffer, CL_FALSE, 0, BYTES, mapped), [*gate]);
            ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
            same(&rig.read(&buffer), &bytes);
        }
        enqueue!(clEnqueueUnmapMemObject(queue, *on_host, mapped)).wait();
        owner.launch(owner.kernel(ADD).set(0, *on_host).set(1, 0), &[BYTES / 4], &[]);
        same(&owner.read(&on_host), &bytes);
    });
}

#[test]
fn a_buffer_moves_between_two_gpus_by_kernel_and_by_engine() {
    simulated(&[("AMD_SIM_GPUS", "gfx1030,gfx1030")], || {
        let gpus = &devices()[..2];
        let rig = Rig::with(gpus);
        let (add, second) = (rig.kernel(ADD), rig.queue_on(gpus[1], 0));
        for words in [1000, 1 << 20] {
            let buffer = rig.buffer(&vec![1u32; words]);
            add.set(0, *buffer).set(1, 10);
            let there = launch_after(&rig.queue, &add, words, &[]);
            let across = launch_after(&second, &add, words, &[*there]);
            launch_after(&rig.queue, &add, words, &[*across]).wait();
            same(&read_through::<u32>(&second, &buffer), &vec![31; words]);
        }
    });
}

/// A user event needs an HSA signal, which ROCr cannot make once its pool is empty and the driver has no memory.
#[test]
fn a_user_event_without_a_signal_is_out_of_resources() {
    simulated(&[], || {
        let (rig, mut code) = (Rig::new(), CL_SUCCESS);
        simulator::refuse_allocations(true);
        while !call!(clCreateUserEvent(*rig.context, &mut code)).is_null() {}
        simulator::refuse_allocations(false);
        assert_eq!(code, CL_OUT_OF_RESOURCES);
        assert_eq!(rig.gate().status(), CL_SUBMITTED);
    });
}

/// gfx12 keeps the y and z of a group's ID in 16 bits each. The simulator runs only gfx1030, which has 32, so
/// this reads the packets of a paused GPU.
#[test]
fn no_dispatch_has_more_groups_in_y_or_z_than_16_bits_count() {
    const ROWS: usize = 70_000;
    simulated(&[], || {
        let rig = Rig::new();
        let source = "kernel void k(global uint *p) {
            p[get_global_id(1) + get_global_id(2)] = get_group_id(1) + get_group_id(2);
        }";
        let (kernel, ids) = (rig.kernel(source), rig.buffer(&[0_u32; ROWS]));
        let (queue, gaps) = (*rig.queue, rig.buffer(&[0_u32; 2 * ROWS]));
        kernel.set(0, *ids);
        ok!(clFinish(queue));
        simulator::pause(true);
        rig.launch(&kernel, &[1, ROWS, 1], &[1; 3]);
        rig.launch(&kernel, &[1, 1, ROWS], &[1; 3]);
        let (origin, region) = ([0; 3], [4, 1, ROWS]);
        let (origin, region) = (origin.as_ptr(), region.as_ptr());
        enqueue!(clEnqueueCopyBufferRect(queue, *ids, *gaps, origin, origin, region, 4, 4, 8, 8));
        ok!(clFlush(queue));
        let dispatches = simulator::rings().concat().into_iter().filter(|packet| packet.dispatch);
        let grids = Vec::from_iter(dispatches.map(|packet| [packet.grid[1], packet.grid[2]]));
        simulator::pause(false);
        let rest = ROWS as u32 - 65_535;
        // Every group has one work-item in y and in z. The last two dispatches are the blit's.
        assert_eq!(grids, [[65_535, 1], [rest, 1], [1, 65_535], [1, rest], [1, 65_535], [1, rest]]);
        same(&rig.read(&gaps), &Vec::from_iter((0..ROWS as u32).flat_map(|id| [id, 0])));
    });
}

#[test]
fn many_queues_use_no_more_rings_than_the_hardware_has() {
    for (processor, hardware_queues, corrects_errors) in [("gfx1030", 8, CL_FALSE), ("gfx90a", 24, CL_TRUE)] {
        let printed = simulated(&[("AMD_SIM_GPUS", processor)], || {
            let rig = Rig::new();
            let (buffer, add) = (rig.buffer(&[0_u32]), rig.kernel(ADD));
            add.set(0, *buffer).set(1, 1);
            let queues = Vec::from_iter((0..30).map(|_| rig.queue_with(0)));
            for queue in &queues {
                launch_after(queue, &add, 1, &[]).wait();
            }
            assert_eq!(rig.read::<u32>(&buffer), [30]);
            println!(
                "{} {}",
                simulator::ring_count(),
                device_info(CL_DEVICE_ERROR_CORRECTION_SUPPORT).get::<cl_bool>()
            );
        });
        let Some(printed) = printed else { return };
        // One of them is ROCr's own, and Ochre has at most twelve.
        assert_eq!(printed.out, format!("{} {corrects_errors}\n", hardware_queues.min(13)));
    }
}
