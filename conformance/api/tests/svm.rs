//! Shared virtual memory.

use std::ffi::c_void;
use std::slice;

use crate::support::*;

/// An allocation of `u32`s, freed when it is dropped.
struct Shared<'a>(&'a Rig, *mut c_void, usize);

impl<'a> Shared<'a> {
    fn new(rig: &'a Rig, contents: &[u32]) -> Self {
        let size = size_of_val(contents);
        let shared = Self(rig, call!(clSVMAlloc(*rig.context, CL_MEM_READ_WRITE, size, 0)), size);
        assert!(!shared.1.is_null() && shared.1.addr().is_multiple_of(128));
        shared.mapped(&rig.queue, CL_MAP_WRITE_INVALIDATE_REGION, |words| words.copy_from_slice(contents));
        shared
    }

    fn mapped<T>(&self, queue: &Owned, flags: cl_map_flags, body: impl FnOnce(&mut [u32]) -> T) -> T {
        let map = enqueue!(clEnqueueSVMMap(**queue, CL_TRUE, flags, self.1, self.2));
        assert_eq!(map.command(), CL_COMMAND_SVM_MAP);
        let result = body(call!(slice::from_raw_parts_mut(self.1.cast(), self.2 / 4)));
        enqueue!(clEnqueueSVMUnmap(**queue, self.1)).wait();
        result
    }

    fn read(&self) -> Vec<u32> {
        self.mapped(&self.0.queue, CL_MAP_READ, |words| words.to_vec())
    }

    fn at(&self, word: usize) -> *mut c_void {
        self.1.wrapping_byte_add(4 * word)
    }
}

impl Drop for Shared<'_> {
    fn drop(&mut self) {
        call!(clSVMFree(*self.0.context, self.1));
    }
}

fn reaches_all_memory() -> bool {
    device_info(CL_DEVICE_SVM_CAPABILITIES).get::<u64>() & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0
}

#[test]
fn every_device_follows_a_pointer_that_the_host_stored() {
    for devices in [vec![device()], devices()] {
        let rig = Rig::with(&devices);
        let kernel =
            rig.kernel("kernel void k(global ulong *p) { ((global uint *)*p)[get_global_id(0)] += 3; }");
        // One allocation is cut from a slab, and the other has pages of its own.
        let values = Shared::new(&rig, &vec![1; 100_000]);
        let target = values.at(10).addr();
        let pointer = Shared::new(&rig, &[target as u32, (target >> 32) as u32]);
        ok!(clSetKernelArgSVMPointer(*kernel, 0, pointer.1));
        ok!(clSetKernelExecInfo(*kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, input(&values.1)));
        for &device in &devices {
            let queue = rig.queue_on(device, 0);
            launch_after(&queue, &kernel, 64, &[]);
            values.mapped(&queue, CL_MAP_READ | CL_MAP_WRITE, |words| words[10] += 100);
        }
        let (mut expected, rounds) = (vec![1; 100_000], devices.len() as u32);
        expected[10..74].fill(1 + 3 * rounds);
        expected[10] += 100 * rounds;
        same(&values.read(), &expected);
    }
}

#[test]
fn copies_and_fills_wait_for_their_gate_and_take_any_two_ends() {
    let rig = Rig::new();
    let (queue, gate) = (*rig.queue, rig.gate());
    let (first, second) = (Shared::new(&rig, &[0; 8]), Shared::new(&rig, &[0; 8]));
    let (mut source, mut middle, mut last) = ([0_u32; 4], [0_u32; 8], [0_u32; 8]);
    enqueue!(clEnqueueSVMMemcpy(queue, CL_FALSE, first.at(1), output(&mut source), 16), [*gate]);
    enqueue!(clEnqueueSVMMemFill(queue, first.at(4), input(&[7_u32, 8]), 8, 16));
    enqueue!(clEnqueueSVMMemcpy(queue, CL_FALSE, second.1, first.1, 32));
    enqueue!(clEnqueueSVMMemcpy(queue, CL_FALSE, output(&mut middle), second.1, 32));
    let end = enqueue!(clEnqueueSVMMemcpy(queue, CL_FALSE, output(&mut last), output(&mut middle), 32));
    call!(source.as_mut_ptr().cast::<[u32; 4]>().write_volatile([1, 2, 3, 4]));
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    end.wait();
    assert_eq!((last, end.command()), ([0, 1, 2, 3, 7, 8, 7, 8], CL_COMMAND_SVM_MEMCPY));
}

#[test]
fn a_buffer_made_on_an_allocation_is_the_same_memory() {
    let rig = Rig::new();
    let shared = Shared::new(&rig, &[5; 64]);
    let buffer = new!(clCreateBuffer(*rig.context, CL_MEM_USE_HOST_PTR, 128, shared.1), clReleaseMemObject);
    for memory in [&buffer, &sub_buffer(&buffer, 0, 0, 64)] {
        assert_eq!(ask!(clGetMemObjectInfo(**memory, CL_MEM_USES_SVM_POINTER)).get::<cl_bool>(), CL_TRUE);
    }
    rig.launch(rig.kernel(ADD).set(0, *buffer).set(1, 2), &[32], &[]);
    same(&shared.read(), &[[7; 32], [5; 32]].concat());
    creates!(CL_INVALID_BUFFER_SIZE, clCreateBuffer(*rig.context, CL_MEM_USE_HOST_PTR, 260, shared.1));
}

