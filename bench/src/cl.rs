//! The few OpenCL calls that the benchmarks make.

use std::ffi::{CStr, CString, c_void};
use std::mem::transmute_copy;
use std::ptr::{from_ref, null, null_mut};
use std::time::{SystemTime, UNIX_EPOCH};

use cl_sys::*;

use crate::Result;

/// Makes a call that returns its error code.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: the handles are alive, and each pointer has the size that is passed with it.
        match unsafe { $function($($argument),*) } {
            CL_SUCCESS => Result::Ok(()),
            code => Err(format!("{} returned {code}", stringify!($function)).into()),
        }
    }};
}

/// Makes a call that returns an object.
macro_rules! create {
    ($function:ident($($argument:expr),*)) => {{
        let mut code = CL_SUCCESS;
        // SAFETY: as in `call`.
        let made = unsafe { $function($($argument,)* &mut code) };
        if code == CL_SUCCESS { Result::Ok(made) } else { Err(format!("{} gave {code}", stringify!($function)).into()) }
    }};
}

/// Asks for a string.
macro_rules! text {
    ($function:ident($($argument:expr),*)) => {{
        let mut bytes = vec![0u8; 1 << 16];
        call!($function($($argument,)* bytes.len(), bytes.as_mut_ptr().cast(), null_mut()))
            .map(|()| String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned())
    }};
}

/// The first device, with an in-order queue. Only memory and gates are released before the process ends.
pub struct Device {
    platform: cl_platform_id,
    id: cl_device_id,
    context: cl_context,
    queue: cl_command_queue,
}

pub struct Program(cl_program);

pub struct Kernel(cl_kernel);

/// A buffer or an image.
#[repr(transparent)]
pub struct Memory(cl_mem);

/// A user event that holds commands back.
pub struct Gate(cl_event);

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Sync for Device {}
// SAFETY: as above.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Send for Memory {}

pub struct CommandBuffer {
    buffer: *mut c_void,
    enqueue: unsafe extern "C" fn(cl_uint, Null, *mut c_void, cl_uint, Null, Null) -> cl_int,
}

/// A parameter that is always null here.
type Null = *const c_void;

/// A number that no earlier build has had in its source, so that no cache holds the program.
pub fn unique_number() -> u32 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u32
}

