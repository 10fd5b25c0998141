//! Contexts that hold every device.

use std::ffi::c_void;

use crate::support::*;

#[test]
fn a_buffer_follows_its_commands_from_device_to_device() {
    let Some((rig, queues)) = all_devices() else { return };
    let kernel = rig.kernel(ADD);
    for gated in [false, true] {
        let (buffer, gate) = (rig.buffer(&[0_u32; 1000]), rig.gate());
        let mut last = enqueue!(clEnqueueMarkerWithWaitList(*rig.queue), [*gate][..usize::from(gated)]);
        for (n, queue) in (1..=10).zip(queues.iter().cycle()) {
            last = launch_after(queue, kernel.set(0, *buffer).set(1, n), 1000, &[*last]);
        }
        ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
        last.wait();
        for queue in &queues {
            same(&read_through::<u32>(queue, &buffer), &[55; 1000]);
        }
    }
}

#[test]
fn devices_write_their_own_sub_buffers_at_once() {
    let Some((rig, queues)) = all_devices() else { return };
    let (parent, kernel) = (rig.buffer(&vec![100_u32; 64 * queues.len()]), rig.kernel(ADD));
    let parts: Vec<_> = (0..queues.len()).map(|index| sub_buffer(&parent, 0, index * 256, 256)).collect();
    let launch = |(index, part): (usize, &Owned)| {
        launch_after(&queues[index], kernel.set(0, **part).set(1, index as u32), 64, &[])
    };
    parts.iter().enumerate().map(launch).collect::<Vec<_>>().iter().for_each(Owned::wait);
    let expected: Vec<u32> = (0..queues.len() as u32).flat_map(|index| [100 + index; 64]).collect();
    same(&rig.read(&parent), &expected);
}

#[test]
fn a_copy_reads_what_another_device_wrote() {
    let Some((rig, queues)) = all_devices() else { return };
    for (round, (writer, copier)) in (1..).zip(queues.iter().zip(queues.iter().cycle().skip(1))) {
        let data = noise(20_001, round);
        let (from, to) = (rig.buffer(&[0_u8; 20_001]), rig.buffer(&[0_u8; 20_001]));
        let written =
            enqueue!(clEnqueueWriteBuffer(**writer, *from, CL_FALSE, 0, data.len(), input(&data[..])));
        let copied = enqueue!(clEnqueueCopyBuffer(**copier, *from, *to, 0, 0, data.len()), [*written]);
        enqueue!(clEnqueueMigrateMemObjects(**writer, 1, &*to, 0), [*copied]);
        same(&read_through(writer, &to), &data);
    }
}

#[test]
fn a_program_runs_only_where_it_was_built() {
    let Some((rig, queues)) = all_devices() else { return };
    let (program, devices) = (rig.source("kernel void k() {}"), devices());
    ok!(clBuildProgram(*program, 1, &devices[1], null(), None, null_mut()));
    let sizes = ask!(clGetProgramInfo(*program, CL_PROGRAM_BINARY_SIZES)).list::<usize>();
    assert!(sizes.len() == devices.len() && sizes[0] == 0 && sizes[1] > 0);
    let kernel = kernel_of(&program);
    refused!(CL_INVALID_PROGRAM_EXECUTABLE, clEnqueueTask(*queues[0], *kernel));
    enqueue!(clEnqueueTask(*queues[1], *kernel)).wait();
    unanswered!(CL_INVALID_DEVICE, clGetKernelWorkGroupInfo(*kernel, null_mut(), CL_KERNEL_WORK_GROUP_SIZE));
    creates!(CL_INVALID_DEVICE, clCreateCommandQueue(*Rig::with(&devices[..1]).context, devices[1], 0));
}

#[test]
fn a_kernel_must_have_the_same_arguments_on_every_device() {
    let Some((rig, _)) = all_devices() else { return };
    let program = rig.source("kernel void k(T n) {}");
    for (device, options) in devices().iter().zip([c"-DT=int", c"-DT=long"]) {
        ok!(clBuildProgram(*program, 1, device, options.as_ptr(), None, null_mut()));
    }
    creates!(CL_INVALID_KERNEL_DEFINITION, clCreateKernel(*program, c"k".as_ptr()));
}

extension_functions! {
    clEnqueueCopyBufferP2PAMD(
        queue: cl_command_queue, from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize,
        count: cl_uint, after: *const cl_event, event: *mut cl_event
    ) -> cl_int;
}

#[test]
fn a_buffer_is_copied_to_one_of_any_other_context() {
    let (rig, bytes) = (Rig::new(), noise(100_000, 5));
    let from = rig.buffer(&bytes);
    for other in devices().into_iter().map(|device| Rig::with(&[device])).chain([Rig::with(&devices())]) {
        let to = other.buffer(&[0_u8; 100_000]);
        enqueue!(clEnqueueCopyBufferP2PAMD(*rig.queue, *from, *to, 1, 7, 90_000)).wait();
        same(&other.read::<u8>(&to), &[&[0; 7], &bytes[1..90_001], &[0; 9993]].concat());
        refused!(CL_INVALID_VALUE, clEnqueueCopyBufferP2PAMD(*rig.queue, *from, *to, 0, 1, 100_000));
    }
    let peers = device_info(0x4089).handles();
    assert!(peers.len() == device_info(0x4088).get::<u32>() as usize && !peers.contains(&device()));
}
