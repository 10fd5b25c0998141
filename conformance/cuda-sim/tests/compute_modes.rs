//! GPUs that this process may not use.

use std::env;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use ochre_cuda_sim::ComputeMode;
use ochre_runtime::{Context, ErrorKind};

use crate::rig;
use crate::support::*;

/// Runs `body` in a new process, whose `libcuda.so.1` is the stand-in with these GPUs.
fn with_gpus(gpus: &str, body: impl FnOnce()) {
    let folder = tempfile::tempdir().unwrap();
    let library = env::current_exe().unwrap().with_file_name("libochre_cuda_sim.so");
    std::os::unix::fs::symlink(library, folder.path().join("libcuda.so.1")).unwrap();
    let variables = [
        ("LD_LIBRARY_PATH", folder.path().to_str().unwrap()),
        ("OCHRE_DEVICES", "nvidia,cpu"),
        ("CUDA_SIM_GPUS", gpus),
    ];
    in_new_process(&variables, body);
}

#[test]
fn a_context_on_a_gpu_that_is_taken_or_prohibited_fails_with_the_reason() {
    static REASON: Mutex<String> = Mutex::new(String::new());
    extern "C" fn notify(text: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
        // SAFETY: the callback is given a string.
        *REASON.lock().unwrap() = unsafe { CStr::from_ptr(text) }.to_string_lossy().into();
    }
    with_gpus("taken,prohibited", || {
        for (gpu, cause) in devices().into_iter().zip(["exclusive-process mode", "prohibited"]) {
            creates!(CL_DEVICE_NOT_AVAILABLE, clCreateContext(null(), 1, &gpu, Some(notify), null_mut()));
            assert!(REASON.lock().unwrap().contains(cause));
        }
        creates!(
            CL_DEVICE_NOT_AVAILABLE,
            clCreateContextFromType(null(), CL_DEVICE_TYPE_GPU, None, null_mut())
        );
        assert_eq!(ask!(clGetDeviceInfo(devices()[1], CL_DEVICE_AVAILABLE)).get::<u32>(), CL_FALSE);
    });
}

#[test]
fn a_context_of_a_type_has_the_devices_that_are_available() {
    with_gpus("taken,exclusive,prohibited,default", || {
        let available = [1, 3, 4].map(|index| devices()[index]);
        let context =
            new!(clCreateContextFromType(null(), CL_DEVICE_TYPE_ALL, None, null_mut()), clReleaseContext);
        assert_eq!(ask!(clGetContextInfo(*context, CL_CONTEXT_DEVICES)).handles(), available);
    });
}

#[test]
fn a_gpu_that_another_process_has_left_can_be_used_and_is_left_in_turn() {
    let rig = rig::Rig::new(ComputeMode::Taken);
    assert_eq!(Context::new(vec![rig.device.clone()]).err().unwrap().kind, ErrorKind::Unavailable);
    rig.gpu.set_mode(ComputeMode::Exclusive);
    rig.session().launch(rig::PLAIN, 1).wait().unwrap();
    rig.wait_until_empty();
}
