//! Programs and their kernels.
//!
//! The driver first compiles a program with as many registers as it likes, which may leave a kernel
//! unable to run the largest groups. The first launch of such a group has the program compiled again,
//! with a limit on registers under which any group fits. That code may spill, and be many times slower.

use std::any::Any;
use std::ffi::{CStr, CString, c_int};
use std::sync::Arc;
use std::time::Duration;

use ochre_abi::{ArgKind, Contents};
use ochre_agent::{DeviceCode, DevicePtr, Error, ErrorKind, Kernel, Result, Target};
use ochre_os::{Once, rank};

use crate::context::{Context, Current};
use crate::driver::{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, Handle, call,
};
use crate::jit;

/// Private memory has 32-bit addresses, so no GPU could run a kernel that has more.
const MAX_PRIVATE: u64 = i32::MAX as u64;

/// From this many bytes of private memory on, the driver may fail to find room for a launch.
const LARGE_PRIVATE: u64 = 4096;

/// The longest that a load waits for earlier modules to be unloaded.
const UNLOAD_PATIENCE: Duration = Duration::from_secs(1);

struct Program {
    ptx: CString,
    unlimited: Module,
    register_limited: Once<Module, rank::AgentSetup>,
}

struct Module {
    context: Arc<Context>,
    handle: Handle,
}

pub(crate) struct CudaKernel {
    program: Arc<Program>,
    symbol: CString,
    /// The function in the module without a register limit, and the largest block that it runs.
    function: Handle,
    max_threads: u32,
    register_limited: Once<Handle, rank::KernelCode>,
    pub private_bytes: u64,
    has_dynamic_local: bool,
    /// As in [`KernelInfo`](ochre_abi::KernelInfo::extra_dynamic_local).
    pub extra_dynamic_local: u32,
    /// As in [`KernelInfo`](ochre_abi::KernelInfo::signals).
    pub signals: bool,
}

pub(crate) fn load(context: &Arc<Context>, code: &DeviceCode) -> Result<Vec<Arc<dyn Kernel>>> {
    let mut ptx = c_string(&code.image);
    if let (true, Target::Nvidia { sm }) = (code.has_vendor_code, &context.device.properties.target) {
        ptx = c_string(context.device.release.with_newest_header(&ptx.to_string_lossy(), *sm).as_bytes());
    }
    let most_private = code.kernels.iter().map(|info| info.private_size).max().unwrap_or(0);
    if most_private > MAX_PRIVATE {
        let error = Error::new(ErrorKind::Refused, "the driver cannot address it");
        return Err(mention_private_memory(error, most_private));
    }
    // Many threads can load modules faster than the one thread unloads them, and memory would then grow without end.
    context.device.deferred.wait_until_caught_up(UNLOAD_PATIENCE);
    let compile = |cuda: &Current<'_>| match code.contents {
        // A single kernel is loaded while the application is launching others.
        Contents::Kernel => jit::load_beside_launches(cuda, &ptx, None),
        _ => jit::load(cuda, &ptx),
    };
    let unlimited =
        Module::new(context, compile).map_err(|error| mention_private_memory(error, most_private))?;
    let program = Arc::new(Program { ptx, unlimited, register_limited: Once::default() });
    let cuda = context.enter()?;
    let mut kernels: Vec<Arc<dyn Kernel>> = Vec::new();
    for info in &code.kernels {
        let symbol = c_string(info.symbol.as_bytes());
        let has_dynamic_local =
            info.extra_dynamic_local > 0 || info.args.iter().any(|argument| argument.kind == ArgKind::Local);
        let function = program
            .unlimited
            .function(&symbol, has_dynamic_local)
            .map_err(|error| mention_private_memory(error, info.private_size))?;
        // SAFETY: the function's module is loaded.
        let max_threads: c_int = unsafe {
            call!(cuda, cuFuncGetAttribute(out, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function))
        }?;
        kernels.push(Arc::new(CudaKernel {
            program: program.clone(),
            symbol,
            function,
            max_threads: max_threads as u32,
            register_limited: Once::default(),
            private_bytes: info.private_size,
            has_dynamic_local,
            extra_dynamic_local: info.extra_dynamic_local,
            signals: info.signals,
        }));
    }
    Ok(kernels)
}