impl Device {
    pub fn open() -> Result<Self> {
        let (mut platform, mut id) = (null_mut(), null_mut());
        call!(clGetPlatformIDs(1, &mut platform, null_mut()))?;
        call!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut id, null_mut()))?;
        let context = create!(clCreateContext(null(), 1, &id, None, null_mut()))?;
        Ok(Self { platform, id, context, queue: create!(clCreateCommandQueue(context, id, 0))? })
    }

    /// The same device and context, with another in-order queue.
    pub fn with_new_queue(&self) -> Result<Self> {
        Ok(Self { queue: create!(clCreateCommandQueue(self.context, self.id, 0))?, ..*self })
    }

    /// Makes the queue that kernels enqueue to.
    pub fn make_default_queue(&self) -> Result<()> {
        let flags = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        let properties = [CL_QUEUE_PROPERTIES.into(), flags, 0];
        create!(clCreateCommandQueueWithProperties(self.context, self.id, properties.as_ptr())).map(drop)
    }

    /// The platform's name, then the device with its driver.
    pub fn describe(&self) -> Result<[String; 2]> {
        let [name, driver] =
            [CL_DEVICE_NAME, CL_DRIVER_VERSION].map(|what| text!(clGetDeviceInfo(self.id, what)));
        let units: cl_uint = self.number(CL_DEVICE_MAX_COMPUTE_UNITS)?;
        let device = format!("{}, {units} compute units, version {}", name?, driver?);
        Ok([text!(clGetPlatformInfo(self.platform, CL_PLATFORM_NAME))?, device])
    }

    pub fn is_gpu(&self) -> Result<bool> {
        Ok(self.number::<cl_device_type>(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_GPU != 0)
    }

    pub fn largest_buffer(&self) -> Result<usize> {
        self.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)
    }

    fn number<T: Default>(&self, what: cl_device_info) -> Result<T> {
        let mut value = T::default();
        call!(clGetDeviceInfo(self.id, what, size_of::<T>(), (&raw mut value).cast(), null_mut()))
            .map(|()| value)
    }

    pub fn program(&self, source: &str, options: &str) -> Result<Program> {
        let (start, options) = (source.as_ptr().cast(), CString::new(options)?);
        let program = create!(clCreateProgramWithSource(self.context, 1, &start, &source.len()))?;
        if call!(clBuildProgram(program, 1, &self.id, options.as_ptr(), None, null_mut())).is_err() {
            return Err(text!(clGetProgramBuildInfo(program, self.id, CL_PROGRAM_BUILD_LOG))?.into());
        }
        Ok(Program(program))
    }

    /// Enqueues a kernel. With no `local` size, the runtime chooses one.
    pub fn enqueue(
        &self,
        kernel: &Kernel,
        global: &[usize],
        local: &[usize],
        gate: Option<&Gate>,
    ) -> Result<()> {
        let (waits, list) = gate.map_or((0, null()), |gate| (1, &raw const gate.0));
        let (axes, global, local) =
            (global.len() as u32, global.as_ptr(), local.first().map_or(null(), |_| local.as_ptr()));
        call!(clEnqueueNDRangeKernel(
            self.queue,
            kernel.0,
            axes,
            null(),
            global,
            local,
            waits,
            list,
            null_mut()
        ))
    }

    /// Records this many launches of one work-item, if the platform has command buffers.
    pub fn record(&self, kernel: &Kernel, launches: u32) -> Result<Option<CommandBuffer>> {
        type Create = unsafe extern "C" fn(cl_uint, &cl_command_queue, Null, &mut cl_int) -> *mut c_void;
        #[rustfmt::skip]
        type Record = unsafe extern "C" fn(
            *mut c_void, Null, Null, cl_kernel, cl_uint, Null, &usize, &usize, cl_uint, Null, Null, Null,
        ) -> cl_int;
        type Finalize = unsafe extern "C" fn(*mut c_void) -> cl_int;
        let (Some(create), Some(record), Some(finalize), Some(enqueue)) = (
            self.function::<Create>(c"clCreateCommandBufferKHR"),
            self.function::<Record>(c"clCommandNDRangeKernelKHR"),
            self.function::<Finalize>(c"clFinalizeCommandBufferKHR"),
            self.function(c"clEnqueueCommandBufferKHR"),
        ) else {
            return Ok(None);
        };
        let (buffer, none) = (create!(create(1, &self.queue, null()))?, null());
        for _ in 0..launches {
            call!(record(buffer, none, none, kernel.0, 1, none, &1, &1, 0, none, none, none))?;
        }
        call!(finalize(buffer)).map(|()| Some(CommandBuffer { buffer, enqueue }))
    }

    fn function<F>(&self, name: &CStr) -> Option<F> {
        // SAFETY: `record` gives each name the type of function that the specification does.
        unsafe {
            let found = clGetExtensionFunctionAddressForPlatform(self.platform, name.as_ptr());
            (!found.is_null()).then(|| transmute_copy(&found))
        }
    }

    pub fn flush(&self) -> Result<()> {
        call!(clFlush(self.queue))
    }

    pub fn finish(&self) -> Result<()> {
        call!(clFinish(self.queue))
    }

    pub fn gate(&self) -> Result<Gate> {
        create!(clCreateUserEvent(self.context)).map(Gate)
    }

    pub fn buffer(&self, len: usize) -> Result<Memory> {
        create!(clCreateBuffer(self.context, 0, len, null_mut())).map(Memory)
    }

    pub fn buffer_of(&self, bytes: &[u8]) -> Result<Memory> {
        let buffer = self.buffer(bytes.len())?;
        self.write(&buffer, bytes)?;
        Ok(buffer)
    }

    /// A square image with this channel order and type. `pixels` must have all its bytes.
    pub fn image_of(
        &self,
        (order, data_type): (cl_uint, cl_uint),
        side: usize,
        pixels: &[u8],
    ) -> Result<Memory> {
        let channels = if order == CL_R { 1 } else { 4 };
        let channel_size = match data_type {
            CL_UNORM_INT8 => 1,
            CL_HALF_FLOAT => 2,
            _ => 4,
        };
        assert_eq!(pixels.len(), channels * channel_size * side * side);
        let format = cl_image_format { image_channel_order: order, image_channel_data_type: data_type };
        let (format, pixels) = ((&raw const format).cast_mut(), pixels.as_ptr().cast_mut().cast());
        create!(clCreateImage2D(self.context, CL_MEM_COPY_HOST_PTR, format, side, side, 0, pixels))
            .map(Memory)
    }

    pub fn read_image(&self, from: &Memory, side: usize, pixels: &mut [u8]) -> Result<()> {
        assert_eq!(pixels.len(), 4 * side * side);
        let (corner, size, to) = ([0; 3], [side, side, 1], pixels.as_mut_ptr().cast());
        let (corner, size) = (corner.as_ptr(), size.as_ptr());
        call!(clEnqueueReadImage(self.queue, from.0, CL_TRUE, corner, size, 0, 0, to, 0, null(), null_mut()))
    }

    /// Enqueues a write, and waits for it. Returns the microseconds that the enqueue took.
    pub fn write(&self, to: &Memory, bytes: &[u8]) -> Result<f64> {
        let (len, start) = (bytes.len(), bytes.as_ptr().cast());
        let enqueue = crate::time(|| {
            call!(clEnqueueWriteBuffer(self.queue, to.0, CL_FALSE, 0, len, start, 0, null(), null_mut()))
        });
        self.finish().and(enqueue)
    }

    pub fn read(&self, from: &Memory, bytes: &mut [u8]) -> Result<()> {
        let (len, start) = (bytes.len(), bytes.as_mut_ptr().cast());
        call!(clEnqueueReadBuffer(self.queue, from.0, CL_TRUE, 0, len, start, 0, null(), null_mut()))
    }

    pub fn copy(&self, from: &Memory, to: &Memory, len: usize) -> Result<()> {
        call!(clEnqueueCopyBuffer(self.queue, from.0, to.0, 0, 0, len, 0, null(), null_mut()))?;
        self.finish()
    }
}

impl Program {
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = CString::new(name)?;
        create!(clCreateKernel(self.0, name.as_ptr())).map(Kernel)
    }
}

impl Kernel {
    pub fn set<T>(&self, index: u32, value: &T) -> Result<()> {
        call!(clSetKernelArg(self.0, index, size_of::<T>(), from_ref(value).cast()))
    }

    pub fn set_local(&self, index: u32, len: usize) -> Result<()> {
        call!(clSetKernelArg(self.0, index, len, null()))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        _ = call!(clReleaseMemObject(self.0));
    }
}

impl CommandBuffer {
    pub fn replay(&self) -> Result<()> {
        let enqueue = self.enqueue;
        call!(enqueue(0, null(), self.buffer, 0, null(), null()))
    }
}

impl Gate {
    pub fn open(self) -> Result<()> {
        call!(clSetUserEventStatus(self.0, CL_COMPLETE))?;
        call!(clReleaseEvent(self.0))
    }
}
