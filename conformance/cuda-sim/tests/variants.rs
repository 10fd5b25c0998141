//! GPUs without stream memory operations, and GPUs under WSL2.

use std::slice;

use ochre_agent::HostPtr;
use ochre_cuda_sim::Variant;
use ochre_runtime::{Backing, When};

use crate::rig::*;
use crate::support::noise;

#[test]
fn kernels_of_two_queues_keep_their_order_and_large_transfers_their_bytes() {
    for variant in [Variant::WithoutMemoryOperations, Variant::UnderWindows] {
        let rig = Rig::of_variant(variant);
        let session = rig.session();
        let (slow, second) = (session.launch(SLOW, 1), new_queue(&session.context));
        let when = When { after: slice::from_ref(&slow), ..NOW };
        let last = second.enqueue(when, &session.operation(PLAIN, 2, 1)).unwrap();
        assert_eq!(rig.ran(), []);
        rig.gpu.end_slow_kernels();
        last.wait().unwrap();
        assert_eq!(rig.ran(), [1, 2]);

        let (bytes, copies) = (noise(3 * MIB, 1), rig.gpu.count("cuMemcpyAsync"));
        let initial = Some(HostPtr::new(bytes.as_ptr()));
        // SAFETY: the buffer is as long as the bytes.
        let buffer = unsafe { session.context.create_buffer(bytes.len(), Backing::Device, initial) }.unwrap();
        assert!(session.read(&buffer) == bytes && rig.gpu.count("cuMemcpyAsync") > copies);
    }
}

#[test]
fn under_windows_a_signal_or_a_flush_starts_the_work() {
    let rig = Rig::of_variant(Variant::UnderWindows);
    let direct = rig.agent();
    direct.launch_each([1]);
    assert_eq!(rig.ran(), []);
    direct.ring.flush();
    assert_eq!(rig.ran(), [1]);
    let signal = direct.signal();
    direct.launch(PLAIN, 2, Some(&signal)).unwrap();
    assert_eq!((rig.ran(), signal.value()), (vec![2], 0));
}

#[test]
fn under_windows_no_host_pages_are_mapped_over_device_addresses() {
    let rig = Rig::of_variant(Variant::UnderWindows);
    rig.session().context.allocate_svm(4 * MIB, 0, false).unwrap();
    assert_eq!(rig.gpu.count("cuMemAddressReserve"), 0);
}
