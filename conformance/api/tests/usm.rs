//! Unified shared memory, buffers' device addresses, and the host's access to program variables.

use std::ffi::c_void;
use std::time::Duration;
use std::{slice, thread};

use crate::support::*;

const ALLOC_FLAGS: u64 = 0x4195;
const ALLOC_TYPE: cl_uint = 0x419A;
const ALLOC_BASE: cl_uint = 0x419B;
const ALLOC_SIZE: cl_uint = 0x419C;
const ALLOC_DEVICE: cl_uint = 0x419D;
const UNKNOWN: cl_uint = 0x4196;
const INDIRECT_DEVICE_ACCESS: cl_uint = 0x4201;
const PRIVATE_ADDRESS: u64 = 0x5000;
const DEVICE_ADDRESS: cl_uint = 0x5001;
const DEVICE_POINTERS: cl_uint = 0x5002;

/// A host, a device and a shared allocation, in the order of their types' numbers.
fn each_kind(rig: &Rig, size: usize, align: cl_uint) -> [*mut c_void; 3] {
    [
        creates!(CL_SUCCESS, clHostMemAllocINTEL(*rig.context, null(), size, align)),
        creates!(CL_SUCCESS, clDeviceMemAllocINTEL(*rig.context, rig.device, null(), size, align)),
        creates!(CL_SUCCESS, clSharedMemAllocINTEL(*rig.context, rig.device, null(), size, align)),
    ]
}

fn add(queue: &Owned, kernel: &Owned, pointer: *mut c_void, count: usize, after: &[cl_event]) -> Owned {
    ok!(clSetKernelArgMemPointerINTEL(**kernel, 0, pointer));
    launch_after(queue, kernel, count, after)
}

#[test]
fn each_kind_is_filled_changed_by_a_kernel_and_copied_to_the_others() {
    let rig = Rig::new();
    let (queue, kernel) = (&rig.queue, rig.kernel(ADD));
    kernel.set(1, 1);
    for count in [3, 70_000] {
        let [host, device, shared] = each_kind(&rig, 4 * count, 0);
        enqueue!(clEnqueueMemFillINTEL(**queue, host, input(&10), 4, 4 * count));
        for (from, to) in [(host, device), (device, shared), (shared, host)] {
            add(queue, &kernel, from.wrapping_byte_add(4), count - 1, &[]);
            enqueue!(clEnqueueMemcpyINTEL(**queue, CL_FALSE, to, from, 4 * count));
        }
        ok!(clFinish(**queue));
        let expected = |value| [vec![10], vec![value; count - 1]].concat();
        same(call!(slice::from_raw_parts(host.cast::<u32>(), count)), &expected(13));
        same(&words_at(queue, device, count), &expected(12));
        for pointer in [host, device, shared] {
            ok!(clMemFreeINTEL(*rig.context, pointer));
        }
    }
}

#[test]
fn an_allocation_is_aligned_and_is_described_from_any_of_its_bytes() {
    let rig = Rig::new();
    let ask = |pointer, name| ask!(clGetMemAllocInfoINTEL(*rig.context, pointer, name));
    for (size, align) in [(100, 0), (100, 4096), (100, 65536), (300_000, 65536)] {
        for (kind, start) in (UNKNOWN + 1..).zip(each_kind(&rig, size, align)) {
            let (last, device) = (
                start.wrapping_byte_add(size - 1),
                if kind == UNKNOWN + 1 { null_mut() } else { rig.device },
            );
            assert!(start.addr().is_multiple_of(align.max(128) as usize));
            assert_eq!((ask(last, ALLOC_TYPE).get(), ask(last, ALLOC_SIZE).get()), (kind, size));
            assert_eq!([ask(last, ALLOC_BASE).handle(), ask(last, ALLOC_DEVICE).handle()], [start, device]);
        }
    }
    assert_eq!((ask(input(&0), ALLOC_TYPE).get(), ask(input(&0), ALLOC_SIZE).get()), (UNKNOWN, 0_usize));
}

