//! The soak's tasks. Each checks its results, and has released its objects when it returns.

use std::ffi::c_void;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};

use fastrand::Rng;

use crate::support::*;

const SOURCE: &str = r#"
    kernel void add(global uint *p, uint n) { p[get_global_id(0)] += n; }
    kernel void mirror(global uint *p, local uint *group) {
        group[get_local_id(0)] = p[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        p[get_global_id(0)] = group[get_local_size(0) - 1 - get_local_id(0)];
    }
    kernel void print(uint n) { printf("%u\n", n); }
    kernel void flip(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imageui(to, at, read_imageui(from, sampler, (int2)(at.x, get_image_height(from) - 1 - at.y)));
    }"#;

/// One build in this many is of a source that no cache has seen, and another fails.
const NOVELTY: u64 = 200;

pub const TASKS: [fn(&mut Worker<'_>); 12] =
    [build, launch, transfer, rectangles, map, gated, failed_gate, abandon, print, native, image, shared];

/// A context, a queue and a program.
pub struct Bench {
    program: Owned,
    rig: Rig,
    devices: Vec<usize>,
}

impl Bench {
    pub fn new(devices: &[cl_device_id]) -> Self {
        let (rig, devices) = (Rig::with(devices), devices.iter().map(|&device| device as usize).collect());
        Self { program: rig.build(rig.source(SOURCE), ""), rig, devices }
    }
}

#[derive(Default)]
pub struct Totals {
    pub tasks: AtomicU64,
    /// The sum of the numbers that kernels have printed.
    pub printed: AtomicU64,
    builds: AtomicU64,
}

pub struct Worker<'a> {
    bench: &'a Bench,
    rig: &'a Rig,
    random: Rng,
    totals: &'a Totals,
}

impl<'a> Worker<'a> {
    pub fn new(bench: &'a Bench, random: Rng, totals: &'a Totals) -> Self {
        Self { bench, rig: &bench.rig, random, totals }
    }

    fn kernel(&self, name: &str) -> Owned {
        kernel_named(&self.bench.program, name)
    }

    /// A queue on any of the context's devices.
    fn queue(&mut self, mut properties: cl_command_queue_properties) -> Owned {
        properties |= if self.random.bool() { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let device = self.bench.devices[self.random.usize(..self.bench.devices.len())];
        self.rig.queue_on(device as _, properties)
    }

    /// Up to `1 << power` words. Each order of magnitude is as likely as any other.
    fn words(&mut self, power: u32) -> Vec<u32> {
        let (most, first) = (1 << self.random.u32(..=power), self.random.u32(..));
        (0..self.random.u32(1..=most))
            .map(|index| first.wrapping_add(index.wrapping_mul(0x9e37_79b9)))
            .collect()
    }

    fn buffer(&mut self, words: &[u32]) -> Owned {
        self.rig.buffer_with(if self.random.u8(..4) == 0 { CL_MEM_ALLOC_HOST_PTR } else { 0 }, words)
    }
}

fn plus(words: &[u32], n: u32) -> Vec<u32> {
    words.iter().map(|word| word.wrapping_add(n)).collect()
}

/// The data of a callback that runs once.
fn reply(sender: &Sender<cl_int>) -> *mut c_void {
    Box::into_raw(Box::new(sender.clone())).cast()
}

extern "C" fn send_status(_: cl_event, status: cl_int, reply: *mut c_void) {
    // SAFETY: the pointer came from `reply`, for this call alone.
    unsafe { Box::from_raw(reply.cast::<Sender<cl_int>>()) }.send(status).unwrap();
}

extern "C" fn send_end(memory: cl_mem, reply: *mut c_void) {
    send_status(memory, CL_COMPLETE, reply);
}

fn build(worker: &mut Worker<'_>) {
    let (rig, turn) = (worker.rig, worker.totals.builds.fetch_add(1, Ordering::Relaxed));
    if turn % NOVELTY == 1 {
        let program = rig.source("kernel void k() { missing(); }");
        gives!(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(*program, 0, null(), null(), None, null_mut()));
        return assert!(rig.build_info(&program, CL_PROGRAM_BUILD_LOG).text().contains("missing"));
    }
    let value = (turn / NOVELTY) as i32;
    let program = rig.build(rig.source("kernel void k(global int *p) { *p = N; }"), &format!("-DN={value}"));
    assert_eq!(rig.result(&program), value);
}

fn launch(worker: &mut Worker<'_>) {
    let (rig, words) = (worker.rig, worker.words(8).repeat(16));
    let (add, mirror, buffer) = (worker.kernel("add"), worker.kernel("mirror"), worker.buffer(&words));
    let launches = worker.random.u32(1..8);
    (0..launches).for_each(|_| rig.launch(add.set(0, *buffer).set(1, 3), &[words.len()], &[]));
    ok!(clSetKernelArg(*mirror, 1, 64, null()));
    rig.launch(mirror.set(0, *buffer), &[words.len()], &[16]);
    let mut expected = plus(&words, 3 * launches);
    expected.chunks_mut(16).for_each(<[u32]>::reverse);
    same(&rig.read(&buffer), &expected);
}

fn transfer(worker: &mut Worker<'_>) {
    let (queue, mut words) = (worker.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), worker.words(19));
    let (mut back, len, split) =
        (vec![0; words.len()], 4 * words.len(), worker.random.usize(1..=words.len()));
    let (first, second) = (worker.buffer(&back), worker.buffer(&back));
    let written = enqueue!(clEnqueueWriteBuffer(*queue, *first, CL_FALSE, 0, len, input(&*words)));
    let moved = enqueue!(clEnqueueMigrateMemObjects(*queue, 1, &*first, 0), [*written]);
    let copied = enqueue!(clEnqueueCopyBuffer(*queue, *first, *second, 0, 0, len), [*moved]);
    let part = sub_buffer(&second, 0, 0, 4 * split);
    enqueue!(clEnqueueFillBuffer(*queue, *part, input(&7), 4, 0, 4 * split), [*copied]);
    enqueue!(clEnqueueBarrierWithWaitList(*queue));
    enqueue!(clEnqueueReadBuffer(*queue, *second, CL_FALSE, 0, len, output(&mut back)));
    ok!(clFinish(*queue));
    words[..split].fill(7);
    assert!(back == words);
}

fn rectangles(worker: &mut Worker<'_>) {
    let (queue, row, rows) = (*worker.rig.queue, worker.words(8), worker.random.usize(1..40));
    let words = Vec::from_iter((0..rows as u32).flat_map(|index| plus(&row, index)));
    let (mut back, width) = (vec![0; words.len()], 4 * row.len());
    let [first, second] = [(); 2].map(|()| worker.buffer(&vec![0; 3 * words.len()]));
    let (zero, region, from, to) = ([0; 3].as_ptr(), [width, rows, 1], input(&*words), output(&mut back));
    let (region, near, far) = (region.as_ptr(), 2 * width, 3 * width);
    enqueue!(clEnqueueWriteBufferRect(queue, *first, CL_FALSE, zero, zero, region, near, 0, 0, 0, from));
    enqueue!(clEnqueueCopyBufferRect(queue, *first, *second, zero, zero, region, near, 0, far, 0));
    enqueue!(clEnqueueReadBufferRect(queue, *second, CL_TRUE, zero, zero, region, far, 0, 0, 0, to));
    same(&back, &words);
}

fn map(worker: &mut Worker<'_>) {
    let (queue, words, (sender, ended)) = (worker.queue(0), worker.words(14), mpsc::channel());
    let (lent, len) = (words.clone(), 4 * words.len());
    let buffer = match worker.random.bool() {
        true => new!(
            clCreateBuffer(*worker.rig.context, CL_MEM_USE_HOST_PTR, len, input(&*lent)),
            clReleaseMemObject
        ),
        false => worker.buffer(&words),
    };
    ok!(clSetMemObjectDestructorCallback(*buffer, Some(send_end), reply(&sender)));
    launch_after(&queue, worker.kernel("add").set(0, *buffer).set(1, 1), words.len(), &[]);
    let flags = CL_MAP_READ | CL_MAP_WRITE;
    let start = creates!(
        CL_SUCCESS,
        clEnqueueMapBuffer(*queue, *buffer, CL_TRUE, flags, 0, len, 0, null(), null_mut())
    );
    // SAFETY: the words are mapped until the unmap.
    let mapped = unsafe { slice::from_raw_parts_mut(start.cast(), words.len()) };
    same(mapped, &plus(&words, 1));
    mapped.copy_from_slice(&words);
    enqueue!(clEnqueueUnmapMemObject(*queue, *buffer, start));
    same(&read_through(&queue, &buffer), &words);
    drop(buffer);
    ended.recv().unwrap();
}

/// Sets a gate with a write and, on another queue, a launch behind it. Returns the words before
/// and after, and what the launch's callback heard.
fn pass_gate(worker: &mut Worker<'_>, status: cl_int) -> (Vec<u32>, Vec<u32>, cl_int) {
    let (first, second, gate, words) =
        (worker.queue(0), worker.queue(0), worker.rig.gate(), worker.words(12));
    let (buffer, mut late, (sender, heard)) = (worker.buffer(&words), vec![0; words.len()], mpsc::channel());
    let (len, from) = (4 * words.len(), output(&mut late));
    let written = enqueue!(clEnqueueWriteBuffer(*first, *buffer, CL_FALSE, 0, len, from), [*gate]);
    let added =
        launch_after(&second, worker.kernel("add").set(0, *buffer).set(1, 1), words.len(), &[*written]);
    ok!(clSetEventCallback(*added, CL_COMPLETE, Some(send_status), reply(&sender)));
    late.copy_from_slice(&plus(&words, 10));
    ok!(clSetUserEventStatus(*gate, status));
    let heard = heard.recv().unwrap();
    ok!(clFinish(*first));
    (words, read_through(&second, &buffer), heard)
}

fn gated(worker: &mut Worker<'_>) {
    let (before, after, heard) = pass_gate(worker, CL_COMPLETE);
    assert_eq!(heard, CL_COMPLETE);
    same(&after, &plus(&before, 11));
}

fn failed_gate(worker: &mut Worker<'_>) {
    let (before, after, heard) = pass_gate(worker, -100);
    assert_eq!(heard, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    same(&after, &before);
}

/// Releases everything while its commands are in flight, and waits for none of them.
fn abandon(worker: &mut Worker<'_>) {
    let (queue, words, (sender, ended)) = (worker.queue(0), worker.words(10), mpsc::channel());
    let (buffer, add, mut back) = (worker.buffer(&words), worker.kernel("add"), vec![0; words.len()]);
    ok!(clSetMemObjectDestructorCallback(*buffer, Some(send_end), reply(&sender)));
    (0..20).for_each(|_| drop(launch_after(&queue, add.set(0, *buffer).set(1, 1), words.len(), &[])));
    enqueue!(clEnqueueReadBuffer(*queue, *buffer, CL_FALSE, 0, 4 * words.len(), output(&mut back)));
    drop((queue, buffer, add));
    ended.recv().unwrap();
    same(&back, &plus(&words, 20));
}

fn print(worker: &mut Worker<'_>) {
    let (number, items) = (worker.random.u32(1..), worker.random.usize(1..5));
    launch_after(&worker.rig.queue, worker.kernel("print").set(0, number), items, &[]).wait();
    worker.totals.printed.fetch_add(u64::from(number) * items as u64, Ordering::Relaxed);
}

fn native(worker: &mut Worker<'_>) {
    extern "C" fn invert(block: *mut c_void) {
        // SAFETY: the block holds the address of a buffer of at least one word.
        unsafe { **block.cast::<*mut u32>() ^= u32::MAX };
    }
    let (queue, mut words) = (worker.queue(0), worker.words(12));
    let device = ask!(clGetCommandQueueInfo(*queue, CL_QUEUE_DEVICE)).handle();
    let able: cl_bitfield = ask!(clGetDeviceInfo(device, CL_DEVICE_EXECUTION_CAPABILITIES)).get();
    let buffer = worker.buffer(&words);
    if able & CL_EXEC_NATIVE_KERNEL != 0 {
        let block = input(&*buffer);
        enqueue!(clEnqueueNativeKernel(*queue, Some(invert), block, 8, 1, &*buffer, &block.cast_const()));
        words[0] ^= u32::MAX;
    }
    same(&read_through(&queue, &buffer), &words);
}

fn image(worker: &mut Worker<'_>) {
    let (rig, row, height) = (worker.rig, worker.words(6), worker.random.usize(1..32));
    let rows = Vec::from_iter((0..height as u32).map(|index| plus(&row, index)));
    let (extent, zero) = ([row.len(), height, 1], [0; 3].as_ptr());
    let from = rig.image(CL_MEM_READ_ONLY, RGBA8, flat(row.len(), height), &rows.concat());
    let [to, copy] = [(); 2].map(|()| rig.image::<u32>(0, RGBA8, flat(row.len(), height), &[]));
    let sampler =
        new!(clCreateSampler(*rig.context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST), clReleaseSampler);
    rig.launch(worker.kernel("flip").set(0, *from).set(1, *sampler).set(2, *to), &extent[..2], &[]);
    enqueue!(clEnqueueCopyImage(*rig.queue, *to, *copy, zero, zero, extent.as_ptr()));
    same(&pixels(&rig.queue, &copy, extent), &Vec::<u32>::from_iter(rows.into_iter().rev().flatten()));
}

fn shared(worker: &mut Worker<'_>) {
    let (queue, words, add) = (worker.queue(0), worker.words(16), worker.kernel("add"));
    let (len, items) = (4 * words.len(), words.len().min(1000));
    let start = call!(clSVMAlloc(*worker.rig.context, CL_MEM_READ_WRITE, len, 0));
    enqueue!(clEnqueueSVMMemcpy(*queue, CL_FALSE, start, input(&*words), len));
    ok!(clSetKernelArgSVMPointer(*add, 0, start));
    launch_after(&queue, add.set(1, 5), items, &[]);
    enqueue!(clEnqueueSVMMap(*queue, CL_TRUE, CL_MAP_READ, start, len));
    // SAFETY: the words are mapped until the unmap.
    let mapped: &[u32] = unsafe { slice::from_raw_parts(start.cast(), words.len()) };
    assert!(mapped == [&plus(&words[..items], 5), &words[items..]].concat());
    enqueue!(clEnqueueSVMUnmap(*queue, start)).wait();
    call!(clSVMFree(*worker.rig.context, start));
}
