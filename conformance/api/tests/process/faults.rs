//! A device that is full, refuses or stops, and how the application hears of it.

use std::{env, ptr, slice};

use super::compute;
use super::system::Limit;
use super::witness::Witness;
use crate::support::*;

/// Skips the calling test on a real GPU, unless its owner has agreed to `harm`. Returns whether it did.
fn skips_to_spare_a_real_gpu(harm: &str) -> bool {
    let simulated = device_info(CL_DEVICE_NAME).text().starts_with("Simulated ");
    let skips = on_a_gpu() && !simulated && number("OCHRE_TEST_DISRUPT") != Some(1);
    if skips {
        skip(&format!(
            "it {harm}, which can disturb a desktop or other programs; OCHRE_TEST_DISRUPT=1 runs it"
        ));
    }
    skips
}

#[test]
fn a_full_device_refuses_a_buffer_until_another_is_released() {
    if skips_to_spare_a_real_gpu("takes 90% of a real GPU's memory") {
        return;
    }
    in_new_process(&[], || {
        let (rig, witness) = Witness::rig(&[device()]);
        compute(&rig);
        // Three of these leave a tenth of a GPU to other processes.
        let memory = device_info(CL_DEVICE_GLOBAL_MEM_SIZE).get::<usize>();
        let size = (memory / 10 * 3).next_multiple_of(4);
        // The CPU's memory is the process's.
        let _limit = (!on_a_gpu()).then(|| Limit::room(memory));
        let allocate = || {
            let mut code = 1;
            let buffer = call!(clCreateBuffer(*rig.context, 0, size, null_mut(), &mut code));
            assert_eq!(code, if buffer.is_null() { CL_MEM_OBJECT_ALLOCATION_FAILURE } else { CL_SUCCESS });
            (!buffer.is_null()).then(|| Owned::new(buffer, clReleaseMemObject))
        };
        let last_word = |buffer: &Owned, value: u32| {
            let (queue, mut word) = (*rig.queue, [0_u32]);
            enqueue!(clEnqueueFillBuffer(queue, **buffer, input(&value), 4, size - 4, 4));
            enqueue!(clEnqueueReadBuffer(queue, **buffer, CL_TRUE, size - 4, 4, output(&mut word)));
            word[0]
        };
        let mut buffers = Vec::from_iter((0..4).map_while(|_| allocate()));
        assert!((1..4).contains(&buffers.len()), "{} buffers fit", buffers.len());
        let reason = witness.awaited().to_lowercase();
        assert!(reason.contains("memory"), "{reason}");
        assert_eq!(last_word(&buffers[0], 5), 5);
        buffers.swap_remove(0);
        assert_eq!(last_word(&allocate().expect("the released memory is not used again"), 6), 6);
        assert!(witness.is_silent());
    });
}

#[test]
fn memory_that_cannot_be_pinned_is_staged() {
    const BYTES: usize = 3 << 20;
    let printed = in_new_process(&[("OCHRE_TRANSFER_PATH", "pinned"), ("OCHRE_LOG", "debug")], || {
        let ((rig, witness), bytes) = (Witness::rig(&[device()]), noise(BYTES, 1));
        // A driver pins pages for writing, and so refuses those that can only be read.
        // SAFETY: the mapping is new, has room for the bytes, and is never unmapped.
        let constant = unsafe {
            let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let start = libc::mmap(null_mut(), BYTES, libc::PROT_READ | libc::PROT_WRITE, kind, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            ptr::copy_nonoverlapping(bytes.as_ptr(), start.cast(), BYTES);
            assert_eq!(libc::mprotect(start, BYTES, libc::PROT_READ), 0);
            slice::from_raw_parts(start.cast::<u8>(), BYTES)
        };
        for gated in [false, true] {
            let (buffer, gate) = (rig.buffer(&vec![0_u8; BYTES]), rig.gate());
            let after = Vec::from_iter(gated.then_some(*gate));
            enqueue!(clEnqueueWriteBuffer(*rig.queue, *buffer, CL_FALSE, 0, BYTES, input(constant)), after);
            ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
            same(&rig.read(&buffer), &bytes);
        }
        assert!(witness.is_silent());
    });
    if !printed.err.contains("staging instead of pinning") {
        skip("the device refused no pin");
    }
}

#[test]
fn a_kernel_that_faults_fails_its_commands_and_the_cpu_goes_on() {
    const STRAY: &str = "kernel void k(ulong address) { *(volatile global int *)address = 1; }";
    const BYTES: usize = 64 << 20;
    if !on_a_gpu() {
        return skip("the device is the CPU, where a stray access is the process's own");
    }
    if skips_to_spare_a_real_gpu("makes a real GPU take a page fault") {
        return;
    }
    // The CPU is listed last, so adding it leaves the device under test at its index.
    let families = match env::var("OCHRE_DEVICES") {
        Ok(chosen) if !chosen.is_empty() => format!("{chosen},cpu"),
        _ => String::new(),
    };
    in_new_process(&[("OCHRE_DEVICES", &families), ("AMD_SIM_FAULTS", "deliver")], || {
        let ((rig, witness), calls) = (Witness::rig(&[device()]), Calls::new());
        let (stray, other, gate) = (rig.kernel(STRAY), rig.queue_with(0), rig.gate());
        let (host, small) = (vec![0_u8; BYTES].leak(), rig.buffer(&[0]));
        let large = rig.buffer(host);
        // Linux maps nothing this low.
        let faulty = launch_after(&rig.queue, stray.set(0, 0x100_u64), 1, &[*gate]);
        let behind = enqueue!(clEnqueueReadBuffer(*rig.queue, *large, CL_FALSE, 0, BYTES, output(host)));
        let across = enqueue!(clEnqueueFillBuffer(*other, *small, input(&1), 4, 0, 4), [*faulty]);
        ok!(clSetEventCallback(*behind, CL_COMPLETE, Some(record_status), calls.data()));
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        // Nobody waits, so Ochre has to notice by itself.
        assert!(calls.awaited(1)[0] < 0);
        assert!(witness.awaited().starts_with("a command failed: "));
        gives!(CL_OUT_OF_RESOURCES, clFinish(*rig.queue));
        for event in [faulty, behind, across] {
            gives!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &*event));
        }
        for (buffer, len) in [(small, 4), (large, BYTES)] {
            refused!(
                CL_OUT_OF_RESOURCES,
                clEnqueueReadBuffer(*other, *buffer, CL_TRUE, 0, len, output(host))
            );
        }
        drop((other, stray, gate, rig));
        compute(&Rig::with(&[*devices().last().unwrap()]));
    });
}

