//! Failed events, refused calls and lost devices.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ochre_agent::{Capabilities, Costs, Error, ErrorKind};
use ochre_model::Config;
use ochre_runtime::{Backing, Failure, Status, When};

use crate::rig::*;

#[test]
fn r3_a_failed_gate_terminates_every_dependent_and_none_touches_memory() {
    on_both(|rig| {
        let (first, second, gate) = (rig.queue(), rig.queue(), rig.gate());
        let (buffer, input, mut host) = (rig.buffer(&[1; 256]), rig.buffer(&[2; 256]), Host::zeros(512));
        let (near, far) = host.split_at_mut(256);
        let kernel = first.mix(after(&gate), &buffer, &input, 0);
        let behind = first.get(NOW, &buffer, near);
        let second_hop = second.fill(after(&behind), &input, 0..256, &[9]).unwrap();
        let third_hop = second.overwrite(NOW, far, vec![9; 256]);
        let (events, calls) = ([kernel, behind, second_hop, third_hop], Arc::new(AtomicUsize::new(0)));
        for event in &events {
            count(event, &calls);
        }
        gate.set(Err(-7));
        assert_eq!(gate.poll(), Status::Failed(Failure::User(-7)));
        for event in &events {
            assert_eq!(event.wait(), Err(Failure::Dependency));
        }
        assert_eq!(rig.machine.tally().pinned, 0);
        eventually(|| calls.load(Ordering::SeqCst) == 4);
        assert_same(&host, &[0; 512]);
        assert_same(&first.contents(&buffer), &[1; 256]);
        assert_same(&second.contents(&input), &[2; 256]);
    });
}

#[test]
fn r3_a_failure_is_prompt_and_later_commands_still_keep_their_order() {
    on_both(|rig| {
        let (queue, slow, failing, buffer) = (rig.queue(), rig.gate(), rig.gate(), rig.buffer(&[0; 64]));
        queue.fill(after(&slow), &buffer, 0..64, &[1]).unwrap();
        let doomed = queue.fill(after(&failing), &buffer, 0..64, &[2]).unwrap();
        failing.set(Err(-1));
        assert_eq!(doomed.wait(), Err(Failure::Dependency));
        let naming = queue.fill(after(&doomed), &buffer, 0..64, &[3]).unwrap();
        let afterwards = queue.fill(NOW, &buffer, 0..32, &[4]).unwrap();
        assert_eq!([naming.poll(), afterwards.poll()], [Status::Failed(Failure::Dependency), Status::Queued]);
        slow.set(Ok(()));
        assert_same(&queue.contents(&buffer), &[[4; 32], [1; 32]].concat());
    });
}

#[test]
fn r3_a_copy_packet_has_no_guard_and_so_is_never_parked() {
    let capabilities = Capabilities { coherent: true, ring_copies: true, ..Config::PARKING.capabilities };
    on(Config { capabilities, ..Config::PARKING }, |rig| {
        let (queue, gate, from, to) = (rig.queue(), rig.gate(), rig.buffer(&[1; 64]), rig.buffer(&[2; 64]));
        queue.duplicate(after(&gate), &from, &to);
        gate.set(Err(-1));
        assert_same(&queue.contents(&to), &[2; 64]);
    });
}

#[test]
fn a_refused_call_is_an_error_of_its_enqueue_and_the_queue_goes_on() {
    on(Config::PARKING, |rig| {
        let (queue, sum, input) = (rig.queue(), rig.buffer(&[0; 100]), rig.buffer(&[1; 100]));
        rig.machine.inject(|faults| faults.allocation = Some(0));
        // SAFETY: there are no initial bytes.
        assert!(unsafe { rig.context.create_buffer(8, Backing::Device, None) }.is_err());
        rig.machine.inject(|faults| faults.packet = Some(0));
        assert!(queue.try_mix(NOW, &sum, &input, 0).is_err());
        queue.fill(NOW, &sum, 0..100, &[5]).unwrap();
        assert_same(&queue.contents(&sum), &[5; 100]);
        queue.finish().unwrap();
    });
}

#[test]
fn a_command_that_is_refused_halfway_gives_an_event_that_fails_once_the_device_is_done() {
    let costs = Costs { pin_above: 0, pin_piece: 32 * KIB, ..Costs::HIP };
    on(Config { costs, ..Config::PARKING }, |rig| {
        let (queue, mut host) = (rig.queue(), Host::zeros(64 * KIB));
        let (large, sum) = (rig.buffer(&[1; 64 * KIB]), rig.buffer(&[0; 100]));
        // This read empties the caches. The next has just its two copies, and the launch two packets.
        queue.contents(&sum);
        for is_read in [true, false] {
            rig.machine.pause();
            rig.machine.inject(|faults| faults.packet = Some(1));
            let event =
                if is_read { queue.get(NOW, &large, &mut host) } else { queue.mix(NOW, &sum, &sum, 0) };
            assert_eq!(event.poll(), Status::Submitted, "the first half may still write");
            rig.machine.resume();
            assert_eq!(event.wait(), Err(Failure::Device));
            assert_eq!([queue.finish().is_ok(), queue.finish().is_ok()], [false, true]);
        }
        queue.fill(NOW, &sum, 0..100, &[5]).unwrap();
        assert_same(&queue.contents(&sum), &[5; 100]);
    });
}

