//! A process that runs out of memory, threads or descriptors. GPU drivers cannot start under such
//! limits, so these tests use the CPU.

use std::ffi::{CString, c_void};
use std::fs::File;
use std::{iter, thread};

use super::compute;
use super::system::{Limit, in_fork};
use super::witness::Witness;
use crate::support::*;

const MIB: usize = 1 << 20;

/// With one arena, no thread has memory put by. A failed test would find none for its backtrace.
const FRUGAL: &[(&str, &str)] =
    &[ON_THE_CPU[0], ON_THE_CPU[1], ("MALLOC_ARENA_MAX", "1"), ("RUST_BACKTRACE", "0")];

extern "C" fn nothing(_: *mut c_void) {}

#[test]
fn each_large_request_is_refused_and_works_once_there_is_room() {
    const LARGE: usize = 80 * MIB;
    in_new_process(FRUGAL, || {
        let (rig, witness) = Witness::rig(&devices());
        let (context, queue, small) = (*rig.context, *rig.queue, rig.source(ADD));
        let text = CString::new(vec![b' '; LARGE]).unwrap();
        let (start, large) = (text.as_ptr(), rig.source(&" ".repeat(8 * MIB)));
        let whole = new!(clCreateProgramWithSource(context, 1, &start, null()), clReleaseProgram);
        let (limit, mut size) = (Limit::room(4 * MIB), 0);
        ok!(clGetProgramInfo(*whole, CL_PROGRAM_SOURCE, 0, null_mut(), &mut size));
        assert_eq!(size, LARGE + 1);
        for (flags, host) in [(0, null()), (CL_MEM_ALLOC_HOST_PTR, null()), (CL_MEM_COPY_HOST_PTR, start)] {
            creates!(CL_MEM_OBJECT_ALLOCATION_FAILURE, clCreateBuffer(context, flags, LARGE, host as _));
            assert_eq!(witness.awaited(), format!("no host memory for {LARGE} bytes"));
        }
        assert!(call!(clSVMAlloc(context, 0, LARGE, 0)).is_null());
        assert!(witness.awaited().starts_with("no host memory"));
        creates!(CL_OUT_OF_HOST_MEMORY, clCreateProgramWithSource(context, 1, &start, null()));
        creates!(
            CL_OUT_OF_HOST_MEMORY,
            clCreateProgramWithBinary(context, 1, &rig.device, &LARGE, &start.cast(), null_mut())
        );
        gives!(CL_OUT_OF_HOST_MEMORY, clBuildProgram(*small, 0, null(), start, None, null_mut()));
        gives!(CL_OUT_OF_HOST_MEMORY, clBuildProgram(*large, 0, null(), null(), None, null_mut()));
        let name = c"large.h".as_ptr();
        gives!(
            CL_OUT_OF_HOST_MEMORY,
            clCompileProgram(*small, 0, null(), null(), 1, &*large, &name, None, null_mut())
        );
        refused!(
            CL_OUT_OF_HOST_MEMORY,
            clEnqueueNativeKernel(queue, Some(nothing), start as _, LARGE, 0, null(), null())
        );
        drop(limit);
        assert!(rig.read::<u8>(&rig.buffer(text.as_bytes())) == text.as_bytes());
        assert_eq!(rig.run(kernel_of(&rig.build(small, "")).set(1, 2), &[1], &[1], &[]), [3]);
    });
}

#[test]
fn commands_pile_up_until_one_is_refused_and_all_the_others_run() {
    in_new_process(FRUGAL, || {
        let (rig, words) = (Rig::new(), Vec::from_iter(1..=1_u32 << 18));
        let (queue, buffer, gate) = (*rig.queue, rig.buffer(&vec![0_u32; words.len()]), rig.gate());
        let write = |index: usize| {
            let word = input(&words[index]);
            call!(clEnqueueWriteBuffer(queue, *buffer, CL_FALSE, 4 * index, 4, word, 1, &*gate, null_mut()))
        };
        let limit = Limit::room(4 * MIB);
        let accepted = (0..words.len()).take_while(|&index| write(index) == CL_SUCCESS).count();
        let refusal = write(accepted);
        creates!(CL_OUT_OF_HOST_MEMORY, clCreateUserEvent(*rig.context));
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        ok!(clFinish(queue));
        // Their end has made room, under the same limit.
        let later = write(accepted);
        drop(limit);
        assert!(accepted > 1000, "only {accepted} commands fit");
        assert_eq!([refusal, later], [CL_OUT_OF_HOST_MEMORY, CL_SUCCESS]);
        same(&rig.read::<u32>(&buffer)[..accepted + 2], &[&words[..=accepted], &[0]].concat());
    });
}

