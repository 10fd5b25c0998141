//! Kernels whose registers do not allow the device's largest group.

use std::thread;

use ochre_abi::{Contents, DeviceCode};
use ochre_cuda_sim::code;
use ochre_runtime::{CommandBuffer, Replay, Status};

use crate::rig::*;

/// The call that compiles without blocking the launches of other threads.
const COMPILE: &str = "cuLinkAddData_v2";

/// The threads and registers of each launch since the last look.
fn shapes(rig: &Rig) -> Vec<(usize, usize)> {
    rig.gpu.take_launches().iter().map(|launch| (launch.threads, launch.registers)).collect()
}

#[test]
fn the_reported_size_and_any_chosen_one_run_with_all_the_registers() {
    let rig = Rig::default();
    let session = rig.session();
    let (reported, compilations) =
        (|kernel| session.kernel(kernel).code(0).unwrap().group_size().unwrap(), rig.gpu.count(COMPILE));
    assert_eq!((reported(MANY_REGISTERS), reported(PLAIN)), (256, 1024));
    assert_eq!(session.operation_over(MANY_REGISTERS, 0, 1 << 24, &[]).group_size(), Some([256, 1, 1]));
    enqueue(&session.queue, &session.operation(MANY_REGISTERS, 0, 384)).wait().unwrap();
    assert_eq!((shapes(&rig), rig.gpu.count(COMPILE)), (vec![(384, 168)], compilations));
}

#[test]
fn only_a_single_kernel_is_compiled_apart_from_its_load() {
    let rig = Rig::default();
    let _session = rig.session();
    for (contents, expected) in [(Contents::Program, 0), (Contents::Kernel, 1)] {
        let compilations = rig.gpu.count(COMPILE);
        rig.device.load(DeviceCode { contents, ..crate::rig::code() }).unwrap();
        assert_eq!(rig.gpu.count(COMPILE) - compilations, expected);
    }
}

#[test]
fn a_larger_group_is_compiled_outside_the_enqueue_while_other_queues_go_on() {
    let rig = Rig::default();
    let session = rig.session();
    let (other, compilations) = (new_queue(&session.context), rig.gpu.count(COMPILE));
    rig.gpu.stall(COMPILE);
    thread::scope(|scope| {
        let enqueuer = scope.spawn(|| enqueue(&session.queue, &session.operation(MANY_REGISTERS, 0, 1024)));
        eventually(|| rig.gpu.count(COMPILE) > compilations);
        let compiler = rig.gpu.calls().into_iter().rfind(|call| call.name == COMPILE).unwrap().thread;
        if compiler == enqueuer.thread().id() {
            rig.gpu.resume();
            panic!("the enqueue compiles");
        }
        let large = enqueuer.join().unwrap();
        let behind = session.launch(PLAIN, 0);
        enqueue(&other, &session.operation(MANY_REGISTERS, 0, 128)).wait().unwrap();
        assert_eq!((shapes(&rig), large.poll()), (vec![(128, 168)], Status::Queued));
        rig.gpu.resume();
        behind.wait().unwrap();
    });
    assert_eq!(shapes(&rig), [(1024, 64), (1, 32)]);
    for group in [512, 256] {
        enqueue(&session.queue, &session.operation(MANY_REGISTERS, 0, group)).wait().unwrap();
    }
    assert_eq!((shapes(&rig), rig.gpu.count(COMPILE)), (vec![(512, 64), (256, 168)], compilations + 1));
}

#[test]
fn a_command_buffer_compiles_when_it_is_finalised_or_else_on_another_thread() {
    for replay in [Replay::Captured, Replay::Plain] {
        let rig = Rig::default();
        let session = rig.session();
        let mut graph = CommandBuffer::new(vec![session.queue.clone()], replay);
        for value in 0..2 {
            graph.add(0, &[], session.operation(MANY_REGISTERS, value, 1024));
        }
        graph.finalize();
        rig.gpu.stall(COMPILE);
        let event = graph.enqueue(&[&session.queue], NOW).unwrap();
        rig.gpu.resume();
        event.wait().unwrap();
        let ways =
            Vec::from_iter(rig.gpu.take_launches().iter().map(|launch| (launch.registers, launch.in_graph)));
        assert_eq!(ways, [(64, replay == Replay::Captured); 2]);
    }
}

#[test]
fn a_compilation_that_fails_fails_its_launch_and_is_tried_again_for_the_next() {
    let rig = Rig::default();
    let session = rig.session();
    let large = session.operation(MANY_REGISTERS, 0, 1024);
    rig.gpu.refuse(COMPILE, 0, code::OUT_OF_MEMORY);
    assert!(enqueue(&session.queue, &large).wait().is_err());
    assert!(session.queue.finish().unwrap_err().reason.contains(COMPILE));
    enqueue(&session.queue, &large).wait().unwrap();
    assert_eq!(shapes(&rig), [(1024, 64)]);
}
