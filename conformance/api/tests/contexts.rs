//! Contexts and queues, and the handles that name them.

use crate::support::*;

#[test]
fn a_context_reports_what_it_was_made_from() {
    let properties = [CL_CONTEXT_PLATFORM as isize, platform() as isize, 0];
    let twice = [device(); 2];
    let context =
        new!(clCreateContext(properties.as_ptr(), 2, twice.as_ptr(), None, null_mut()), clReleaseContext);
    assert_eq!(ask!(clGetContextInfo(*context, CL_CONTEXT_PROPERTIES)).list::<isize>(), properties);
    assert_eq!(ask!(clGetContextInfo(*context, CL_CONTEXT_DEVICES)).handles(), [device()]);
    assert_eq!(ask!(clGetContextInfo(*context, CL_CONTEXT_NUM_DEVICES)).get::<u32>(), 1);
    let all = new!(clCreateContextFromType(null(), CL_DEVICE_TYPE_ALL, None, null_mut()), clReleaseContext);
    assert_eq!(ask!(clGetContextInfo(*all, CL_CONTEXT_DEVICES)).handles(), devices());
    assert_eq!(ask!(clGetContextInfo(*all, CL_CONTEXT_PROPERTIES)).0, []);
}

#[test]
fn bad_contexts_are_refused() {
    let ours = [CL_CONTEXT_PLATFORM as isize, platform() as isize];
    let sync = CL_CONTEXT_INTEROP_USER_SYNC as isize;
    for extra in [[0x7777, 1], ours, [sync, 2]] {
        let properties = [&ours[..], &extra, &[0]].concat();
        creates!(CL_INVALID_PROPERTY, clCreateContext(properties.as_ptr(), 1, &device(), None, null_mut()));
    }
    creates!(CL_INVALID_VALUE, clCreateContext(null(), 1, &device(), None, input(&1)));
    creates!(
        CL_INVALID_DEVICE,
        clCreateContext(null(), 2, [device(), platform()].as_ptr(), None, null_mut())
    );
    creates!(CL_INVALID_DEVICE_TYPE, clCreateContextFromType(null(), 0, None, null_mut()));
    creates!(CL_DEVICE_NOT_FOUND, clCreateContextFromType(null(), CL_DEVICE_TYPE_CUSTOM, None, null_mut()));
}

#[test]
fn a_handle_of_another_kind_is_refused() {
    let rig = Rig::new();
    let (buffer, program, kernel, event) = (rig.buffer(&[0]), rig.source(ADD), rig.kernel(ADD), rig.gate());
    let kinds: [(_, unsafe extern "system" fn(_) -> _, _); 6] = [
        (*rig.context, clRetainContext, CL_INVALID_CONTEXT),
        (*rig.queue, clFinish, CL_INVALID_COMMAND_QUEUE),
        (*buffer, clReleaseMemObject, CL_INVALID_MEM_OBJECT),
        (*program, clRetainProgram, CL_INVALID_PROGRAM),
        (*kernel, clReleaseKernel, CL_INVALID_KERNEL),
        (*event, clRetainEvent, CL_INVALID_EVENT),
    ];
    for (right, function, code) in kinds {
        let handles = kinds.iter().map(|kind| kind.0).chain([platform(), device(), null_mut()]);
        for wrong in handles.filter(|&handle| handle != right) {
            gives!(code, function(wrong));
        }
    }
    // Another vendor's object starts with another table.
    refused!(CL_INVALID_MEM_OBJECT, clEnqueueFillBuffer(*rig.queue, input(&[1_usize]), input(&0), 4, 0, 4));
}

#[test]
fn a_queue_keeps_its_released_context_usable() {
    let Rig { queue, context, .. } = Rig::new();
    drop(context);
    let context = ask!(clGetCommandQueueInfo(*queue, CL_QUEUE_CONTEXT)).handle();
    gives!(CL_INVALID_CONTEXT, clReleaseContext(context));
    ok!(clRetainContext(context));
    let context = Owned::new(context, clReleaseContext);
    drop(queue);
    assert_eq!(ask!(clGetContextInfo(*context, CL_CONTEXT_REFERENCE_COUNT)).get::<u32>(), 1);
    new!(clCreateBuffer(*context, 0, 4, null_mut()), clReleaseMemObject);
}

#[test]
fn a_context_ends_after_its_last_object_and_calls_back_in_reverse() {
    extern "C" fn second(_: cl_context, calls: *mut c_void) {
        Calls::record(calls, 2);
    }
    let (rig, calls) = (Rig::new(), Calls::new());
    let (buffer, handle) = (rig.buffer(&[0]), *rig.context);
    gives!(CL_INVALID_VALUE, clSetContextDestructorCallback(handle, None, null_mut()));
    ok!(clSetContextDestructorCallback(handle, Some(record_handle), calls.data()));
    ok!(clSetContextDestructorCallback(handle, Some(second), calls.data()));
    let _alive = watchdog();
    drop(rig);
    assert_eq!(calls.awaited(0), []);
    drop(buffer);
    assert_eq!(calls.awaited(2), [2, handle as i64]);
}

