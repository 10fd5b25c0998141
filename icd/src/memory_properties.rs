//! The properties of a new buffer or image.

use opencl_sys::*;

use crate::abi::Properties;
use crate::context::Context;
use crate::error::{Result, reject};
use crate::sharing::External;

#[derive(Default)]
pub struct MemoryProperties {
    /// The list as the application gave it.
    pub whole: Vec<cl_mem_properties>,
    pub external: External,
    /// The application may ask for the buffer's address on each device.
    pub has_device_address: bool,
}

impl MemoryProperties {
    /// # Safety
    /// The devices among the properties are live OpenCL objects.
    pub unsafe fn read(context: &Context, properties: &Properties<cl_mem_properties>) -> Result<Self> {
        let listed = properties.with_lists(&[CL_MEM_DEVICE_HANDLE_LIST_KHR])?;
        let mut read = Self { whole: listed.whole.into(), ..Self::default() };
        for (name, values) in listed.items {
            // SAFETY: the caller's promise.
            let is_external = unsafe { read.external.read(context, name, values) }?;
            match name {
                _ if is_external => {}
                CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT => read.has_device_address = values != [0],
                _ => reject!(CL_INVALID_PROPERTY, "{name:#x} is not a memory object's property"),
            }
        }
        Ok(read)
    }
}
