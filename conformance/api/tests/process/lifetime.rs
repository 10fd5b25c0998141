//! Forks and exit, with and without work in flight.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Barrier, Mutex};
use std::{panic, process, slice, thread};

use super::compute;
use super::system::in_fork;
use crate::support::*;

#[test]
fn a_forked_child_has_the_cpu_but_none_of_its_parents_objects() {
    in_new_process(&[("OCHRE_DEVICES", "")], || {
        let cpu = *devices().last().unwrap();
        in_fork(|| compute(&Rig::with(&[cpu])));
        let rig = Rig::new();
        compute(&rig);
        in_fork(|| {
            gives!(CL_OUT_OF_RESOURCES, clFinish(*rig.queue));
            gives!(CL_OUT_OF_RESOURCES, clReleaseContext(*rig.context));
            if rig.device != cpu {
                creates!(CL_DEVICE_NOT_AVAILABLE, clCreateContext(null(), 1, &rig.device, None, null_mut()));
            }
            compute(&Rig::with(&[cpu]));
        });
        compute(&rig);
    });
}

#[test]
fn objects_can_be_finished_and_released_from_a_late_exit_handler() {
    static LATE: Mutex<Vec<Owned>> = Mutex::new(Vec::new());
    extern "C" fn release() {
        let mut objects = LATE.lock().unwrap();
        ok!(clFinish(*objects[0]));
        objects.clear();
        println!("released");
    }
    let printed = in_new_process(&[("OCHRE_LOG", "trace")], || {
        // SAFETY: the handler is a plain function. Registered before Ochre's, it runs after it.
        unsafe { libc::atexit(release) };
        let rig = Rig::new();
        let (buffer, kernel) = (rig.buffer(&[0; 64]), rig.kernel(ADD));
        let event = launch_after(&rig.queue, kernel.set(0, *buffer).set(1, 1), 64, &[]);
        LATE.lock().unwrap().extend([rig.queue, rig.context, buffer, kernel, event]);
    });
    assert_eq!(printed.out, "released\n");
}

#[test]
fn a_process_can_exit_with_a_gate_closed() {
    in_new_process(&[], || {
        let rig = Rig::new();
        let (buffer, kernel, gate) = (rig.buffer(&[0; 64]), rig.kernel(ADD), rig.gate());
        launch_after(&rig.queue, kernel.set(0, *buffer).set(1, 1), 64, &[*gate]);
        ok!(clFlush(*rig.queue));
        std::process::exit(0);
    });
}

#[test]
fn a_process_can_exit_while_kernels_are_compiled_in_the_background() {
    for milliseconds in ["0", "60", "150", "300"] {
        in_new_process(&[("OCHRE_CACHE", "0"), ("CUDA_CACHE_DISABLE", "1"), ("DELAY", milliseconds)], || {
            let rig = Rig::new();
            compute(&rig);
            let body = "(global double *p) { for (int i = 0; i < 9; i++) p[i] = tgamma(pow(p[i], p[9])); }";
            let source: String = (0..16).map(|index| format!("kernel void k{index}{body}")).collect();
            let (program, mut kernels) = (rig.build(rig.source(&source), ""), [null_mut(); 16]);
            ok!(clCreateKernelsInProgram(*program, 16, kernels.as_mut_ptr(), null_mut()));
            thread::sleep(std::time::Duration::from_millis(number("DELAY").unwrap()));
            process::exit(0);
        });
    }
}

#[test]
fn a_fork_amid_builds_and_commands_harms_neither_process() {
    in_new_process(&[("OCHRE_DEVICES", ""), ("OCHRE_CACHE", "0")], || {
        let (cpu, rig) = (*devices().last().unwrap(), Rig::new());
        let (started, done) = (Barrier::new(3), AtomicBool::new(false));
        let busy = |work: &dyn Fn(&Rig)| {
            let rig = Rig::new();
            work(&rig);
            // By now no thread of the test is starting, which takes a lock of the test's own.
            started.wait();
            while !done.load(Ordering::Relaxed) {
                work(&rig);
            }
        };
        let (kernel, bytes, on_the_cpu) = (rig.kernel(ADD), noise(3 << 20, 1), devices().len() == 1);
        let (sum, gate) = (rig.buffer(&[0_u32; 64]), rig.gate());
        launch_after(&rig.queue, kernel.set(0, *sum).set(1, 1), 64, &[*gate]);
        let child = || {
            compute(&Rig::with(&[cpu]));
            if !on_the_cpu {
                // The exit handlers of a GPU's driver may need locks that the fork has copied.
                call!(libc::_exit(0));
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| busy(&compute));
            scope.spawn(|| busy(&|rig| assert!(rig.read::<u8>(&rig.buffer(&bytes)) == bytes)));
            started.wait();
            let forks = panic::catch_unwind(|| (0..4).for_each(|_| in_fork(child)));
            done.store(true, Ordering::Relaxed);
            forks.unwrap();
        });
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        assert_eq!(rig.read::<u32>(&sum), [1; 64]);
    });
}

