//! Signals, waits between streams, times and recordings.

use std::slice;

use ochre_agent::{Direction, Dispatch, Memory, MemoryCopy, Packet, Pool, SignalKind};
use ochre_os as os;

use crate::rig::*;

fn bytes(memory: &dyn Memory) -> [u8; 64] {
    // SAFETY: the tests' host allocations are at least this large.
    unsafe { memory.host().cast::<[u8; 64]>().read() }
}

fn filled(direct: &Direct, byte: u8) -> Box<dyn Memory> {
    let memory = direct.agent.allocate(Pool::Host, 64).unwrap();
    // SAFETY: the allocation has this many bytes.
    unsafe { memory.host().write_bytes(byte, 64) };
    memory
}

fn copy(to: &dyn Memory, from: &dyn Memory, direction: Direction) -> MemoryCopy {
    MemoryCopy { to: to.address(), from: from.address(), len: 64, direction }
}

#[test]
fn only_an_untimed_kernel_of_one_group_that_can_lowers_its_own_signal() {
    let rig = Rig::default();
    let direct = rig.agent();
    let cases = [
        (SIGNALLING, 1, false, true),
        (SIGNALLING, 2, false, false),
        (SIGNALLING, 1, true, false),
        (PLAIN, 1, false, false),
    ];
    for (kernel, groups, timed, itself) in cases {
        let signal = direct.agent.signal(SignalKind { timed, ..SignalKind::default() }).unwrap();
        let (block, writes) = (arguments(0), rig.gpu.count("cuStreamWriteValue64_v2"));
        let dispatch = Dispatch { groups: [1, groups, 1], ..direct.dispatch(kernel, &block) };
        direct.submit(Packet::Dispatch(dispatch), Some(&signal)).unwrap();
        assert_eq!(signal.value(), 0);
        assert_eq!(rig.gpu.take_launches()[0].signalled, itself);
        assert_eq!(rig.gpu.count("cuStreamWriteValue64_v2") - writes, usize::from(!itself));
    }
}

#[test]
fn a_kernel_lowers_its_own_signal_only_after_earlier_work() {
    let rig = Rig::default();
    let direct = rig.agent();
    let signal = direct.signal();
    direct.launch(SLOW, 0, None).unwrap();
    direct.launch(SIGNALLING, 1, Some(&signal)).unwrap();
    assert_eq!(signal.value(), 1);
    rig.gpu.end_slow_kernels();
    assert_eq!((rig.ran(), signal.value()), (vec![0, 1], 0));
}

#[test]
fn copies_and_kernels_on_other_streams_wait_for_the_signals_that_they_name() {
    let rig = Rig::default();
    let (first, second) = (rig.agent(), rig.agent());
    let (source, target) = (filled(&first, 7), filled(&first, 0));
    let middle = first.agent.allocate(Pool::Device, 64).unwrap();
    let [ran, written, read] = [(); 3].map(|()| first.signal());
    first.launch(SLOW, 0, Some(&ran)).unwrap();
    // SAFETY: the test keeps the memory and the signals.
    unsafe {
        let (up, down) =
            (copy(&*middle, &*source, Direction::ToDevice), copy(&*target, &*middle, Direction::ToHost));
        first.agent.copy(0, &up, slice::from_ref(&ran), &written).unwrap();
        first.agent.copy(1, &down, slice::from_ref(&written), &read).unwrap();
    }
    second.submit(Packet::Barrier(slice::from_ref(&read)), None).unwrap();
    second.launch_each([1]);
    assert_eq!((rig.ran(), bytes(&*target)), (vec![], [0; 64]));
    rig.gpu.end_slow_kernels();
    assert_eq!((rig.ran(), bytes(&*target)), (vec![0, 1], [7; 64]));
}

#[test]
fn every_signal_has_a_word_of_its_own_that_starts_at_1() {
    let rig = Rig::default();
    let direct = rig.agent();
    for _ in 0..2 {
        // This is more than one slab holds.
        let signals = Vec::from_iter((0..1100).map(|_| direct.signal()));
        for signal in &signals {
            assert_eq!(signal.value(), 1);
            signal.lower();
        }
    }
    assert_eq!(rig.gpu.count("cuMemHostRegister_v2"), 2);
}

#[test]
fn a_timed_signal_spans_its_kernel() {
    let rig = Rig::default();
    let direct = rig.agent();
    let signal = direct.agent.signal(SignalKind { timed: true, ..SignalKind::default() }).unwrap();
    let before = os::now();
    direct.launch(SLOW, 0, Some(&signal)).unwrap();
    let started = os::now();
    std::thread::sleep(std::time::Duration::from_millis(5));
    let ending = os::now();
    rig.gpu.end_slow_kernels();
    let span = signal.span().unwrap();
    // The driver rounds to `f32`, and the reference is off by at most the time that it took to record.
    let (duration, elapsed) = (span.end - span.start, os::now() - before);
    assert!((ending - started - 1000..=elapsed + 1000).contains(&duration));
    assert!(span.start.abs_diff(before) <= elapsed);
}

#[test]
fn a_recording_replays_its_kernels_and_copies_in_order_as_one_graph() {
    let rig = Rig::default();
    let direct = rig.agent();
    let (source, target, blocks) = (filled(&direct, 3), filled(&direct, 0), [1, 2].map(arguments));
    let moved = copy(&*target, &*source, Direction::Local);
    let packets = [
        Packet::Dispatch(direct.dispatch(SLOW, &blocks[0])),
        Packet::Copy(&moved),
        Packet::Dispatch(direct.dispatch(PLAIN, &blocks[1])),
    ];
    let recording = direct.agent.record(&packets).unwrap().unwrap();
    let (signal, graphs) = (direct.signal(), rig.gpu.count("cuGraphLaunch"));
    direct.submit(Packet::Replay(&recording), None).unwrap();
    direct.submit(Packet::Replay(&recording), Some(&signal)).unwrap();
    assert_eq!((bytes(&*target), signal.value()), ([0; 64], 1));
    rig.gpu.end_slow_kernels();
    assert_eq!((rig.ran(), bytes(&*target), signal.value()), (vec![1, 2, 1, 2], [3; 64], 0));
    assert_eq!(rig.gpu.count("cuGraphLaunch") - graphs, 2);
    assert!(direct.agent.record(&[Packet::Barrier(&[])]).is_err());
}
