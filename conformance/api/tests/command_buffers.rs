//! Command buffers.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::support::*;

type Handle = *mut c_void;
type Point = cl_uint;

const FLAGS: u64 = 0x1293;
const MUTABLE: u64 = 2;
const STATE: cl_uint = 0x1297;
const INVALID_SYNC_POINTS: cl_int = -1139;

#[repr(C)]
struct Change(cl_uint, usize, *const c_void);

/// A `cl_mutable_dispatch_config_khr`.
#[repr(C)]
struct Config {
    command: Handle,
    counts: [cl_uint; 4],
    changes: [*const Change; 3],
    range: [*const usize; 3],
}

extension_functions! {
    clCreateCommandBufferKHR(count: cl_uint, queues: *const Handle, properties: *const u64, code: *mut cl_int) -> Handle;
    clReleaseCommandBufferKHR(buffer: Handle) -> cl_int;
    clFinalizeCommandBufferKHR(buffer: Handle) -> cl_int;
    clGetCommandBufferInfoKHR(buffer: Handle, name: cl_uint, room: usize, value: Handle, size: *mut usize) -> cl_int;
    clEnqueueCommandBufferKHR(
        queue_count: cl_uint, queues: *const Handle, buffer: Handle, count: cl_uint, after: *const Handle, event: *mut Handle
    ) -> cl_int;
    clCommandNDRangeKernelKHR(
        buffer: Handle, queue: Handle, properties: *const u64, kernel: Handle, dimensions: cl_uint,
        offset: *const usize, size: *const usize, group: *const usize,
        count: cl_uint, after: *const Point, point: *mut Point, command: *mut Handle
    ) -> cl_int;
    clCommandCopyBufferKHR(
        buffer: Handle, queue: Handle, properties: *const u64, from: Handle, to: Handle,
        from_offset: usize, to_offset: usize, size: usize,
        count: cl_uint, after: *const Point, point: *mut Point, command: *mut Handle
    ) -> cl_int;
    clCommandFillBufferKHR(
        buffer: Handle, queue: Handle, properties: *const u64, to: Handle, pattern: Handle, len: usize,
        offset: usize, size: usize, count: cl_uint, after: *const Point, point: *mut Point, command: *mut Handle
    ) -> cl_int;
    clUpdateMutableCommandsKHR(buffer: Handle, count: cl_uint, kinds: *const cl_uint, configs: *const &Config) -> cl_int;
    clRemapCommandBufferKHR(
        buffer: Handle, automatic: cl_bool, queue_count: cl_uint, queues: *const Handle,
        count: cl_uint, commands: *const Handle, moved: *mut Handle, code: *mut cl_int
    ) -> Handle;
}

/// Records a command after some sync points, and returns its own.
macro_rules! record {
    ($function:ident($buffer:expr, $queue:expr, $($argument:expr),*), $after:expr, $command:expr) => {{
        let (after, mut point): (&[Point], _) = (&$after, 0);
        let list = if after.is_empty() { null() } else { after.as_ptr() };
        ok!($function($buffer, $queue, null(), $($argument,)* after.len() as _, list, &mut point, $command));
        point
    }};
}

/// Its order matters.
const STEP: &str =
    "kernel void k(global uint *p, uint n) { size_t i = get_global_id(0); p[i] = p[i] * 3 + n; }";

fn step(value: u32, n: u32) -> u32 {
    value.wrapping_mul(3).wrapping_add(n)
}

pub fn command_buffer(queues: &[Handle], flags: u64) -> Owned {
    new!(
        clCreateCommandBufferKHR(queues.len() as _, queues.as_ptr(), [FLAGS, flags, 0].as_ptr()),
        clReleaseCommandBufferKHR
    )
}

pub fn record_launch(
    buffer: &Owned,
    queue: Handle,
    kernel: &Owned,
    items: usize,
    after: &[Point],
) -> (Point, Handle) {
    let mut command = null_mut();
    (
        record!(
            clCommandNDRangeKernelKHR(**buffer, queue, **kernel, 1, null(), &items, null()),
            *after,
            &mut command
        ),
        command,
    )
}

pub fn finalized(buffer: Owned) -> Owned {
    ok!(clFinalizeCommandBufferKHR(*buffer));
    buffer
}

pub fn replay(buffer: &Owned, after: &[cl_event]) -> Owned {
    enqueue!(clEnqueueCommandBufferKHR(0, null(), **buffer), *after)
}

fn update(buffer: &Owned, command: Handle, changes: &[Change], size: *const usize) -> cl_int {
    let list = if changes.is_empty() { null() } else { changes.as_ptr() };
    let counts = [changes.len() as _, 0, 0, 0];
    let config = Config { command, counts, changes: [list, null(), null()], range: [null(), size, null()] };
    call!(clUpdateMutableCommandsKHR(**buffer, 1, &0, &&config))
}