/// A whole program, which allocates nothing itself. It returns its result or its first error.
fn attempt_everything(device: cl_device_id) -> Result<u32, cl_int> {
    let check = |code| if code == CL_SUCCESS { Ok(()) } else { Err(code) };
    macro_rules! made {
        ($function:ident($($argument:expr),*)) => {{
            let mut code = 1;
            let made = call!($function($($argument,)* &mut code));
            check(code).map(|()| made)?
        }};
    }
    let context = made!(clCreateContext(null(), 1, &device, None, null_mut()));
    let queue = made!(clCreateCommandQueue(context, device, 0));
    let program = made!(clCreateProgramWithSource(context, 1, &ADD.as_ptr().cast(), &ADD.len()));
    check(call!(clBuildProgram(program, 0, null(), null(), None, null_mut())))?;
    let kernel = made!(clCreateKernel(program, c"k".as_ptr()));
    let (buffer, mut last) = (made!(clCreateBuffer(context, 0, 4 * MIB, null_mut())), [0_u32]);
    check(call!(clSetKernelArg(kernel, 0, 8, input(&buffer))))?;
    check(call!(clSetKernelArg(kernel, 1, 4, input(&2))))?;
    check(call!(clEnqueueFillBuffer(queue, buffer, input(&1), 4, 0, 4 * MIB, 0, null(), null_mut())))?;
    check(call!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &MIB, null(), 0, null(), null_mut())))?;
    let (offset, to) = (4 * MIB - 4, output(&mut last));
    check(call!(clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, 4, to, 0, null(), null_mut())))?;
    Ok(last[0])
}

#[test]
fn wherever_memory_ends_a_program_gets_its_result_or_an_error() {
    let cache = tempfile::tempdir().unwrap();
    let variables = [FRUGAL, &[("OCHRE_CACHE_DIR", cache.path().to_str().unwrap()), ("OCHRE_CACHE", "1")]];
    let printed = in_new_process(&variables.concat(), || {
        let cpu = device();
        // The compiler would not start under these limits, so this puts the kernel in the cache.
        in_fork(|| assert_eq!(attempt_everything(cpu), Ok(3)));
        for room in (0..48 * MIB).step_by(MIB / 2).chain([16 << 30]) {
            in_fork(|| {
                // No byte is left in the C library's own store.
                let limit = Limit::room(0);
                for size in (3..20).rev().map(|power| 1 << power) {
                    while !std::hint::black_box(call!(libc::malloc(size))).is_null() {}
                }
                drop(limit);
                let limit = Limit::room(room);
                let outcome = attempt_everything(cpu);
                drop(limit);
                println!("{outcome:?}");
            });
        }
    });
    let errors = [CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, CL_MEM_OBJECT_ALLOCATION_FAILURE];
    let (errors, outcomes) = (errors.map(|code| format!("Err({code})")), Vec::from_iter(printed.out.lines()));
    assert!(outcomes.iter().all(|&line| line == "Ok(3)" || errors.contains(&line.into())), "{outcomes:?}");
    assert_eq!([outcomes[0], outcomes[outcomes.len() - 1], &printed.err], [&errors[0], "Ok(3)", ""]);
}

#[test]
fn a_kernel_that_finds_no_stack_fails_the_next_wait_and_keeps_nothing() {
    const DEEP: &str = "kernel void k(global int *p) { volatile int a[1 << 24]; a[*p] = 5; *p = a[*p]; }";
    in_new_process(FRUGAL, || {
        let ((rig, witness), calls) = (Witness::rig(&devices()), Calls::new());
        let (kernel, buffer, mut word) = (rig.kernel(DEEP), rig.buffer(&[1]), [0]);
        ok!(clSetMemObjectDestructorCallback(*buffer, Some(record_handle), calls.data()));
        compute(&rig);
        let limit = Limit::room(16 * MIB);
        let launch = launch_after(&rig.queue, kernel.set(0, *buffer), 1, &[]);
        assert!(witness.awaited().starts_with("a command failed: no host memory for a kernel's"));
        while launch.status() > CL_COMPLETE {
            thread::yield_now();
        }
        assert_eq!(launch.status(), CL_OUT_OF_RESOURCES);
        // The read comes after the failure, and must not pass off the old word as the kernel's result.
        refused!(
            CL_OUT_OF_RESOURCES,
            clEnqueueReadBuffer(*rig.queue, *buffer, CL_TRUE, 0, 4, output(&mut word))
        );
        ok!(clFinish(*rig.queue));
        // Nor may a wait for a later command.
        let again = launch_after(&rig.queue, &kernel, 1, &[]);
        witness.awaited();
        while again.status() > CL_COMPLETE {
            thread::yield_now();
        }
        let marker = enqueue!(clEnqueueMarkerWithWaitList(*rig.queue));
        gives!(CL_OUT_OF_RESOURCES, clWaitForEvents(1, &*marker));
        drop((limit, buffer));
        calls.awaited(1);
        assert_eq!(rig.run(&kernel, &[1], &[1], &[]), [5]);
        assert!(witness.is_silent());
    });
}