/// Adds a likely cause to a refusal by the driver, which names none. It allows a work-item 512 KiB
/// of private memory, and sets a kernel's need aside for every work-item that the GPU can hold.
pub(crate) fn mention_private_memory(error: Error, private_bytes: u64) -> Error {
    if private_bytes < LARGE_PRIVATE {
        return error;
    }
    Error::new(error.kind, format!("each work-item needs {private_bytes} bytes of private memory: {error}"))
}

impl CudaKernel {
    pub fn of(kernel: &Arc<dyn Kernel>) -> Result<&Self> {
        let kernel = (&**kernel as &dyn Any).downcast_ref();
        kernel.ok_or_else(|| Error::new(ErrorKind::Refused, "the kernel is another agent's"))
    }

    /// Whether a launch may be sent later, in a batch. The error of a batched launch stops its whole
    /// stream, so one that the driver may well refuse is sent at once.
    pub fn can_be_batched(&self, group_size: [u32; 3]) -> bool {
        group_size.iter().product::<u32>() <= self.max_threads && self.private_bytes < LARGE_PRIVATE
    }

    /// The function that runs blocks of this many threads. It never compiles.
    pub fn function(&self, threads: u32) -> Result<Handle> {
        if threads <= self.max_threads {
            return Ok(self.function);
        }
        let unprepared = || Error::new(ErrorKind::Refused, "the kernel has no code for so large a group");
        self.register_limited.get().copied().ok_or_else(unprepared)
    }
}

impl Kernel for CudaKernel {
    /// A kernel that uses a variable never runs in the module with a register limit.
    fn variable(&self, symbol: &str) -> Result<DevicePtr> {
        let (module, name) = (&self.program.unlimited, c_string(symbol.as_bytes()));
        let cuda = module.context.enter()?;
        // SAFETY: the module is loaded, and the name ends with NUL.
        unsafe { call!(cuda, cuModuleGetGlobal_v2(out, &mut 0, module.handle, name.as_ptr())) }.map(DevicePtr)
    }

    fn max_group_size(&self) -> Option<u32> {
        Some(self.max_threads)
    }

    fn is_prepared(&self, group_size: u32) -> bool {
        group_size <= self.max_threads || self.register_limited.get().is_some()
    }

    fn prepare(&self, group_size: u32) -> Result<()> {
        if group_size > self.max_threads {
            let find = || self.program.limit_registers()?.function(&self.symbol, self.has_dynamic_local);
            self.register_limited.get_or_try(find)?;
        }
        Ok(())
    }
}

impl Program {
    /// The module in which every kernel can run the device's largest group. The first call compiles it.
    fn limit_registers(&self) -> Result<&Module> {
        let context = &self.unlimited.context;
        let registers = context.device.registers_per_block / context.device.properties.max_group_size;
        let compile = |cuda: &Current<'_>| jit::load_beside_launches(cuda, &self.ptx, Some(registers));
        self.register_limited.get_or_try(|| Module::new(context, compile))
    }
}

impl Module {
    fn new(context: &Arc<Context>, compile: impl FnOnce(&Current<'_>) -> Result<Handle>) -> Result<Self> {
        Ok(Self { handle: compile(&context.enter()?)?, context: context.clone() })
    }

    /// Finds a kernel. One that `has_dynamic_local` memory is allowed all that the device has, and not only 48 KiB.
    fn function(&self, symbol: &CStr, has_dynamic_local: bool) -> Result<Handle> {
        let cuda = self.context.enter()?;
        // SAFETY: the module is loaded, and the name ends with NUL.
        unsafe {
            let function = call!(cuda, cuModuleGetFunction(out, self.handle, symbol.as_ptr()))?;
            if has_dynamic_local {
                let declared: c_int =
                    call!(cuda, cuFuncGetAttribute(out, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))?;
                let rest = cuda.device().properties.local_memory as c_int - declared;
                call!(
                    cuda,
                    cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, rest)
                )?;
            }
            Ok(function)
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let handle = self.handle;
        // SAFETY: no kernel of the module is left, so none is running.
        self.context.defer(move |cuda| unsafe {
            cuda.resources.chains.reset_nodes(cuda);
            (cuda.cuModuleUnload)(handle);
        });
    }
}

/// The bytes up to the first NUL, if there is one.
pub(crate) fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
}
