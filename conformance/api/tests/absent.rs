//! Optional features that Ochre lacks answer as OpenCL 3.1 says.

use crate::support::*;

#[test]
fn there_are_no_pipes() {
    let rig = Rig::new();
    assert_eq!(device_info(CL_DEVICE_PIPE_SUPPORT).get::<cl_bool>(), CL_FALSE);
    creates!(CL_INVALID_OPERATION, clCreatePipe(*rig.context, 0, 4, 4, null()));
}

#[test]
fn there_are_no_built_in_kernels() {
    let rig = Rig::new();
    assert_eq!(device_info(CL_DEVICE_BUILT_IN_KERNELS).text(), "");
    creates!(
        CL_INVALID_VALUE,
        clCreateProgramWithBuiltInKernels(*rig.context, 1, &rig.device, c"k".as_ptr().cast())
    );
}

#[test]
fn there_are_no_sub_devices_or_queues_on_the_device() {
    let rig = Rig::new();
    let equally = [CL_DEVICE_PARTITION_EQUALLY as isize, 1, 0];
    gives!(CL_INVALID_VALUE, clCreateSubDevices(rig.device, equally.as_ptr(), 0, null_mut(), &mut 0));
    gives!(CL_INVALID_OPERATION, clSetDefaultDeviceCommandQueue(*rig.context, rig.device, *rig.queue));
}
