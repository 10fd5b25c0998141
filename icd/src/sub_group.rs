//! How a kernel's work-groups divide into sub-groups.

use std::ffi::c_void;
use std::{array, slice};

use ochre_abi::KernelInfo;
use ochre_runtime::DeviceProperties;
use opencl_sys::*;

use crate::abi::Out;
use crate::device::Device;
use crate::error::{Result, entry, reject, require};
use crate::info::{self, InfoOut};
use crate::kernel::Kernel;
use crate::object::Handle;

const SIZE_T: usize = size_of::<usize>();

pub unsafe extern "C" fn get_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_kernel_sub_group_info,
    input_size: usize,
    input: *const c_void,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetKernelSubGroupInfo", || {
        let kernel = kernel.get()?;
        let (code, properties) = kernel.code_for_query(&device)?;
        let info = code.compiled_info()?;
        // SAFETY: for the queries that have an input, the application gives `input_size` bytes.
        let numbers = |max| unsafe { numbers(input_size, input, max) };
        match name {
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => {
                out.put::<usize>(info.sub_group_size_in(numbers(3)?, &properties.target) as usize)
            }
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => {
                out.put::<usize>(info.sub_groups_in(numbers(3)?, &properties.target) as usize)
            }
            CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
                let group = width_for_sub_groups(numbers(1)?[0], info, properties)
                    .map_or([0; 3], |width| [width as usize, 1, 1]);
                // The size of the application's array says how many dimensions it wants.
                let dimensions = if capacity == 0 { 3 } else { (capacity / SIZE_T).clamp(1, 3) };
                out.list::<usize>(&group[..dimensions])
            }
            CL_KERNEL_MAX_NUM_SUB_GROUPS => out.put::<usize>(
                (properties.max_group_size.max(code.group_size()?) / info.sub_group_size) as usize,
            ),
            CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
                out.put::<usize>(info.required_sub_group_size.unwrap_or(0) as usize)
            }
            CL_KERNEL_COMPILE_NUM_SUB_GROUPS => {
                out.put::<usize>(info.required_sub_groups.unwrap_or(0) as usize)
            }
            _ => info::unknown(name),
        }
    })
}

/// Reads an input of 1 to `max` numbers, and pads it with ones.
///
/// # Safety
/// Unless it is null, `input` points to `size` bytes.
unsafe fn numbers(size: usize, input: *const c_void, max: usize) -> Result<[u64; 3]> {
    require!(!input.is_null(), CL_INVALID_VALUE, "input_value is null");
    if !size.is_multiple_of(SIZE_T) || !(1..=max).contains(&(size / SIZE_T)) {
        reject!(CL_INVALID_VALUE, "input_value cannot have {size} bytes")
    }
    // SAFETY: `input` is not null, so the caller guarantees `size` bytes.
    let (given, _) = unsafe { slice::from_raw_parts(input.cast::<u8>(), size) }.as_chunks();
    Ok(array::from_fn(|axis| given.get(axis).map_or(1, |&bytes| usize::from_ne_bytes(bytes) as u64)))
}

/// The size of a one-dimensional work-group of `count` full sub-groups, if the kernel can be launched
/// with it.
fn width_for_sub_groups(count: u64, kernel: &KernelInfo, device: &DeviceProperties) -> Option<u32> {
    let width = u32::try_from(count).ok()?.checked_mul(kernel.sub_group_size)?;
    let allowed = kernel.required_group_size.is_none_or(|required| required == [width, 1, 1])
        && kernel.required_sub_groups.is_none_or(|required| count == required.into());
    (allowed && (1..=device.max_group_size.min(device.max_group_extent[0])).contains(&width)).then_some(width)
}
