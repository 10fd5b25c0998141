//! The GPU is opened for the first context, and left empty after the last.

use ochre_runtime::{Backing, Context, HostArea, HostPtr, Operation, Status};

use crate::memory::WAITING_CALLS;
use crate::rig::*;

/// `len` bytes of a test's own memory.
fn on_host(start: *const u8, len: usize) -> HostArea {
    // SAFETY: tests keep their memory, and leave it alone, until the command is done.
    unsafe { HostArea::new(HostPtr::new(start), 0..len) }
}

/// Uses every kind of memory, a staged transfer each way and a kernel with a large stack.
pub fn use_everything(rig: &Rig) {
    let session = rig.session();
    session.context.allocate_svm(64, 64, false).unwrap();
    let _others = [session.buffer(64, Backing::Device), session.buffer(64, Backing::PinnedHost)];
    let buffer = session.buffer(5 * MIB, Backing::Device);
    let whole = buffer.range(0, 5 * MIB).unwrap();
    let (written, mut read) = (b"Ochre".repeat(MIB), vec![0_u8; 5 * MIB]);
    enqueue(&session.queue, &Operation::copy(on_host(written.as_ptr(), 5 * MIB), whole.clone()).unwrap());
    session.launch(LARGE_STACK, 1);
    enqueue(&session.queue, &Operation::copy(whole, on_host(read.as_mut_ptr(), 5 * MIB)).unwrap());
    session.queue.finish().unwrap();
    assert!(read == written && rig.ran() == [1]);
    assert!(rig.gpu.used() > 8000 * MIB);
}

#[test]
fn listing_a_gpu_or_making_an_unused_context_takes_nothing_from_it() {
    let rig = Rig::default();
    drop(Context::new(vec![rig.device.clone()]).unwrap());
    assert_eq!(rig.gpu.count("cuCtxCreate_v2"), 0);
}

#[test]
fn nothing_is_left_after_the_last_release_and_a_later_context_works() {
    let rig = Rig::default();
    for round in 1..=2 {
        use_everything(&rig);
        rig.wait_until_empty();
        assert_eq!(rig.gpu.count("cuCtxCreate_v2"), round);
    }
    assert!(!rig.called_here(&WAITING_CALLS));
}

#[test]
fn contexts_share_the_gpu_until_the_last_is_released() {
    let rig = Rig::default();
    let (first, second) = (rig.session(), rig.session());
    drop(first);
    eventually(|| rig.gpu.count("cuModuleUnload") == 1);
    second.launch(PLAIN, 1).wait().unwrap();
    assert_eq!((rig.ran(), rig.gpu.count("cuCtxCreate_v2")), (vec![1], 1));
    drop(second);
    rig.wait_until_empty();
}

#[test]
fn a_context_that_follows_another_at_once_gets_the_same_cuda_context() {
    let rig = Rig::default();
    // The release thread is held up, so no delay of this one can make it too late.
    rig.gpu.stall("cuModuleUnload");
    for value in 0..3 {
        rig.session().launch(PLAIN, value).wait().unwrap();
    }
    assert_eq!((rig.ran(), rig.gpu.count("cuCtxCreate_v2")), (vec![0, 1, 2], 1));
    rig.gpu.resume();
    rig.wait_until_empty();
}

#[test]
fn a_context_works_while_the_one_before_it_is_being_destroyed() {
    let rig = Rig::default();
    rig.gpu.stall("cuCtxDestroy_v2");
    drop(rig.session());
    eventually(|| rig.gpu.count("cuCtxDestroy_v2") == 1);
    use_everything(&rig);
    rig.gpu.resume();
    rig.wait_until_empty();
}

#[test]
fn work_in_flight_at_the_last_release_finishes_first() {
    let rig = Rig::default();
    let session = rig.session();
    let (buffer, mut read) = (session.buffer(MIB, Backing::Device), vec![1_u8; MIB]);
    let slow = session.launch(SLOW, 1);
    enqueue(
        &session.queue,
        &Operation::copy(buffer.range(0, MIB).unwrap(), on_host(read.as_mut_ptr(), MIB)).unwrap(),
    );
    session.launch(PLAIN, 2);
    drop((session, buffer));
    assert_ne!(slow.poll(), Status::Complete);
    drop(slow);
    rig.gpu.end_slow_kernels();
    rig.wait_until_empty();
    assert_eq!(rig.ran(), [1, 2]);
    assert!(read.iter().all(|&byte| byte == 0));
}

#[test]
fn once_the_process_is_exiting_the_driver_is_left_alone() {
    let rig = Rig::default();
    let session = rig.session();
    let buffers = [64, 4 * MIB].map(|len| session.buffer(len, Backing::Device));
    session.launch(PLAIN, 1);
    rig.device.shut_down();
    let calls = rig.gpu.calls().len();
    drop((session, buffers));
    // This is longer than any release is deferred for.
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!((rig.ran(), rig.gpu.calls().len()), (vec![1], calls));
}
