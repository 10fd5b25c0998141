//! Loads code objects and finds their kernels.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use ochre_abi::{Implicit, KernelInfo, LOCAL_ALIGN};
use ochre_agent::{DeviceCode, DevicePtr, Error, ErrorKind, Kernel, Result};
use ochre_hsa_sys::*;

use crate::driver::{Driver, call, query};
use crate::gpu::Gpu;

/// What a dispatch packet needs to know about a kernel.
pub(crate) struct AmdKernel {
    pub descriptor: u64,
    pub private_bytes: u32,
    static_local: u32,
    executable: Arc<Executable>,
}

impl Kernel for AmdKernel {
    fn variable(&self, symbol: &str) -> Result<DevicePtr> {
        let hsa = self.executable.driver.enter()?;
        let symbol = self.executable.symbol(&hsa, symbol)?;
        // SAFETY: the symbol is the executable's, and the attribute is an address.
        unsafe {
            query!(hsa.hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS))
        }
        .map(DevicePtr)
    }
}

impl AmdKernel {
    /// The size of the group segment. It is rounded up to whole words, because an atomic operation on a `half`
    /// accesses the word that contains it.
    pub fn local_bytes(&self, dynamic: u32) -> u32 {
        let align = if dynamic == 0 { 4 } else { LOCAL_ALIGN as u32 };
        self.static_local.next_multiple_of(align).saturating_add(dynamic.next_multiple_of(4))
    }
}

struct Executable {
    driver: &'static Driver,
    agent: hsa_agent_t,
    /// The code object. ROCr gives debuggers its address, so it must live as long as the executable.
    image: Box<[u8]>,
    reader: hsa_code_object_reader_t,
    handle: hsa_executable_t,
}

pub(crate) fn load(gpu: &Gpu, code: &DeviceCode) -> Result<Vec<Arc<dyn Kernel>>> {
    let hsa = gpu.driver.enter_to_work()?;
    let mut executable = Executable {
        driver: gpu.driver,
        agent: gpu.node.agent,
        image: code.image.as_slice().into(),
        reader: Default::default(),
        handle: Default::default(),
    };
    let Executable { image, reader, handle, .. } = &mut executable;
    let (agent, rounding) = (gpu.node.agent, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT);
    // SAFETY: the image outlives both handles, and each call gets those that the earlier ones made.
    unsafe {
        call!(hsa.hsa_code_object_reader_create_from_memory(image.as_ptr().cast(), image.len(), reader))?;
        call!(hsa.hsa_executable_create_alt(gpu.node.profile, rounding, ptr::null(), handle))?;
        call!(hsa.hsa_executable_load_agent_code_object(
            *handle,
            agent,
            *reader,
            ptr::null(),
            ptr::null_mut()
        ))?;
        call!(hsa.hsa_executable_freeze(*handle, ptr::null()))?;
    }
    let executable = Arc::new(executable);
    code.kernels.iter().map(|info| Ok(Arc::new(find(&hsa, &executable, info)?) as _)).collect()
}

impl Executable {
    fn symbol(&self, hsa: &Hsa, name: &str) -> Result<hsa_executable_symbol_t> {
        let name =
            CString::new(name).map_err(|_| Error::new(ErrorKind::Refused, "a symbol's name holds a NUL"))?;
        let mut symbol = Default::default();
        // SAFETY: the executable is frozen, and the name ends with NUL.
        unsafe {
            call!(hsa.hsa_executable_get_symbol_by_name(self.handle, name.as_ptr(), &self.agent, &mut symbol))
        }?;
        Ok(symbol)
    }
}

fn find(hsa: &Hsa, executable: &Arc<Executable>, info: &KernelInfo) -> Result<AmdKernel> {
    let symbol = executable.symbol(hsa, &format!("{}.kd", info.symbol))?;
    // SAFETY: each answer has the type that the header gives to its attribute.
    unsafe {
        let size =
            |attribute| -> Result<u32> { query!(hsa.hsa_executable_symbol_get_info(symbol, attribute)) };
        let block = info.implicit_offset as usize + size_of::<Implicit>();
        if size(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE)? as usize > block {
            return Err(Error::new(ErrorKind::Refused, format!("{} wants hidden arguments", info.name)));
        }
        Ok(AmdKernel {
            descriptor: query!(
                hsa.hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
            )?,
            private_bytes: size(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE)?,
            static_local: size(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE)?,
            executable: executable.clone(),
        })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let Ok(hsa) = self.driver.enter() else { return };
        // SAFETY: the core has seen the last dispatch complete. A null handle, left by a failed
        // load, is refused without harm.
        unsafe {
            (hsa.hsa_executable_destroy)(self.handle);
            (hsa.hsa_code_object_reader_destroy)(self.reader);
        }
    }
}
