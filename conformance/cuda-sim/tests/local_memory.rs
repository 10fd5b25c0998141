//! Local memory beyond the 48 KiB that the driver gives a kernel unasked.

use ochre_agent::{Dispatch, Packet};

use crate::rig::*;

#[test]
fn a_kernel_with_dynamic_local_memory_can_have_all_that_the_device_has() {
    let rig = Rig::default();
    let mut direct = rig.agent();
    let mut code = code();
    code.kernels[PLAIN].extra_dynamic_local = 100 << 10;
    direct.kernels = direct.agent.load(&code).unwrap();
    let block = arguments(7);
    let dispatch = Dispatch { dynamic_local: 127 << 10, ..direct.dispatch(PLAIN, &block) };
    direct.submit(Packet::Dispatch(dispatch), Some(&direct.signal())).unwrap();
    assert_eq!(rig.ran(), [7]);
}