#[test]
fn bad_sizes_properties_and_pointers_are_refused() {
    let rig = Rig::new();
    let (context, queue) = (*rig.context, *rig.queue);
    creates!(CL_INVALID_BUFFER_SIZE, clHostMemAllocINTEL(context, null(), 0, 0));
    creates!(CL_INVALID_BUFFER_SIZE, clDeviceMemAllocINTEL(context, rig.device, null(), usize::MAX, 0));
    creates!(CL_INVALID_VALUE, clHostMemAllocINTEL(context, null(), 8, 24));
    creates!(CL_INVALID_DEVICE, clDeviceMemAllocINTEL(context, null_mut(), null(), 8, 0));
    for properties in [[ALLOC_FLAGS, 2, 0], [ALLOC_FLAGS, 8, 0], [1, 1, 0]] {
        creates!(CL_INVALID_PROPERTY, clHostMemAllocINTEL(context, properties.as_ptr(), 8, 0));
    }
    let pointer = rig.on_device(&[0_u8; 64]);
    refused!(CL_INVALID_VALUE, clEnqueueMemcpyINTEL(queue, CL_TRUE, pointer, input(&[0_u8; 65]), 65));
    refused!(
        CL_MEM_COPY_OVERLAP,
        clEnqueueMemcpyINTEL(queue, CL_TRUE, pointer, pointer.wrapping_byte_add(4), 8)
    );
    gives!(CL_INVALID_VALUE, clMemFreeINTEL(context, pointer.wrapping_byte_add(4)));
    gives!(CL_INVALID_VALUE, clMemFreeINTEL(context, input(&0)));
    ok!(clMemFreeINTEL(context, null_mut()));
    ok!(clMemFreeINTEL(context, pointer));
    gives!(CL_INVALID_VALUE, clMemBlockingFreeINTEL(context, pointer));
}

#[test]
fn a_device_allocation_is_a_buffers_host_pointer_and_the_other_side_of_its_reads_and_writes() {
    let rig = Rig::new();
    let (pointer, buffer) = (rig.on_device(&[1_u32, 2, 3, 4]), rig.buffer(&[0_u32; 2]));
    enqueue!(clEnqueueWriteBuffer(*rig.queue, *buffer, CL_FALSE, 0, 8, pointer.wrapping_byte_add(8)));
    enqueue!(clEnqueueReadBuffer(*rig.queue, *buffer, CL_FALSE, 4, 4, pointer));
    let over = new!(clCreateBuffer(*rig.context, CL_MEM_USE_HOST_PTR, 16, pointer), clReleaseMemObject);
    rig.launch(rig.kernel(ADD).set(0, *over).set(1, 10), &[4], &[]);
    assert_eq!(ask!(clGetMemObjectInfo(*over, CL_MEM_HOST_PTR)).handle(), pointer);
    assert_eq!(words_at(&rig.queue, pointer, 4), [14, 12, 13, 14]);
}

#[test]
fn a_blocking_free_waits_for_the_allocations_users_and_not_for_an_unrelated_gate() {
    let rig = Rig::new();
    let (kernel, gate) = (rig.kernel(ADD), rig.gate());
    let [used, unused] = [(); 2].map(|()| rig.on_device(&[0_u32; 40_000]));
    let launch = add(&rig.queue, kernel.set(1, 1), used, 40_000, &[*gate]);
    ok!(clMemBlockingFreeINTEL(*rig.context, unused));
    thread::scope(|scope| {
        scope.spawn(|| ok!(clSetUserEventStatus(*gate, CL_COMPLETE)));
        ok!(clMemBlockingFreeINTEL(*rig.context, used));
    });
    launch.wait();
}

#[test]
fn a_blocking_free_waits_for_a_read_into_the_allocation() {
    let rig = Rig::new();
    let buffer = rig.buffer(&[7_u32; 40_000]);
    for pointer in each_kind(&rig, 160_000, 0) {
        let gate = rig.gate();
        let read = enqueue!(clEnqueueReadBuffer(*rig.queue, *buffer, CL_FALSE, 0, 160_000, pointer), [*gate]);
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(20));
                ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
            });
            ok!(clMemBlockingFreeINTEL(*rig.context, pointer));
            assert_eq!(read.status(), CL_COMPLETE);
        });
    }
}

#[test]
fn a_blocking_free_waits_for_a_kernel_that_follows_stored_pointers() {
    for is_listed in [false, true] {
        let rig = Rig::new();
        let kernel = rig.kernel(
            "kernel void k(global ulong *table) { ((global uint *)table[0])[get_global_id(0)] += 5; }",
        );
        let (inner, gate) = (rig.on_device(&[1_u32; 40_000]), rig.gate());
        if is_listed {
            ok!(clSetKernelExecInfo(*kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, input(&inner.addr())));
        } else {
            ok!(clSetKernelExecInfo(*kernel, INDIRECT_DEVICE_ACCESS, 4, input(&CL_TRUE)));
        }
        let table = rig.on_device(&[inner.addr()]);
        add(&rig.queue, &kernel, table, 40_000, &[]);
        assert_eq!(words_at(&rig.queue, inner, 2), [6, 6]);
        let launch = add(&rig.queue, &kernel, table, 40_000, &[*gate]);
        thread::scope(|scope| {
            scope.spawn(|| ok!(clSetUserEventStatus(*gate, CL_COMPLETE)));
            ok!(clMemBlockingFreeINTEL(*rig.context, inner));
            assert_eq!(launch.status(), CL_COMPLETE);
        });
    }
}