#[test]
fn r3_commands_that_are_held_for_a_full_ring_fail_with_the_ring() {
    on_both(|rig| {
        // SAFETY: there are no initial bytes.
        let buffer = unsafe { rig.context.create_buffer(64, Backing::Device, None) }.unwrap();
        let queue = rig.queue();
        queue.fill(NOW, &buffer, 0..64, &[1]).unwrap().wait().unwrap();
        rig.machine.pause();
        let fills: Vec<_> = (0..100).map(|_| queue.fill(NOW, &buffer, 0..64, &[2]).unwrap()).collect();
        assert_eq!(fills[99].poll(), Status::Queued);
        rig.machine.inject(|faults| faults.stopped_ring = Some(0));
        rig.machine.resume();
        assert!(fills.iter().all(|fill| fill.wait().is_err()));
        assert!(queue.finish().is_err());
        assert_same(&queue.contents(&buffer), &[1; 64]);
    });
}

#[test]
fn a_held_command_that_is_refused_fails_its_event_and_one_finish() {
    on(Config::HOLDING, |rig| {
        let (queue, gate, buffer) = (rig.queue(), rig.gate(), rig.buffer(&[0; 64]));
        let fill = queue.fill(after(&gate), &buffer, 0..64, &[1]).unwrap();
        rig.machine.inject(|faults| faults.packet = Some(0));
        gate.set(Ok(()));
        assert_eq!(fill.wait(), Err(Failure::Device));
        assert_eq!([queue.finish().is_ok(), queue.finish().is_ok()], [false, true]);
    });
}

#[test]
fn a_lost_device_fails_its_work_instead_of_hanging() {
    on_both(|rig| {
        let (queue, buffer, calls) = (rig.queue(), rig.buffer(&[0; 64]), Arc::new(AtomicUsize::new(0)));
        rig.machine.pause();
        let fills: Vec<_> =
            (0..100).map(|_| queue.fill(When::default(), &buffer, 0..64, &[1]).unwrap()).collect();
        count(&fills[99], &calls);
        rig.machine.inject(|faults| faults.lost = Some(Error::new(ErrorKind::Lost, "a memory fault")));
        eventually(|| calls.load(Ordering::SeqCst) == 1);
        assert!(fills.iter().all(|fill| fill.wait().is_err()));
        assert!(queue.finish().is_err() && queue.fill(NOW, &buffer, 0..64, &[1]).is_err());
    });
}

#[test]
fn staging_slots_that_a_fault_has_stranded_hold_up_no_later_transfer() {
    let costs = Costs { chunks: 1, chunk: 4 * KIB, ..Config::HOLDING.costs };
    on(Config { costs, ..Config::HOLDING }, |rig| {
        let (queue, buffer, mut host) = (rig.queue(), rig.buffer(&[0; 40 * KIB]), Host::zeros(40 * KIB));
        let small = rig.buffer(&[0; 64]);
        rig.machine.pause();
        let staged = queue.get(NOW, &small, &mut host[..64]);
        rig.machine.inject(|faults| faults.lost = Some(Error::new(ErrorKind::Lost, "a memory fault")));
        assert_eq!(staged.wait(), Err(Failure::Device));
        assert_eq!(queue.get(NOW, &buffer, &mut host).wait(), Err(Failure::Device));
    });
}

#[test]
fn a_copy_that_the_engine_reports_as_failed_fails_its_event() {
    on_both(|rig| {
        let (buffer, mut host) = (rig.buffer(&[1; 40 * KIB]), Host::zeros(40 * KIB));
        rig.machine.inject(|faults| faults.bad_copies = true);
        assert_eq!(rig.queue().get(NOW, &buffer, &mut host).wait(), Err(Failure::Device));
    });
}

#[test]
fn a_stopped_ring_is_replaced_and_other_queues_never_notice() {
    on(Config::PARKING, |rig| {
        // SAFETY: there are no initial bytes.
        let buffer = unsafe { rig.context.create_buffer(64, Backing::Device, None) }.unwrap();
        let (unlucky, other) = (rig.queue(), rig.queue());
        rig.machine.inject(|faults| faults.stopped_ring = Some(0));
        assert_eq!(unlucky.fill(NOW, &buffer, 0..64, &[1]).unwrap().wait(), Err(Failure::Device));
        other.fill(NOW, &buffer, 0..64, &[2]).unwrap();
        other.finish().unwrap();
        assert_same(&unlucky.contents(&buffer), &[2; 64]);
    });
}