#[test]
fn brief_work_ends_before_later_exit_handlers_free_its_memory() {
    const BYTES: usize = 16 << 20;
    static TARGET: AtomicPtr<u8> = AtomicPtr::new(null_mut());
    extern "C" fn inspect() {
        // SAFETY: the memory was leaked, and Ochre has stopped writing to it.
        let target = unsafe { slice::from_raw_parts(TARGET.load(Ordering::Relaxed), BYTES) };
        println!("{}", target[BYTES - 1]);
    }
    let printed = in_new_process(&[], || {
        // SAFETY: the handler is a plain function. Registered before Ochre's, it runs after it.
        unsafe { libc::atexit(inspect) };
        let (rig, target) = (Rig::new(), vec![0_u8; BYTES].leak());
        TARGET.store(target.as_mut_ptr(), Ordering::Relaxed);
        let (buffer, kernel) =
            (rig.buffer(&vec![7_u8; BYTES]), rig.kernel(r#"kernel void k() { printf("last words\n"); }"#));
        rig.launch(&kernel, &[1], &[]);
        let _read = enqueue!(clEnqueueReadBuffer(*rig.queue, *buffer, CL_FALSE, 0, BYTES, output(target)));
        process::exit(0);
    });
    assert_eq!(printed.out, "last words\n7\n");
}

#[test]
fn exit_does_not_wait_for_a_long_kernel() {
    const LONG: &str = "kernel void k(global uint *p) {
        uint x = *p;
        for (ulong i = 0; i < 1UL << 31; i++) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
        *p = x;
    }";
    static LATE: Mutex<Option<Owned>> = Mutex::new(None);
    extern "C" fn inspect() {
        println!("complete: {}", LATE.lock().unwrap().take().unwrap().status() == CL_COMPLETE);
    }
    let printed = in_new_process(&[], || {
        // SAFETY: the handler is a plain function. Registered before Ochre's, it runs after it.
        unsafe { libc::atexit(inspect) };
        let rig = Rig::new();
        let (buffer, kernel) = (rig.buffer(&[1]), rig.kernel(LONG));
        *LATE.lock().unwrap() = Some(launch_after(&rig.queue, kernel.set(0, *buffer), 1, &[]));
        ok!(clFlush(*rig.queue));
        process::exit(0);
    });
    assert_eq!((&*printed.out, &*printed.err), ("complete: false\n", ""));
}

#[test]
fn a_callback_can_exit_while_other_threads_enqueue() {
    const THREADS: usize = 3;
    static ROUNDS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn leave(_: cl_event, _: cl_int, _: *mut c_void) {
        println!("leaving after work: {}", ROUNDS.load(Ordering::Relaxed) >= THREADS);
        // SAFETY: no other thread exits.
        unsafe { libc::exit(0) }
    }
    let printed = in_new_process(&[], || {
        let (rig, started) = (Rig::new(), Barrier::new(THREADS + 1));
        let program = rig.build(rig.source(ADD), "");
        let work = || {
            let (queue, kernel, mut words) = (rig.queue_with(0), kernel_of(&program), vec![0_u32; 1 << 18]);
            let (buffer, len, to) = (rig.buffer(&words), size_of_val(&*words), output(&mut words));
            kernel.set(0, *buffer).set(1, 1);
            for round in 0_u64.. {
                // A GPU refuses these once the exit has begun.
                call!(clEnqueueNDRangeKernel(*queue, *kernel, 1, null(), &64, null(), 0, null(), null_mut()));
                call!(clEnqueueReadBuffer(*queue, *buffer, CL_TRUE, 0, len, to, 0, null(), null_mut()));
                ROUNDS.fetch_add(1, Ordering::Relaxed);
                if round == 0 {
                    started.wait();
                }
            }
        };
        thread::scope(|scope| {
            (0..THREADS).for_each(|_| _ = scope.spawn(work));
            started.wait();
            let marker = enqueue!(clEnqueueMarkerWithWaitList(*rig.queue));
            ok!(clSetEventCallback(*marker, CL_COMPLETE, Some(leave), null_mut()));
        });
    });
    assert_eq!((&*printed.out, &*printed.err), ("leaving after work: true\n", ""));
}
