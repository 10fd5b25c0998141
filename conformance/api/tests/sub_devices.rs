//! Sub-devices of the CPU.

use std::fs;

use crate::support::*;

const EQUALLY: isize = CL_DEVICE_PARTITION_EQUALLY as _;
const BY_COUNTS: isize = CL_DEVICE_PARTITION_BY_COUNTS as _;

/// A sub-device for each compute unit, if the device has such.
fn units() -> Option<Vec<Owned>> {
    let mut handles =
        vec![null_mut(); device_info(CL_DEVICE_PARTITION_MAX_SUB_DEVICES).get::<u32>() as usize];
    if handles.is_empty() {
        gives!(
            CL_INVALID_VALUE,
            clCreateSubDevices(device(), [EQUALLY, 1, 0].as_ptr(), 0, null_mut(), &mut 0)
        );
        skip("the device cannot be partitioned");
        return None;
    }
    ok!(clCreateSubDevices(
        device(),
        [EQUALLY, 1, 0].as_ptr(),
        handles.len() as _,
        handles.as_mut_ptr(),
        null_mut()
    ));
    Some(handles.into_iter().map(|handle| Owned::new(handle, clReleaseDevice)).collect())
}

#[test]
fn a_sub_device_knows_its_parent_and_is_counted() {
    let Some(parts) = units() else { return };
    let info = |name| ask!(clGetDeviceInfo(*parts[1], name));
    assert_eq!(
        (info(CL_DEVICE_PARENT_DEVICE).handle(), info(CL_DEVICE_MAX_COMPUTE_UNITS).get()),
        (device(), 1)
    );
    assert_eq!(info(CL_DEVICE_PARTITION_TYPE).list::<isize>(), [EQUALLY, 1, 0]);
    ok!(clRetainDevice(*parts[1]));
    let _second = Owned::new(*parts[1], clReleaseDevice);
    assert_eq!(info(CL_DEVICE_REFERENCE_COUNT).get::<u32>(), 2);

    let (too_many, mut count) = (parts.len() as isize + 1, 0);
    ok!(clCreateSubDevices(device(), [BY_COUNTS, 1, too_many - 2, 0, 0].as_ptr(), 0, null_mut(), &mut count));
    assert_eq!(count, 2);
    for (code, properties) in [
        (CL_INVALID_DEVICE_PARTITION_COUNT, [BY_COUNTS, 1, too_many - 1, 0, 0]),
        (CL_INVALID_DEVICE_PARTITION_COUNT, [BY_COUNTS, -1, 2, 0, 0]),
        (CL_INVALID_DEVICE_PARTITION_COUNT, [EQUALLY, too_many, 0, 0, 0]),
        (CL_DEVICE_PARTITION_FAILED, [EQUALLY, too_many - 1, 0, 0, 0]),
        (CL_INVALID_VALUE, [EQUALLY, 0, 0, 0, 0]),
    ] {
        gives!(code, clCreateSubDevices(device(), properties.as_ptr(), 0, null_mut(), &mut count));
    }
}

#[test]
fn sub_devices_share_buffers_and_run_their_parents_code() {
    let Some(parts) = units() else { return };
    let rig = Rig::with(&[device(), *parts[0], *parts[1]]);
    let (program, buffer) = (rig.source(ADD), rig.buffer(&[0_u32; 100_000]));
    ok!(clBuildProgram(*program, 1, &device(), null(), None, null_mut()));
    let (kernel, queues) = (kernel_of(&program), [0, 1].map(|index| rig.queue_on(*parts[index], 0)));
    let status = ask!(clGetProgramBuildInfo(*program, *parts[0], CL_PROGRAM_BUILD_STATUS));
    assert_eq!(status.get::<cl_int>(), CL_SUCCESS);
    drop(parts);
    let first = launch_after(&queues[0], kernel.set(0, *buffer).set(1, 3), 100_000, &[]);
    launch_after(&queues[1], kernel.set(1, 4), 100_000, &[*first]).wait();
    same(&rig.read::<u32>(&buffer), &[7; 100_000]);
}

#[test]
fn a_sub_device_reaches_the_variables_of_its_parents_build() {
    let Some(parts) = units() else { return };
    let rig = Rig::with(&[device(), *parts[0]]);
    let program = rig.source("global int n = 5; kernel void k(global int *p) { *p = n; }");
    let (queue, mut read) = (rig.queue_on(*parts[0], 0), [0]);
    ok!(clBuildProgram(*program, 1, &device(), c"-cl-std=CL3.0".as_ptr(), None, null_mut()));
    let to = output(&mut read);
    enqueue!(clEnqueueReadGlobalVariableINTEL(*queue, *program, c"n".as_ptr(), CL_TRUE, 4, 0, to));
    assert_eq!(read, [5]);
}

#[test]
fn the_workers_of_two_sub_devices_have_no_core_in_common() {
    in_new_process(&[], || {
        let Some(parts) = units() else { return };
        let rigs = [0, 1].map(|index| Rig::with(&[*parts[index]]));
        for rig in &rigs {
            assert_eq!(rig.run(rig.kernel(ADD).set(1, 2), &[1], &[1], &[]), [3]);
        }
        let cores_of = |task: fs::DirEntry| {
            let status = fs::read_to_string(task.path().join("status"))
                .ok()
                .filter(|text| text.contains("\tochre-cpu\n"))?;
            let mask = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed:\t"))?;
            Some(mask.chars().filter_map(|digit| digit.to_digit(16)).collect::<Vec<_>>())
        };
        let masks: Vec<_> = fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(cores_of).collect();
        assert!(
            masks.len() == 2 && masks[0].iter().zip(&masks[1]).all(|(one, other)| one & other == 0),
            "{masks:?}"
        );
    });
}
