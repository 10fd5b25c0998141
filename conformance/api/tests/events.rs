//! Events, callbacks, ordering and profiling.

use crate::support::*;

/// Appends a digit to each element, so that the result shows the order of launches.
const APPEND: &str = "kernel void k(global uint *p, uint n) { p += get_global_id(0); *p = *p * 10 + n; }";

#[test]
fn a_user_event_is_set_once() {
    let rig = Rig::new();
    let (gate, marker) = (rig.gate(), enqueue!(clEnqueueMarkerWithWaitList(*rig.queue)));
    assert_eq!((gate.status(), gate.command()), (CL_SUBMITTED, CL_COMMAND_USER));
    let queues = [*gate, *marker].map(|event| ask!(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE)).handle());
    assert_eq!(queues, [null_mut(), *rig.queue]);
    assert_eq!(ask!(clGetEventInfo(*marker, CL_EVENT_CONTEXT)).handle(), *rig.context);
    gives!(CL_INVALID_VALUE, clSetUserEventStatus(*gate, CL_RUNNING));
    gives!(CL_INVALID_EVENT, clSetUserEventStatus(*marker, CL_COMPLETE));
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    gives!(CL_INVALID_OPERATION, clSetUserEventStatus(*gate, -1));
    assert_eq!(gate.status(), CL_COMPLETE);
}

#[test]
fn bad_wait_lists_are_refused() {
    let rig = Rig::new();
    let (queue, gate) = (*rig.queue, rig.gate());
    for (count, list) in
        [(1, null()), (0, &raw const *gate), (1, &raw const queue), (1, [null_mut()].as_ptr())]
    {
        gives!(CL_INVALID_EVENT_WAIT_LIST, clEnqueueBarrierWithWaitList(queue, count, list, null_mut()));
    }
    gives!(CL_INVALID_EVENT, clWaitForEvents(2, [*gate, queue].as_ptr()));
    gives!(CL_INVALID_EVENT, clEnqueueWaitForEvents(queue, 1, [queue].as_mut_ptr()));
    gives!(CL_INVALID_VALUE, clEnqueueWaitForEvents(queue, 0, null_mut()));
    gives!(CL_INVALID_VALUE, clEnqueueMarker(queue, null_mut()));
}

#[test]
fn a_gate_holds_its_queue_and_no_other() {
    let rig = Rig::new();
    let (other, gate, kernel) = (rig.queue_with(0), rig.gate(), rig.kernel(APPEND));
    let buffer = rig.buffer(&[0_u32; 8]);
    launch_after(&rig.queue, kernel.set(0, *buffer).set(1, 2), 8, &[*gate]);
    let behind = launch_after(&rig.queue, kernel.set(1, 3), 8, &[]);
    ok!(clFlush(*rig.queue));
    launch_after(&other, kernel.set(1, 1), 8, &[]).wait();
    assert_eq!(read_through::<u32>(&other, &buffer), [1; 8]);
    assert!(behind.status() > CL_RUNNING);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    assert_eq!(rig.read::<u32>(&buffer), [123; 8]);
}

#[test]
fn events_order_commands_across_queues() {
    let rig = Rig::new();
    let queues = [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0].map(|flags| rig.queue_with(flags));
    let (buffer, kernel) = (rig.buffer(&[0_u32; 500]), rig.kernel(APPEND));
    let mut last = launch_after(&rig.queue, kernel.set(0, *buffer).set(1, 1), 500, &[]);
    for digit in 2..=9_u32 {
        last = launch_after(&queues[digit as usize % 3], kernel.set(1, digit), 500, &[*last]);
    }
    last.wait();
    assert_eq!(rig.read::<u32>(&buffer), [123_456_789; 500]);
}

#[test]
fn in_an_out_of_order_queue_only_barriers_hold_later_commands() {
    let rig = Rig::new();
    let (queue, gate) = (rig.queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), rig.gate());
    let (buffer, kernel) = (rig.buffer(&[0_u32; 8]), rig.kernel(APPEND));
    launch_after(&queue, kernel.set(0, *buffer).set(1, 2), 8, &[*gate]);
    let marker = enqueue!(clEnqueueMarkerWithWaitList(*queue));
    launch_after(&queue, kernel.set(1, 1), 8, &[]).wait();
    ok!(clEnqueueBarrier(*queue));
    let last = launch_after(&queue, kernel.set(1, 3), 8, &[]);
    ok!(clFlush(*queue));
    assert!(marker.status() > CL_RUNNING && last.status() > CL_RUNNING);
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    ok!(clFinish(*queue));
    assert_eq!((marker.status(), rig.read(&buffer)), (CL_COMPLETE, vec![123_u32; 8]));
}

#[test]
fn a_failed_event_terminates_its_dependents_and_nothing_later() {
    let (rig, calls) = (Rig::new(), Calls::new());
    let (other, gate, buffer, kernel) =
        (rig.queue_with(0), rig.gate(), rig.buffer(&[1_u32; 8]), rig.kernel(APPEND));
    let direct = launch_after(&rig.queue, kernel.set(0, *buffer).set(1, 8), 8, &[*gate]);
    let indirect = enqueue!(clEnqueueFillBuffer(*other, *buffer, input(&9), 4, 0, 32), [*direct]);
    ok!(clSetEventCallback(*indirect, CL_COMPLETE, Some(record_status), calls.data()));
    ok!(clSetUserEventStatus(*gate, -77));
    gives!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(2, [*direct, *indirect].as_ptr()));
    assert!(gate.status() == -77 && direct.status() < 0 && indirect.status() < 0);
    assert_eq!(calls.awaited(1), [indirect.status().into()]);
    let mut untouched = [5_u32];
    gives!(
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        clEnqueueReadBuffer(*other, *buffer, CL_TRUE, 0, 4, output(&mut untouched), 1, &*gate, null_mut())
    );
    rig.launch(kernel.set(1, 2), &[8], &[]);
    assert_eq!((untouched, rig.read(&buffer)), ([5], vec![12_u32; 8]));
}

