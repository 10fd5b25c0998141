//! Life beside the application's own CUDA work.

use ochre_cuda_sim::ComputeMode;

use crate::lifetime::use_everything;
use crate::rig::*;

#[test]
fn no_call_from_opening_the_gpu_to_closing_it_spoils_a_stream_capture() {
    for mode in [ComputeMode::Default, ComputeMode::Exclusive] {
        let rig = Rig::new(mode);
        rig.gpu.begin_capture();
        use_everything(&rig);
        assert!(ochre_cuda_sim::thread_is_as_it_started());
        rig.wait_until_empty();
        assert!(rig.gpu.end_capture());
    }
}

#[test]
fn watching_work_in_flight_does_not_spoil_a_stream_capture() {
    let rig = Rig::default();
    let session = rig.session();
    let slow = session.launch(SLOW, 1);
    rig.gpu.begin_capture();
    // These are the completion thread's looks for a fault.
    let calls = rig.gpu.calls().len();
    eventually(|| rig.gpu.calls().len() > calls + 8);
    assert!(rig.gpu.end_capture());
    rig.gpu.end_slow_kernels();
    assert_eq!((slow.wait(), session.launch(PLAIN, 2).wait()), (Ok(()), Ok(())));
}

#[test]
fn an_exclusive_gpu_works_beside_cuda_whichever_starts_first() {
    for cuda_is_first in [true, false] {
        let rig = Rig::new(ComputeMode::Exclusive);
        assert!(!cuda_is_first || rig.gpu.start_cuda());
        let session = rig.session();
        assert!(cuda_is_first || rig.gpu.start_cuda());
        use_everything(&rig);
        drop(session);
        eventually(|| rig.gpu.primary_retainers() == 1);
        assert_eq!((rig.gpu.objects(), rig.gpu.used()), (0, 500 * MIB));
    }
}

#[test]
fn the_stack_size_that_the_application_set_last_is_the_one_that_is_left() {
    for (between, after, left) in [(None, None, 2048), (Some(8192), None, 8192), (None, Some(65536), 65536)] {
        let rig = Rig::new(ComputeMode::Exclusive);
        assert!(rig.gpu.start_cuda());
        rig.gpu.set_primary_stack_size(2048);
        let direct = rig.agent();
        for size in [between, after] {
            direct.launch(LARGE_STACK, 0, None).unwrap();
            if let Some(size) = size {
                rig.gpu.set_primary_stack_size(size);
            }
        }
        drop(direct);
        eventually(|| rig.gpu.primary_retainers() == 1);
        assert_eq!(rig.gpu.primary_stack_size(), left);
    }
}
