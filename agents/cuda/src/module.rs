//! Loading PTX.

use std::any::Any;
use std::ffi::{CStr, CString, c_int};
use std::sync::Arc;

use ochre_agent::{DeviceCode, Error, ErrorKind, Kernel, Result};
use ochre_sync::Once;

use crate::driver::{self, Handle, call};
use crate::gpu::Gpu;

/// Private memory has 32-bit addresses, so no GPU could run a kernel that has more.
const MOST_PRIVATE: u64 = i32::MAX as u64;

/// The driver may fail to find room for this much.
const MUCH_PRIVATE: u64 = 4096;

/// A program, compiled by the driver with as many registers as it likes. If that leaves a kernel
/// unable to run the largest groups, the first such launch compiles a second, thriftier copy.
struct Program {
    ptx: CString,
    /// The registers for each work-item with which any group fits.
    thrifty_registers: usize,
    free: Module,
    thrifty: Once<Module>,
}

struct Module {
    gpu: Arc<Gpu>,
    handle: Handle,
}

pub(crate) struct CudaKernel {
    program: Arc<Program>,
    symbol: CString,
    function: Handle,
    max_group_size: u32,
    pub private_bytes: u64,
    /// As in [`KernelInfo`](ochre_abi::KernelInfo::signals).
    pub signals: bool,
}

impl Kernel for CudaKernel {}

pub(crate) fn load(
    gpu: &Arc<Gpu>,
    code: &DeviceCode,
    thrifty_registers: usize,
) -> Result<Vec<Arc<dyn Kernel>>> {
    let ptx = c_string(&code.image);
    let most_private = code.kernels.iter().map(|info| info.private_size).max().unwrap_or(0);
    if most_private > MOST_PRIVATE {
        return Err(explain(Error::new(ErrorKind::Refused, "the driver cannot address it"), most_private));
    }
    let free = Module::new(gpu, &ptx, None).map_err(|error| explain(error, most_private))?;
    let program = Arc::new(Program { ptx, thrifty_registers, free, thrifty: Once::default() });
    let cuda = gpu.enter()?;
    let kernels = code.kernels.iter().map(|info| {
        let symbol = c_string(info.symbol.as_bytes());
        let function = program.free.function(&symbol).map_err(|error| explain(error, info.private_size))?;
        // SAFETY: the function's module is loaded.
        let most: c_int =
            unsafe { call!(cuda, function_attribute(out, driver::FUNCTION_MAX_THREADS, function)) }?;
        let (max_group_size, private_bytes, signals) = (most as u32, info.private_size, info.signals);
        Ok(Arc::new(CudaKernel {
            program: program.clone(),
            symbol,
            function,
            max_group_size,
            private_bytes,
            signals,
        }) as _)
    });
    kernels.collect()
}

/// Adds a likely cause to a refusal by the driver, which names none. It allows a work-item 512 KiB
/// of private memory, and sets a kernel's need aside for every work-item that the GPU can hold.
pub(crate) fn explain(error: Error, private_bytes: u64) -> Error {
    if private_bytes < MUCH_PRIVATE {
        return error;
    }
    Error::new(error.kind, format!("each work-item needs {private_bytes} bytes of private memory: {error}"))
}

impl CudaKernel {
    pub fn of(kernel: &Arc<dyn Kernel>) -> Result<&Self> {
        let kernel = (&**kernel as &dyn Any).downcast_ref();
        kernel.ok_or_else(|| Error::new(ErrorKind::Refused, "the kernel is another agent's"))
    }

    /// Whether a launch needs neither a second copy of the program nor much private memory.
    pub fn is_plain(&self, group_size: [u32; 3]) -> bool {
        group_size.iter().product::<u32>() <= self.max_group_size && self.private_bytes < MUCH_PRIVATE
    }

    /// The function that can run groups of this many work-items.
    pub fn function(&self, group_size: u32) -> Result<Handle> {
        if group_size <= self.max_group_size {
            return Ok(self.function);
        }
        let Program { ptx, thrifty_registers, free, thrifty } = &*self.program;
        thrifty.get_or_try(|| Module::new(&free.gpu, ptx, Some(*thrifty_registers)))?.function(&self.symbol)
    }
}

impl Module {
    fn new(gpu: &Arc<Gpu>, ptx: &CStr, registers: Option<usize>) -> Result<Self> {
        let cuda = gpu.enter()?;
        let mut log = vec![0u8; 8192];
        let options = [driver::JIT_ERROR_LOG, driver::JIT_ERROR_LOG_SIZE, driver::JIT_MAX_REGISTERS];
        let mut values = [log.as_mut_ptr() as usize, log.len(), registers.unwrap_or(0)];
        let count = 2 + u32::from(registers.is_some());
        // SAFETY: the text ends with NUL, and each option has a value of its type.
        let loaded = unsafe {
            call!(cuda, load_module(out, ptx.as_ptr().cast(), count, options.as_ptr(), values.as_mut_ptr()))
        };
        let explain =
            |error| Error::new(ErrorKind::Refused, format!("{error}\n{}", c_string(&log).to_string_lossy()));
        Ok(Self { handle: loaded.map_err(explain)?, gpu: gpu.clone() })
    }

    fn function(&self, symbol: &CStr) -> Result<Handle> {
        let cuda = self.gpu.enter()?;
        // SAFETY: the module is loaded, and the name ends with NUL.
        unsafe { call!(cuda, function(out, self.handle, symbol.as_ptr())) }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let handle = self.handle;
        // SAFETY: no kernel of the module is left, so none is running.
        self.gpu.later(0..0, move |cuda| unsafe {
            cuda.context.chains.forget(cuda);
            (cuda.unload_module)(handle);
        });
    }
}

/// The bytes up to the first NUL, if there is one.
pub(crate) fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
}
