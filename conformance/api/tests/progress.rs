//! Forward progress on the CPU: work-groups that wait for one another, and queues beside a running kernel.
//!
//! OpenCL promises none of this, but programs that were written on GPUs rely on it. A failure is a hang, which the
//! watchdog reports.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use crate::support::*;

fn compute_units() -> usize {
    device_info(CL_DEVICE_MAX_COMPUTE_UNITS).get::<u32>() as usize
}

/// Waits without lending this thread to the device, as `clWaitForEvents` would.
fn poll(event: &Owned) {
    while event.status() > CL_COMPLETE {
        thread::sleep(Duration::from_micros(200));
    }
    assert_eq!(event.status(), CL_COMPLETE);
}

fn start(queue: &Owned, kernel: &Owned, groups: usize, size: usize) -> Owned {
    let event = enqueue!(clEnqueueNDRangeKernel(**queue, **kernel, 1, null(), &(groups * size), &size));
    ok!(clFlush(**queue));
    event
}

/// Each group adds 1 to the result of the one before it, as a look-back scan does.
#[test]
fn a_group_can_wait_for_a_lower_one() {
    const GROUPS: usize = 160;
    in_new_process(ON_THE_CPU, || {
        let rig = Rig::new();
        for read in ["atomic_add(p, 0)", "atomic_or(p, 0)", "atomic_cmpxchg(p, 0, 0)", "*p"] {
            for attribute in ["", "__attribute__((noinline))"] {
                let kernel = rig.kernel(&format!(
                    "{attribute} uint peek(volatile global uint *p) {{ return {read}; }}
                    kernel void k(global uint *sums) {{
                        uint id = get_global_id(0), before;
                        while (!(before = peek(sums + id))) {{}}
                        atomic_add(sums + id + 1, before + 1);
                    }}"
                ));
                let mut sums = [0; GROUPS + 1];
                sums[0] = 1;
                same(&rig.run(&kernel, &sums, &[GROUPS], &[1]), &Vec::from_iter(1..=GROUPS as u32 + 1));
            }
        }
    });
}

/// The groups wait in teams of `n`, each until its whole team has arrived.
const MEET: &str = "kernel void k(global uint *arrived, uint n) {
    local uint seen;
    global uint *count = arrived + get_group_id(0) / n;
    if (get_local_id(0) == 0) atomic_inc(count);
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 0) seen = atomic_add(count, 0);
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (seen < n);
}";

#[test]
fn as_many_consecutive_groups_as_compute_units_run_together() {
    in_new_process(ON_THE_CPU, || {
        let (rig, units) = (Rig::new(), compute_units());
        let kernel = rig.kernel(MEET);
        // Short launches in between teach the device that the kernel is not worth sharing.
        for (team, teams) in [(units, 1), (1, 1), (1, 1), (units, 1), (1, 1), (units, 20)] {
            let arrived = rig.run(kernel.set(1, team as u32), &vec![0; teams], &[teams * team * 16], &[16]);
            assert_eq!(arrived, vec![team as u32; teams]);
        }
    });
}

#[test]
fn groups_meet_while_other_queues_launch_the_same() {
    in_new_process(ON_THE_CPU, || {
        let (rig, units) = (Rig::new(), compute_units());
        let kernel = rig.kernel(MEET);
        kernel.set(1, units as u32);
        let queues = Vec::from_iter((0..2 * units).map(|_| (rig.queue_with(0), rig.buffer(&[0_u32]))));
        let launch = |(queue, arrived): &(Owned, Owned)| start(queue, kernel.set(0, **arrived), units, 16);
        for event in Vec::from_iter(queues.iter().map(launch)) {
            poll(&event);
        }
        for (_, arrived) in &queues {
            assert_eq!(rig.read::<u32>(arrived), [units as u32]);
        }
    });
}

#[test]
fn kernels_that_occupy_every_core_stall_no_other_queue() {
    static FLAG: AtomicU32 = AtomicU32::new(0);
    in_new_process(ON_THE_CPU, || {
        let rig = Rig::new();
        let (add, counter) = (rig.kernel(ADD), rig.buffer(&[0_u32]));
        add.set(0, *counter).set(1, 1);
        let spin = rig.kernel("kernel void k(volatile global uint *flag) { while (!*flag) {} }");
        ok!(clSetKernelArgSVMPointer(*spin, 0, FLAG.as_ptr().cast()));
        let idle = Vec::from_iter((0..100).map(|_| rig.queue_with(0)));
        let use_each_queue = || {
            for queue in &idle {
                poll(&start(queue, &add, 1, 1));
            }
        };
        use_each_queue();
        let spinning = Vec::from_iter((0..compute_units()).map(|_| start(&rig.queue_with(0), &spin, 1, 1)));
        use_each_queue();
        assert!(spinning.iter().all(|event| event.status() > CL_COMPLETE));
        FLAG.store(1, Ordering::Release);
        for event in &spinning {
            poll(event);
        }
        assert_eq!(rig.read::<u32>(&counter), [200]);
    });
}