#[test]
fn every_queue_copies_and_fills_the_allocations_of_every_device() {
    let Some((rig, queues)) = all_devices() else { return };
    let (kernel, count) = (rig.kernel(ADD), 300_000);
    let allocate =
        |device| creates!(CL_SUCCESS, clDeviceMemAllocINTEL(*rig.context, device, null(), 4 * count, 0));
    let pointers: Vec<_> = devices().into_iter().map(allocate).collect();
    for (value, queue) in (1_u32..).zip(&queues) {
        enqueue!(clEnqueueMemFillINTEL(**queue, pointers[0], input(&value), 4, 4 * count)).wait();
        for (owner, pair) in queues.iter().zip(pointers.windows(2)) {
            let added = add(owner, kernel.set(1, 10), pair[0], 100, &[]);
            enqueue!(clEnqueueMemcpyINTEL(**queue, CL_TRUE, pair[1], pair[0], 4 * count), [*added]);
        }
        let expected = [vec![value + 10 * (queues.len() as u32 - 1); 100], vec![value; count - 100]].concat();
        same(&words_at(queue, pointers[pointers.len() - 1], count), &expected);
    }
}

#[test]
fn a_buffers_address_works_as_an_argument_and_stored_in_memory_on_each_device() {
    let rig = Rig::with(&devices());
    let buffer = rig.buffer_of(&[PRIVATE_ADDRESS, 1], 1024);
    enqueue!(clEnqueueFillBuffer(*rig.queue, *buffer, input(&0), 4, 0, 1024)).wait();
    let addresses = ask!(clGetMemObjectInfo(*buffer, DEVICE_ADDRESS)).list::<u64>();
    let of_part = ask!(clGetMemObjectInfo(*sub_buffer(&buffer, 0, 128, 4), DEVICE_ADDRESS)).list::<u64>();
    assert_eq!((addresses.len(), of_part[0]), (devices().len(), addresses[0] + 128));
    let (direct, indirect) =
        (rig.kernel(ADD), rig.kernel("kernel void k(ulong at) { *(global uint *)at += 10; }"));
    for (device, address) in devices().into_iter().zip(&addresses) {
        let queue = rig.queue_on(device, 0);
        ok!(clSetKernelArgDevicePointerEXT(**direct.set(1, 1), 0, address + 4));
        launch_after(&queue, &direct, 1, &[]).wait();
        ok!(clSetKernelExecInfo(*indirect, DEVICE_POINTERS, 8, input(address)));
        launch_after(&queue, indirect.set(0, address + 8), 1, &[]).wait();
    }
    let times = addresses.len() as u32;
    assert_eq!(rig.read::<u32>(&buffer)[..4], [0, times, 10 * times, 0]);
    unanswered!(CL_INVALID_OPERATION, clGetMemObjectInfo(*rig.buffer(&[0]), DEVICE_ADDRESS));
    gives!(CL_INVALID_ARG_INDEX, clSetKernelArgDevicePointerEXT(*direct, 1, 0));
}

#[test]
fn the_host_writes_a_variable_that_no_kernel_writes_and_reads_one_that_no_kernel_reads() {
    let rig = Rig::new();
    let source = "global int factors[2] = {2, 3}, product; static global int hidden;
        kernel void k(global int *p) { product = *p = factors[0] * factors[1] + hidden; }";
    let (program, queue, mut read) = (rig.build(rig.source(source), "-cl-std=CL3.0"), *rig.queue, [0]);
    assert_eq!(rig.result(&program), 6);
    enqueue!(clEnqueueWriteGlobalVariableINTEL(
        queue,
        *program,
        c"factors".as_ptr(),
        CL_FALSE,
        4,
        4,
        input(&7)
    ));
    assert_eq!(rig.result(&program), 14);
    let to = output(&mut read);
    enqueue!(clEnqueueReadGlobalVariableINTEL(queue, *program, c"product".as_ptr(), CL_TRUE, 4, 0, to));
    assert_eq!(read, [14]);
    refused!(
        CL_INVALID_VALUE,
        clEnqueueReadGlobalVariableINTEL(queue, *program, c"product".as_ptr(), CL_TRUE, 4, 1, to)
    );
    refused!(
        CL_INVALID_ARG_VALUE,
        clEnqueueReadGlobalVariableINTEL(queue, *program, c"hidden".as_ptr(), CL_TRUE, 4, 0, to)
    );
}
