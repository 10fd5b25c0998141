//! Runs transfers and a kernel on each device, and checks their results.
//!
//! The calls go straight through the library's dispatch table, so they need no loader. Objects live
//! until the probe ends.

use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use libloading::Library;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use serde::{Deserialize, Serialize};

use super::probe::{answer, text};

/// The lengths of the transfers, in 32-bit words. Each takes a different transfer path.
const LENGTHS: [usize; 3] = [64, 16 << 10, 2 << 20];

const KERNEL: &str = "kernel void check(global uint *words) {
    uint index = get_global_id(0);
    words[index] = words[index] * 3 + index;
}";

/// The probe's answers: for each device its name, and then its result. A crash can thus be blamed on a device.
#[derive(Serialize, Deserialize)]
pub enum Progress {
    Found(String),
    Passed,
    Failed(String),
}

/// Makes a call that returns its error code.
macro_rules! call {
    ($cl:ident.$function:ident($($argument:expr),*)) => {{
        let code = $cl.$function.context("the dispatch table has a gap")?($($argument),*);
        ensure!(code == CL_SUCCESS, "{} returns {code}", stringify!($function));
    }};
}

/// Makes a call that returns an object.
macro_rules! create {
    ($cl:ident.$function:ident($($argument:expr),*)) => {{
        let mut code = CL_SUCCESS;
        let object = $cl.$function.context("the dispatch table has a gap")?($($argument,)* &mut code);
        ensure!(code == CL_SUCCESS, "{} returns {code}", stringify!($function));
        object
    }};
}

pub fn probe(library: &Library) -> Result<()> {
    type Ids = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
    let (mut platform, mut devices, mut count) = (null_mut(), [null_mut(); 256], 0);
    // SAFETY: the function has the type that `cl_khr_icd` gives its name, a platform starts with the
    // address of its dispatch table, and each pointer has the size that goes with it.
    unsafe {
        let code = library.get::<Ids>("clIcdGetPlatformIDsKHR")?(1, &mut platform, null_mut());
        ensure!(code == CL_SUCCESS, "clIcdGetPlatformIDsKHR returns {code}");
        let cl = &**platform.cast::<*const cl_icd_dispatch>();
        let (ids, info) =
            cl.clGetDeviceIDs.zip(cl.clGetDeviceInfo).context("the dispatch table has a gap")?;
        // With no device this fails, and leaves the count at 0.
        ids(platform, CL_DEVICE_TYPE_ALL, devices.len() as cl_uint, devices.as_mut_ptr(), &mut count);
        for device in devices.into_iter().take(count as usize) {
            let name = text(|size, out| info(device, CL_DEVICE_NAME, size, out, null_mut()));
            answer(&Progress::Found(name.unwrap_or_default()))?;
            answer(
                &check(cl, device)
                    .map_or_else(|error| Progress::Failed(error.to_string()), |()| Progress::Passed),
            )?;
        }
    }
    Ok(())
}

/// # Safety
/// `device` belongs to the table `cl`.
unsafe fn check(cl: &cl_icd_dispatch, device: cl_device_id) -> Result<()> {
    // SAFETY: the handles are alive, each pointer has the size that goes with it, and transfers block.
    unsafe {
        let context = create!(cl.clCreateContext(null(), 1, &device, None, null_mut()));
        let queue = create!(cl.clCreateCommandQueue(context, device, 0));
        let read = |buffer, length| -> Result<Vec<u32>> {
            let mut words = vec![0; length];
            let start = words.as_mut_ptr().cast();
            call!(cl.clEnqueueReadBuffer(
                queue,
                buffer,
                CL_TRUE,
                0,
                4 * length,
                start,
                0,
                null(),
                null_mut()
            ));
            Ok(words)
        };

        let (mut buffer, mut words) = (null_mut(), Vec::new());
        for length in LENGTHS {
            words = (0..length as u32).map(|index| index.wrapping_mul(0x9e37_79b9) ^ length as u32).collect();
            let (size, start) = (4 * length, words.as_ptr().cast());
            buffer = create!(cl.clCreateBuffer(context, CL_MEM_READ_WRITE, size, null_mut()));
            call!(cl.clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, start, 0, null(), null_mut()));
            ensure!(read(buffer, length)? == words, "a transfer of {size} bytes changes them");
        }

        let program =
            create!(cl.clCreateProgramWithSource(context, 1, &mut KERNEL.as_ptr().cast(), &KERNEL.len()));
        call!(cl.clBuildProgram(program, 1, &device, null(), None, null_mut()));
        let kernel = create!(cl.clCreateKernel(program, c"check".as_ptr()));
        call!(cl.clSetKernelArg(kernel, 0, size_of::<cl_mem>(), (&raw const buffer).cast()));
        // The whole buffer would take a simulated GPU too long, and the rest must stay as it is.
        let items = LENGTHS[1];
        call!(cl.clEnqueueNDRangeKernel(queue, kernel, 1, null(), &items, null(), 0, null(), null_mut()));
        for (index, word) in (0..).zip(&mut words[..items]) {
            *word = word.wrapping_mul(3).wrapping_add(index);
        }
        ensure!(read(buffer, words.len())? == words, "a kernel gives wrong results");
    }
    Ok(())
}
