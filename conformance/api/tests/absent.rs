//! Optional features that Ochre lacks answer as OpenCL 3.1 says.

use crate::support::*;

#[test]
fn there_are_no_built_in_kernels() {
    let rig = Rig::new();
    assert_eq!(device_info(CL_DEVICE_BUILT_IN_KERNELS).text(), "");
    creates!(
        CL_INVALID_VALUE,
        clCreateProgramWithBuiltInKernels(*rig.context, 1, &rig.device, c"k".as_ptr().cast())
    );
}
