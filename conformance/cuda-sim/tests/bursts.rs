//! Launches that come in bursts go to the driver as graphs.

use ochre_agent::{Packet, SignalKind};
use ochre_cuda_sim::code;

use crate::rig::*;

/// Checks that the kernels ran in the order of their arguments, and marks with `g` those in a graph.
fn ways(rig: &Rig) -> String {
    let launches = rig.gpu.take_launches();
    assert!(launches.is_sorted_by(|one, next| one.value + 1 == next.value), "{launches:?}");
    launches.iter().map(|launch| if launch.in_graph { 'g' } else { '.' }).collect()
}

#[test]
fn a_burst_goes_as_graphs_of_16_and_4_and_the_rest_one_by_one() {
    let rig = Rig::default();
    let direct = rig.agent();
    direct.launch_each(0..19);
    assert_eq!(ways(&rig), "....");
    direct.launch_each(19..30);
    assert_eq!(ways(&rig), "g".repeat(16));
    direct.ring.flush();
    assert_eq!(ways(&rig), "gggggggg..");
}

#[test]
fn launches_that_are_far_apart_go_at_once() {
    let rig = Rig::default();
    let direct = rig.agent();
    for value in 0..20 {
        TIME.set(TIME.get() + 3000);
        direct.launch_each([value]);
        assert_eq!(rig.ran(), [value]);
    }
}

#[test]
fn a_signal_follows_the_launches_that_were_batched() {
    let rig = Rig::default();
    let direct = rig.agent();
    let (of_launch, of_barrier) = (direct.signal(), direct.signal());
    direct.launch_each(0..7);
    direct.launch(SLOW, 7, Some(&of_launch)).unwrap();
    direct.launch_each(8..10);
    direct.submit(Packet::Barrier(&[]), Some(&of_barrier)).unwrap();
    assert_eq!((ways(&rig), of_launch.value(), of_barrier.value()), ("....ggg".into(), 1, 1));
    rig.gpu.end_slow_kernels();
    assert_eq!((ways(&rig), of_launch.value(), of_barrier.value()), ("g..".into(), 0, 0));
}

#[test]
fn updating_a_graph_leaves_its_earlier_launches_as_they_were() {
    let rig = Rig::default();
    let direct = rig.agent();
    direct.launch(SLOW, 0, None).unwrap();
    direct.launch_each(1..100);
    direct.ring.flush();
    rig.gpu.end_slow_kernels();
    assert_eq!(rig.ran(), Vec::from_iter(0..100));
}

#[test]
fn timed_launches_and_those_with_a_large_stack_are_not_batched() {
    let rig = Rig::default();
    let direct = rig.agent();
    let timed = direct.agent.signal(SignalKind { timed: true, ..SignalKind::default() }).unwrap();
    direct.launch_each(0..7);
    direct.launch(PLAIN, 7, Some(&timed)).unwrap();
    direct.launch_each(8..11);
    direct.launch(LARGE_STACK, 11, None).unwrap();
    assert_eq!(ways(&rig), ".".repeat(12));
}

#[test]
fn what_a_graph_refuses_goes_another_way() {
    for (function, successes) in [("cuGraphExecKernelNodeSetParams", 9), ("cuGraphLaunch", 0)] {
        let rig = Rig::default();
        let direct = rig.agent();
        rig.gpu.refuse(function, successes, code::INVALID_VALUE);
        direct.launch_each(0..20);
        assert_eq!(rig.ran(), Vec::from_iter(0..20));
        assert!(direct.ring.fault().is_none());
    }
}

#[test]
fn without_graphs_a_burst_goes_one_by_one() {
    let rig = Rig::default();
    rig.gpu.refuse("cuGraphInstantiateWithFlags", 3, code::OUT_OF_MEMORY);
    rig.agent().launch_each(0..20);
    assert_eq!(ways(&rig), ".".repeat(20));
    rig.wait_until_empty();
}

#[test]
fn four_streams_have_graphs_and_a_fifth_gets_those_of_one_that_has_gone() {
    let rig = Rig::default();
    let mut directs = Vec::from_iter((0..5).map(|_| rig.agent()));
    let batched = |direct: &Direct| {
        direct.launch_each(0..20);
        direct.ring.flush();
        ways(&rig).contains('g')
    };
    assert_eq!(Vec::from_iter(directs.iter().map(batched)), [true, true, true, true, false]);
    // Its module is unloaded too, so the graphs' nodes must no longer name its kernel.
    directs.remove(0);
    eventually(|| rig.gpu.count("cuModuleUnload") == 1);
    assert!(batched(&directs[3]));
}

#[test]
fn a_batched_launch_that_is_refused_stops_the_stream_before_any_later_signal() {
    let rig = Rig::default();
    let direct = rig.agent();
    direct.launch_each(0..7);
    rig.gpu.refuse("cuLaunchKernel", 1, code::LAUNCH_OUT_OF_RESOURCES);
    let signal = direct.signal();
    for _ in 0..2 {
        assert!(direct.submit(Packet::Barrier(&[]), Some(&signal)).is_err());
    }
    assert_eq!((rig.ran(), signal.value()), (Vec::from_iter(0..5), 1));
    assert!(direct.ring.fault().is_some() && direct.agent.fault().is_none());
}

#[test]
fn a_burst_that_nobody_flushes_still_runs() {
    let rig = Rig::default();
    let session = rig.session();
    for value in 0..7 {
        session.queue.enqueue(Default::default(), &session.operation(PLAIN, value, 1)).unwrap();
    }
    let mut ran = Vec::new();
    while ran.len() < 7 {
        ran.extend(rig.ran());
        std::thread::yield_now();
    }
    assert_eq!(ran, Vec::from_iter(0..7));
}