#[test]
fn a_process_that_may_not_make_memory_executable_is_told_why_its_build_fails() {
    let printed = in_new_process(ON_THE_CPU, || {
        let refuse_exec_gain = libc::c_ulong::from(libc::PR_MDWE_REFUSE_EXEC_GAIN);
        if call!(libc::prctl(libc::PR_SET_MDWE, refuse_exec_gain, 0_u64, 0_u64, 0_u64)) != 0 {
            return print!("no MDWE");
        }
        let rig = Rig::new();
        let program = rig.source(ADD);
        gives!(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(*program, 0, null(), null(), None, null_mut()));
        let log = rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text();
        assert!(log.contains("PR_SET_MDWE"), "{log}");
        assert_eq!(rig.read::<u32>(&rig.buffer(&[4, 5])), [4, 5]);
    });
    if printed.out == "no MDWE" {
        skip("this kernel has no PR_SET_MDWE, which came with Linux 6.3");
    }
}

/// Sums every 1,024th word of a private array, or gives the reason why that was refused.
fn sum_privately(words: u64, barrier: &str, items: usize) -> Result<Vec<u32>, String> {
    let source = format!(
        "kernel void k(global uint *p) {{
            uint a[{words}], step = p[get_global_id(0)], sum = 0;
            for (ulong i = 0; i < {words}; i += step) a[i] = get_global_id(0);
            {barrier};
            for (ulong i = 0; i < {words}; i += 1024) sum += a[i] + 1;
            p[get_global_id(0)] = sum;
        }}"
    );
    let (rig, witness) = Witness::rig(&[device()]);
    let (program, buffer) = (rig.source(&source), rig.buffer(&vec![1024_u32; items]));
    let outcome = match call!(clBuildProgram(*program, 0, null(), null(), None, null_mut())) {
        CL_SUCCESS => {
            let (queue, kernel) = (*rig.queue, kernel_of(&program));
            let kernel = **kernel.set(0, *buffer);
            let codes = [
                call!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &items, &2, 0, null(), null_mut())),
                call!(clFinish(queue)),
            ];
            if codes == [CL_SUCCESS; 2] { Ok(rig.read(&buffer)) } else { Err(witness.awaited()) }
        }
        code => {
            assert_eq!(code, CL_BUILD_PROGRAM_FAILURE);
            Err(rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text())
        }
    };
    compute(&rig);
    outcome
}

#[test]
fn megabytes_of_private_memory_work_or_are_refused_with_a_reason() {
    const ITEMS: usize = 8;
    let printed = in_new_process(&[], || {
        for (words, barrier) in [1 << 20, 1 << 40].into_iter().flat_map(|n| [(n, ""), (n, "barrier(0)")]) {
            match sum_privately(words, barrier, ITEMS) {
                Ok(sums) => {
                    same(&sums, &Vec::from_iter((1..=ITEMS as u32).map(|n| n * (words / 1024) as u32)))
                }
                Err(reason) => {
                    println!("{words} words: {reason}");
                    assert!(on_a_gpu() || words > 1 << 20, "the CPU refused: {reason}");
                    assert!(
                        ["private memory", "stack"].iter().any(|cause| reason.contains(cause)),
                        "{reason}"
                    );
                }
            }
        }
    });
    assert_eq!(printed.err, "");
    print!("{}", printed.out);
}

#[test]
fn a_user_event_that_is_released_unset_is_reported_and_its_commands_wait() {
    in_new_process(&[], || {
        let (rig, witness) = Witness::rig(&[device()]);
        let (queue, gate) = (rig.queue_with(0), rig.gate());
        drop(rig.gate());
        assert!(witness.is_silent(), "nothing waited for that one");
        let marker = enqueue!(clEnqueueMarkerWithWaitList(*queue), [*gate]);
        drop(gate);
        assert!(witness.awaited().contains("released before it was set"));
        compute(&rig);
        assert!(marker.status() > CL_COMPLETE);
    });
}