#[test]
fn a_long_chain_replays_in_its_queue_s_order_with_new_data_each_time() {
    let rig = Rig::new();
    let (queue, kernel, values) =
        (rig.queue_with(CL_QUEUE_PROFILING_ENABLE), rig.kernel(STEP), rig.buffer(&[0_u32; 32]));
    let buffer = command_buffer(&[*rig.queue], 0);
    (0..300_u32)
        .for_each(|n| _ = record_launch(&buffer, null_mut(), kernel.set(0, *values).set(1, n), 32, &[]));
    let buffer = finalized(buffer);
    for (start, queue) in [(5, &rig.queue), (6, &queue), (7, &rig.queue)] {
        enqueue!(clEnqueueFillBuffer(**queue, *values, input(&start), 4, 0, 128));
        let event = enqueue!(clEnqueueCommandBufferKHR(1, &**queue, *buffer));
        same(&read_through::<u32>(queue, &values), &[(0..300).fold(start, step); 32]);
        if start == 6 {
            let times = [
                CL_PROFILING_COMMAND_QUEUED,
                CL_PROFILING_COMMAND_SUBMIT,
                CL_PROFILING_COMMAND_START,
                CL_PROFILING_COMMAND_END,
            ]
            .map(|name| ask!(clGetEventProfilingInfo(*event, name)).get::<u64>());
            assert!(times.is_sorted() && times[2] < times[3], "{times:?}");
        }
    }
}

#[test]
fn branches_of_an_out_of_order_graph_join_after_a_gate() {
    for setting in ["auto", "captured", "plain"] {
        in_new_process(&[("OCHRE_REPLAY", setting)], || {
            let rig = Rig::new();
            let (queue, kernel) = (rig.queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), rig.kernel(STEP));
            let (buffer, all) = (command_buffer(&[*queue], 0), rig.buffer(&[0_u32; 6 * 32]));
            let parts: Vec<_> = (0..6).map(|_| rig.buffer(&[0_u32; 32])).collect();
            let branch = |(n, part): (u32, &Owned)| {
                let filled = record!(
                    clCommandFillBufferKHR(*buffer, *queue, **part, input(&n), 4, 0, 128),
                    [],
                    null_mut()
                );
                let (stepped, _) =
                    record_launch(&buffer, *queue, kernel.set(0, **part).set(1, 1), 32, &[filled]);
                record!(
                    clCommandCopyBufferKHR(*buffer, *queue, **part, *all, 0, n as usize * 128, 128),
                    [stepped],
                    null_mut()
                )
            };
            let ends: Vec<_> = (0..).zip(&parts).map(branch).collect();
            record_launch(&buffer, *queue, kernel.set(0, *all).set(1, 2), 6 * 32, &ends);
            let (buffer, gate) = (finalized(buffer), rig.gate());
            let event = replay(&buffer, &[*gate]);
            drop((buffer, parts));
            same(&rig.read::<u32>(&all), &[0; 6 * 32]);
            ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
            event.wait();
            same(&rig.read(&all), &(0..6).flat_map(|n| [step(step(n, 1), 2); 32]).collect::<Vec<_>>());
        });
    }
}

#[test]
fn an_update_changes_later_launches_only_and_is_whole_or_nothing() {
    let rig = Rig::new();
    let (kernel, values, buffer) =
        (rig.kernel(STEP), rig.buffer(&[0_u32; 4]), command_buffer(&[*rig.queue], MUTABLE));
    let (_, command) = record_launch(&buffer, null_mut(), kernel.set(0, *values), 4, &[]);
    let (buffer, gate) = (finalized(buffer), rig.gate());
    let state = || ask!(clGetCommandBufferInfoKHR(*buffer, STATE)).get::<cl_uint>();
    refused!(CL_INVALID_OPERATION, clEnqueueCommandBufferKHR(0, null(), *buffer));
    assert_eq!(
        (state(), update(&buffer, command, &[Change(1, 4, input(&1))], null()), state()),
        (2, CL_SUCCESS, 1)
    );
    replay(&buffer, &[*gate]);
    assert_eq!(update(&buffer, command, &[Change(1, 4, input(&10))], &2), CL_SUCCESS);
    let half_bad = [Change(1, 4, input(&99)), Change(2, 4, input(&0))];
    assert_eq!(update(&buffer, command, &half_bad, &1), CL_INVALID_ARG_INDEX);
    replay(&buffer, &[]);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!(rig.read::<u32>(&values), [13, 13, 1, 1]);
}

