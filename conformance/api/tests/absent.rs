//! Optional features that Ochre lacks answer as OpenCL 3.0 says.

use crate::support::*;

#[test]
fn there_are_no_pipes() {
    let rig = Rig::new();
    assert_eq!(device_info(CL_DEVICE_PIPE_SUPPORT).get::<cl_bool>(), CL_FALSE);
    creates!(CL_INVALID_OPERATION, clCreatePipe(*rig.context, 0, 4, 4, null()));
}

#[test]
fn programs_come_only_from_source_and_binaries() {
    let rig = Rig::new();
    assert_eq!(
        [CL_DEVICE_IL_VERSION, CL_DEVICE_BUILT_IN_KERNELS].map(|name| device_info(name).text()),
        ["", ""]
    );
    creates!(CL_INVALID_OPERATION, clCreateProgramWithIL(*rig.context, input(&0x0723_0203), 4));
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