#[test]
fn a_queue_reports_what_it_was_made_from() {
    let rig = Rig::new();
    let flags = CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let properties = [CL_QUEUE_PROPERTIES.into(), flags, 0];
    let queue = new!(
        clCreateCommandQueueWithProperties(*rig.context, device(), properties.as_ptr()),
        clReleaseCommandQueue
    );
    assert_eq!(ask!(clGetCommandQueueInfo(*queue, CL_QUEUE_PROPERTIES)).get::<u64>(), flags);
    assert_eq!(ask!(clGetCommandQueueInfo(*queue, CL_QUEUE_PROPERTIES_ARRAY)).list::<u64>(), properties);
    assert_eq!(ask!(clGetCommandQueueInfo(*queue, CL_QUEUE_DEVICE)).handle(), device());
    assert_eq!(ask!(clGetCommandQueueInfo(*rig.queue, CL_QUEUE_PROPERTIES_ARRAY)).0, []);
    unanswered!(CL_INVALID_COMMAND_QUEUE, clGetCommandQueueInfo(*queue, CL_QUEUE_SIZE));
}

#[test]
fn bad_queues_are_refused() {
    let rig = Rig::new();
    let (flags, size) = (CL_QUEUE_PROPERTIES.into(), CL_QUEUE_SIZE.into());
    let cases: [(_, &[u64]); 6] = [
        (CL_INVALID_VALUE, &[0x7777, 0, 0]),
        (CL_INVALID_VALUE, &[flags, 1 << 20, 0]),
        (CL_INVALID_VALUE, &[flags, 0, flags, 0, 0]),
        (CL_INVALID_VALUE, &[size, 1024, 0]),
        (CL_INVALID_VALUE, &[flags, CL_QUEUE_ON_DEVICE, 0]),
        (CL_INVALID_VALUE, &[flags, CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0]),
    ];
    for (code, properties) in cases {
        creates!(code, clCreateCommandQueueWithProperties(*rig.context, device(), properties.as_ptr()));
    }
    creates!(CL_INVALID_DEVICE, clCreateCommandQueue(*rig.context, null_mut(), 0));
}

#[test]
fn objects_of_two_contexts_do_not_mix() {
    let (rig, other) = (Rig::new(), Rig::new());
    let (buffer, gate, kernel) = (other.buffer(&[0]), other.gate(), other.kernel("kernel void k() {}"));
    refused!(CL_INVALID_CONTEXT, clEnqueueWriteBuffer(*rig.queue, *buffer, CL_TRUE, 0, 4, input(&0)));
    refused!(CL_INVALID_CONTEXT, clEnqueueTask(*rig.queue, *kernel));
    gives!(CL_INVALID_CONTEXT, clEnqueueMarkerWithWaitList(*rig.queue, 1, &*gate, null_mut()));
    gives!(CL_INVALID_CONTEXT, clWaitForEvents(2, [*gate, *rig.gate()].as_ptr()));
    gives!(CL_INVALID_CONTEXT, clSetKernelArg(*rig.kernel(ADD), 0, 8, input(&*buffer)));
}

#[test]
fn a_released_queue_still_runs_its_commands() {
    let rig = Rig::new();
    let (queue, buffer, kernel, gate) =
        (rig.queue_with(0), rig.buffer(&[1; 64]), rig.kernel(ADD), rig.gate());
    let done = launch_after(&queue, kernel.set(0, *buffer).set(1, 4), 64, &[*gate]);
    drop((queue, kernel));
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    done.wait();
    assert_eq!(rig.read::<u32>(&buffer), [5; 64]);
}

#[test]
fn threads_share_a_context_and_a_queue() {
    let rig = Rig::new();
    let program = rig.build(rig.source(ADD), "");
    std::thread::scope(|scope| {
        for thread in 1..=4_u32 {
            let (rig, program) = (&rig, &program);
            scope.spawn(move || {
                let (buffer, kernel, own) = (rig.buffer(&[0_u32; 32]), kernel_of(program), rig.queue_with(0));
                let queue = if thread % 2 == 0 { &own } else { &rig.queue };
                for round in 1..=25 {
                    launch_after(queue, kernel.set(0, *buffer).set(1, thread), 32, &[]);
                    assert_eq!(read_through::<u32>(queue, &buffer), [thread * round; 32]);
                }
            });
        }
    });
}