#[test]
fn a_graph_spans_every_device_and_can_be_remapped() {
    let rig = Rig::with(&devices());
    let queues: Vec<_> =
        devices().iter().chain([&rig.device]).map(|&device| rig.queue_on(device, 0)).collect();
    let handles: Vec<_> = queues.iter().map(|queue| **queue).collect();
    let (buffer, kernel, values) = (command_buffer(&handles, 0), rig.kernel(STEP), rig.buffer(&[0_u32; 32]));
    (0..12_u32).fold(Vec::new(), |after, n| {
        let queue = handles[n as usize / 2 % handles.len()];
        vec![record_launch(&buffer, queue, kernel.set(0, *values).set(1, n), 32, &after).0]
    });
    let buffer = finalized(buffer);
    let last = &handles[handles.len() - 2];
    let moved = new!(
        clRemapCommandBufferKHR(*buffer, CL_TRUE, 1, last, 0, null(), null_mut()),
        clReleaseCommandBufferKHR
    );
    replay(&moved, &[*replay(&buffer, &[])]).wait();
    same(&rig.read::<u32>(&values), &[(0..12).chain(0..12).fold(0, step); 32]);
}

#[test]
fn recording_checks_its_arguments_as_an_enqueue_does() {
    let rig = Rig::new();
    let (buffer, values) = (command_buffer(&[*rig.queue], 0), rig.buffer(&[0_u32; 4]));
    let copy = |queue, size, after: *const Point| {
        let count = u32::from(!after.is_null());
        call!(clCommandCopyBufferKHR(
            *buffer,
            queue,
            null(),
            *values,
            *values,
            0,
            8,
            size,
            count,
            after,
            null_mut(),
            null_mut()
        ))
    };
    assert_eq!(copy(null_mut(), 9, null()), CL_INVALID_VALUE);
    assert_eq!(copy(null_mut(), 8, &1), INVALID_SYNC_POINTS);
    assert_eq!(copy(*rig.queue_with(0), 8, null()), CL_INVALID_COMMAND_QUEUE);
    refused!(CL_INVALID_OPERATION, clEnqueueCommandBufferKHR(0, null(), *buffer));
    ok!(clFinalizeCommandBufferKHR(*buffer));
    assert_eq!(copy(null_mut(), 8, null()), CL_INVALID_OPERATION);
    replay(&buffer, &[]).wait();
}

/// A command buffer whose state a callback asks for, and the answers.
#[derive(Default)]
struct Inquiry {
    buffer: AtomicPtr<c_void>,
    states: Calls,
}

impl Inquiry {
    fn ask(inquiry: *mut c_void) {
        // SAFETY: the test leaked it.
        let inquiry = unsafe { &*inquiry.cast::<Self>() };
        let state = ask!(clGetCommandBufferInfoKHR(inquiry.buffer.load(Ordering::SeqCst), STATE));
        Calls::record(inquiry.states.data(), state.get::<cl_uint>());
    }
}

#[test]
fn callbacks_may_use_the_command_buffer_whose_call_caused_them() {
    extern "C" fn on_error(_: *const c_char, _: *const c_void, _: usize, inquiry: *mut c_void) {
        Inquiry::ask(inquiry);
    }
    extern "C" fn on_destroy(_: Handle, inquiry: *mut c_void) {
        Inquiry::ask(inquiry);
    }
    // The CPU refuses to launch a kernel that has this much private memory.
    const HUGE: &str = "kernel void k(global ulong *p) { ulong a[1ul << 40]; a[p[0]] = 1; p[1] = a[p[2]]; }";
    in_new_process(ON_THE_CPU, || {
        let (mut rig, inquiry): (_, &Inquiry) = (Rig::new(), Box::leak(Box::default()));
        rig.context =
            new!(clCreateContext(null(), 1, &rig.device, Some(on_error), input(inquiry)), clReleaseContext);
        rig.queue = rig.queue_with(0);
        let (kernel, first, second) = (rig.kernel(HUGE), rig.buffer(&[0_u64; 3]), rig.buffer(&[0_u64; 3]));
        let buffer = command_buffer(&[*rig.queue], MUTABLE);
        let (_, command) = record_launch(&buffer, null_mut(), kernel.set(0, *first), 1, &[]);
        record_launch(&buffer, null_mut(), kernel.set(0, *second), 1, &[]);
        let buffer = finalized(buffer);
        inquiry.buffer.store(*buffer, Ordering::SeqCst);

        refused!(CL_OUT_OF_RESOURCES, clEnqueueCommandBufferKHR(0, null(), *buffer));
        assert_eq!(inquiry.states.awaited(1), [1]);

        ok!(clSetMemObjectDestructorCallback(*first, Some(on_destroy), input(inquiry)));
        drop(first);
        let replacement = Change(0, size_of::<Handle>(), input(&*second));
        assert_eq!(update(&buffer, command, &[replacement], null()), CL_SUCCESS);
        assert_eq!(inquiry.states.awaited(2), [1, 1]);
    });
}