#[test]
fn printed_text_that_would_not_fit_is_cut() {
    let printed = in_new_process(&[FRUGAL, &[("OCHRE_LOG", "warn")]].concat(), || {
        let rig = Rig::new();
        let kernel = rig.kernel(r#"kernel void k() { printf("%4095d\n", 7); }"#);
        let _limit = Limit::room(32 * MIB);
        launch_after(&rig.queue, &kernel, 40_000, &[]).wait();
    });
    assert!(printed.out == format!("{:4095}\n", 7).repeat(8 * MIB / 4096));
    assert!(printed.err.contains("the rest is dropped"), "{}", printed.err);
}

#[test]
fn a_context_needs_its_first_threads_and_works_without_more() {
    const COMMANDS: usize = 8;
    extern "C" fn record(calls: *mut c_void) {
        // SAFETY: the block holds one pointer.
        Calls::record(unsafe { *calls.cast() }, CL_COMPLETE);
    }
    let printed = in_new_process(&[FRUGAL, &[("OCHRE_LOG", "error")]].concat(), || {
        // A thread's stack takes 8 MiB.
        let (cpu, limit) = (device(), Limit::room(6 * MIB));
        creates!(CL_OUT_OF_HOST_MEMORY, clCreateContext(null(), 1, &cpu, None, null_mut()));
        drop(limit);
        let (rig, calls, data) = (Rig::new(), Calls::new(), vec![1_u32; 1 << 16]);
        let (kernel, buffer) = (rig.kernel(ADD), rig.buffer(&data));
        kernel.set(0, *buffer);
        let (_limit, queue) = (Limit::room(6 * MIB), rig.queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
        for _ in 0..COMMANDS {
            let (launch, block) = (launch_after(&rig.queue, kernel.set(1, 1), data.len(), &[]), calls.data());
            let call = enqueue!(
                clEnqueueNativeKernel(*queue, Some(record), input(&block), 8, 0, null(), null()),
                [*launch]
            );
            ok!(clSetEventCallback(*call, CL_COMPLETE, Some(record_status), calls.data()));
        }
        // This thread lends no hand.
        assert_eq!(calls.awaited(2 * COMMANDS), [CL_COMPLETE.into(); 2 * COMMANDS]);
        same(&rig.read(&buffer), &vec![1 + COMMANDS as u32; data.len()]);
    });
    assert!(printed.err.contains("clCreateContext returns -6: cannot start a thread"), "{}", printed.err);
}

#[test]
fn only_builds_need_descriptors_and_they_say_so() {
    in_new_process(&[FRUGAL, &[("OCHRE_CACHE", "0")]].concat(), || {
        platform();
        let _limit = Limit::new(libc::RLIMIT_NOFILE, 64);
        let take_all = || Vec::from_iter(iter::from_fn(|| File::open("/dev/null").ok()));
        let mut taken = take_all();
        let (rig, all) = (Rig::new(), taken.len());
        let source = format!("{ADD}{}", ADD.replace("void k", "void other"));
        let (buffer, program) = (rig.buffer(&[1_u32; 64]), rig.source(&source));
        enqueue!(clEnqueueFillBuffer(*rig.queue, *buffer, input(&7), 4, 0, 256));
        assert_eq!(rig.read::<u32>(&buffer), [7; 64]);
        while call!(clBuildProgram(*program, 0, null(), null(), None, null_mut())) != CL_SUCCESS {
            let log = rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text();
            assert!(log.contains("Too many open files"), "{log}");
            assert_eq!(take_all().len(), all - taken.len(), "a failed build kept a descriptor");
            drop(taken.pop().expect("no number of descriptors is enough"));
        }
        assert!(taken.len() < all, "the build took no descriptor");
        taken.extend(take_all());
        // The one process that has made the build goes on to make both kernels.
        let kernels = ["other", "k"].map(|name| kernel_named(&program, name));
        for kernel in kernels.iter().rev() {
            assert_eq!(rig.run(kernel.set(1, 2), &[1], &[1], &[]), [3]);
        }
    });
}