#[test]
fn small_allocations_are_aligned_and_do_not_overlap() {
    let rig = Rig::new();
    let all: Vec<_> = (1..=40).map(|n| Shared::new(&rig, &vec![n; 777 * n as usize])).collect();
    (1..).zip(&all).for_each(|(n, shared)| same(&shared.read(), &vec![n; 777 * n as usize]));
    let aligned = Shared(&rig, call!(clSVMAlloc(*rig.context, 0, 1, 4096)), 1);
    assert!(!aligned.1.is_null() && aligned.1.addr().is_multiple_of(4096));
}

#[test]
fn an_enqueued_free_comes_after_the_commands_before_it() {
    extern "C" fn note(_: cl_command_queue, count: cl_uint, _: *const *const c_void, calls: *mut c_void) {
        Calls::record(calls, count);
    }
    let (rig, calls) = (Rig::new(), Calls::new());
    let (pointer, gate, mut got) = (call!(clSVMAlloc(*rig.context, 0, 4, 0)), rig.gate(), [0]);
    enqueue!(clEnqueueSVMMemFill(*rig.queue, pointer, input(&9), 4, 4), [*gate]);
    enqueue!(clEnqueueSVMFree(*rig.queue, 1, &pointer.cast_const(), Some(note), calls.data()));
    enqueue!(clEnqueueSVMMemcpy(*rig.queue, CL_FALSE, output(&mut got), pointer, 4));
    let freed = enqueue!(clEnqueueSVMFree(*rig.queue, 1, &pointer.cast_const(), None, null_mut()));
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    freed.wait();
    assert_eq!((got, calls.awaited(1), freed.command()), ([9], vec![1], CL_COMMAND_SVM_FREE));
}

#[test]
fn a_fine_grained_buffer_needs_no_map() {
    let rig = Rig::new();
    let (kernel, start) =
        (rig.kernel(ADD), call!(clSVMAlloc(*rig.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 4000, 0)));
    let shared = Shared(&rig, start, 4000);
    ok!(clSetKernelArgSVMPointer(*kernel, 0, shared.1));
    for round in 1..4_u32 {
        call!(slice::from_raw_parts_mut(start.cast(), 1000)).fill(10 * round);
        launch_after(&rig.queue, kernel.set(1, round), 1000, &[]).wait();
        same(call!(slice::from_raw_parts(start.cast(), 1000)), &[11 * round; 1000]);
    }
}

#[test]
fn the_cpu_works_on_any_host_memory_without_a_map() {
    let rig = Rig::new();
    let fine = call!(clSVMAlloc(*rig.context, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 4, 0));
    assert_eq!(fine.is_null(), !reaches_all_memory());
    call!(clSVMFree(*rig.context, fine));
    if !reaches_all_memory() {
        return skip("the device has only coarse-grained SVM");
    }
    let (kernel, mut words) = (rig.kernel(ADD), [0_u32; 4]);
    enqueue!(clEnqueueSVMMemFill(*rig.queue, output(&mut words), input(&5), 4, 12));
    ok!(clSetKernelArgSVMPointer(**kernel.set(1, 2), 0, output(&mut words)));
    launch_after(&rig.queue, &kernel, 4, &[]).wait();
    assert_eq!(words, [7, 7, 7, 2]);
}

#[test]
fn bad_arguments_are_refused() {
    let rig = Rig::new();
    let (queue, shared, kernel) = (*rig.queue, Shared::new(&rig, &[0; 8]), rig.kernel(ADD));
    for (flags, size, align) in
        [(0, 0, 0), (0, usize::MAX, 0), (0, 4, 3), (CL_MEM_SVM_ATOMICS, 4, 0), (3, 4, 0)]
    {
        assert!(call!(clSVMAlloc(*rig.context, flags, size, align)).is_null());
    }
    refused!(CL_MEM_COPY_OVERLAP, clEnqueueSVMMemcpy(queue, CL_TRUE, shared.at(1), shared.1, 8));
    refused!(CL_INVALID_VALUE, clEnqueueSVMMemcpy(queue, CL_TRUE, shared.at(6), input(&[0; 3]), 12));
    refused!(CL_INVALID_VALUE, clEnqueueSVMMemFill(queue, shared.at(1), input(&0_u64), 8, 8));
    refused!(CL_INVALID_VALUE, clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared.1, 33));
    refused!(CL_INVALID_VALUE, clEnqueueSVMUnmap(queue, shared.1));
    gives!(CL_INVALID_ARG_VALUE, clSetKernelArgSVMPointer(*kernel, 1, shared.1));
    gives!(CL_INVALID_ARG_INDEX, clSetKernelArgSVMPointer(*kernel, 2, shared.1));
    gives!(CL_INVALID_VALUE, clSetKernelExecInfo(*kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, 7, input(&shared.1)));
}