#[test]
fn each_callback_runs_once_with_its_own_status() {
    let rig = Rig::new();
    let (buffer, gate) = (rig.buffer(&[0; 4]), rig.gate());
    let fill = enqueue!(clEnqueueFillBuffer(*rig.queue, *buffer, input(&1), 4, 0, 16), [*gate]);
    let register = |calls: &'static Calls| {
        for status in [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE] {
            ok!(clSetEventCallback(*fill, status, Some(record_status), calls.data()));
        }
        calls
    };
    let early = register(Calls::new());
    ok!(clFlush(*rig.queue));
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
    early.awaited(3);
    for mut statuses in [register(Calls::new()).awaited(3), early.awaited(3)] {
        statuses.sort();
        assert_eq!(statuses, [CL_COMPLETE, CL_RUNNING, CL_SUBMITTED].map(i64::from));
    }
    gives!(CL_INVALID_VALUE, clSetEventCallback(*fill, CL_QUEUED, Some(record_status), null_mut()));
    gives!(CL_INVALID_VALUE, clSetEventCallback(*fill, CL_COMPLETE, None, null_mut()));
}

#[test]
fn a_callback_may_use_its_released_event_and_open_a_gate() {
    extern "C" fn open(event: cl_event, _: cl_int, gate: *mut c_void) {
        let status = ask!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS)).get();
        ok!(clSetUserEventStatus(gate, status));
    }
    let rig = Rig::new();
    let gates: Vec<_> = (0..20).map(|_| rig.gate()).collect();
    for pair in gates.windows(2) {
        let reached = enqueue!(clEnqueueBarrierWithWaitList(*rig.queue), [*pair[0]]);
        ok!(clSetEventCallback(*reached, CL_COMPLETE, Some(open), *pair[1]));
    }
    ok!(clFlush(*rig.queue));
    ok!(clSetUserEventStatus(*gates[0], CL_COMPLETE));
    gates[19].wait();
}

#[test]
fn flushed_work_completes_with_no_waiter() {
    let rig = Rig::new();
    let (buffer, kernel) = (rig.buffer(&[0_u32; 8]), rig.kernel(ADD));
    let event = launch_after(&rig.queue, kernel.set(0, *buffer).set(1, 1), 8, &[]);
    ok!(clFlush(*rig.queue));
    while event.status() > CL_COMPLETE {
        std::thread::yield_now();
    }
    assert_eq!(event.status(), CL_COMPLETE);
}

#[test]
fn profiling_times_are_ordered_and_on_the_hosts_clock() {
    let (rig, mut host) = (Rig::new(), [0_u32; 256]);
    let (queue, buffer, kernel) =
        (rig.queue_with(CL_QUEUE_PROFILING_ENABLE), rig.buffer(&host), rig.kernel(ADD));
    let now = || {
        let mut time = 0;
        ok!(clGetHostTimer(rig.device, &mut time));
        time
    };
    let before = now();
    let events = [
        enqueue!(clEnqueueWriteBuffer(*queue, *buffer, CL_FALSE, 0, 1024, input(&[1_u32; 256]))),
        launch_after(&queue, kernel.set(0, *buffer).set(1, 1), 256, &[]),
        enqueue!(clEnqueueMarkerWithWaitList(*queue)),
        enqueue!(clEnqueueReadBuffer(*queue, *buffer, CL_TRUE, 0, 1024, output(&mut host))),
    ];
    ok!(clFinish(*queue));
    // A device's clock is matched to the host's only so closely.
    let (after, mut previous_end) = (now() + 1_000_000, 0);
    for event in &events {
        let names = CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE;
        let times: Vec<u64> = names.map(|name| ask!(clGetEventProfilingInfo(**event, name)).get()).collect();
        assert!(before <= times[0] && times.is_sorted() && times[4] <= after, "{before} {times:?} {after}");
        assert!(previous_end <= times[2], "{:#x} started before {previous_end}: {times:?}", event.command());
        previous_end = times[3];
    }
    unanswered!(CL_INVALID_VALUE, clGetEventProfilingInfo(*events[0], 0));
}

#[test]
fn only_complete_commands_of_profiling_queues_have_times() {
    let rig = Rig::new();
    let (queue, gate) = (rig.queue_with(CL_QUEUE_PROFILING_ENABLE), rig.gate());
    let (pending, untimed) = (
        enqueue!(clEnqueueMarkerWithWaitList(*queue), [*gate]),
        enqueue!(clEnqueueMarkerWithWaitList(*rig.queue)),
    );
    untimed.wait();
    for event in [*gate, *pending, *untimed] {
        unanswered!(
            CL_PROFILING_INFO_NOT_AVAILABLE,
            clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED)
        );
    }
    ok!(clSetUserEventStatus(*gate, CL_COMPLETE));
}
