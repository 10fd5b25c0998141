//! The few OpenCL calls that the benchmarks make. Objects live until the process ends.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::transmute_copy;
use std::ptr::{null, null_mut};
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

/// The first device, with an in-order queue and a kernel that counts its launches.
pub struct Device {
    platform: cl_platform_id,
    id: cl_device_id,
    context: cl_context,
    queue: cl_command_queue,
    counter: Buffer,
    kernel: Cell<cl_kernel>,
    launches: Cell<u32>,
}

#[derive(Clone, Copy)]
pub struct Buffer(cl_mem);

pub struct Gate(cl_event);

/// A command buffer of launches.
pub struct Chain {
    buffer: *mut c_void,
    launches: u32,
    enqueue: unsafe extern "C" fn(cl_uint, Null, *mut c_void, cl_uint, Null, Null) -> cl_int,
}

/// A parameter that is always null here.
type Null = *const c_void;

impl Device {
    pub fn open() -> Result<Self> {
        let (mut platform, mut id) = (null_mut(), null_mut());
        call!(clGetPlatformIDs(1, &mut platform, null_mut()))?;
        call!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut id, null_mut()))?;
        let context = create!(clCreateContext(null(), 1, &id, None, null_mut()))?;
        let queue = create!(clCreateCommandQueue(context, id, 0))?;
        let counter = Buffer(create!(clCreateBuffer(context, 0, 8, null_mut()))?);
        let device = Self {
            platform,
            id,
            context,
            queue,
            counter,
            kernel: Cell::new(null_mut()),
            launches: Cell::new(0),
        };
        device.write(counter, &[0; 8])?;
        device.build().map(|()| device)
    }

    /// Builds the counting kernel anew, from a source that no cache has seen.
    pub fn build(&self) -> Result<()> {
        let novelty = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos() as u32;
        let source =
            format!("kernel void count(global uint *words) {{ words[0] += 1; words[1] = {novelty}u; }}");
        let program =
            create!(clCreateProgramWithSource(self.context, 1, &source.as_ptr().cast(), &source.len()))?;
        call!(clBuildProgram(program, 1, &self.id, null(), None, null_mut()))?;
        self.kernel.set(create!(clCreateKernel(program, c"count".as_ptr()))?);
        call!(clSetKernelArg(self.kernel.get(), 0, size_of::<cl_mem>(), (&raw const self.counter.0).cast()))
    }

    /// Enqueues one work-item.
    pub fn launch(&self, gate: Option<&Gate>) -> Result<()> {
        self.launches.set(self.launches.get() + 1);
        let (waits, list) = gate.map_or((0, null()), |gate| (1, &raw const gate.0));
        call!(clEnqueueNDRangeKernel(
            self.queue,
            self.kernel.get(),
            1,
            null(),
            &1,
            &1,
            waits,
            list,
            null_mut()
        ))
    }

    /// Records this many launches, if the platform has command buffers.
    pub fn record(&self, launches: u32) -> Result<Option<Chain>> {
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
        let (buffer, kernel, none) = (create!(create(1, &self.queue, null()))?, self.kernel.get(), null());
        for _ in 0..launches {
            call!(record(buffer, none, none, kernel, 1, none, &1, &1, 0, none, none, none))?;
        }
        call!(finalize(buffer)).map(|()| Some(Chain { buffer, launches, enqueue }))
    }

    fn function<F>(&self, name: &CStr) -> Option<F> {
        // SAFETY: `record` gives each name the type of function that the specification does.
        unsafe {
            let found = clGetExtensionFunctionAddressForPlatform(self.platform, name.as_ptr());
            (!found.is_null()).then(|| transmute_copy(&found))
        }
    }

    pub fn replay(&self, &Chain { buffer, launches, enqueue }: &Chain) -> Result<()> {
        self.launches.set(self.launches.get() + launches);
        call!(enqueue(0, null(), buffer, 0, null(), null()))
    }

    /// Checks that every launch ran once.
    pub fn check_launches(&self) -> Result<()> {
        let mut counted = [0; 4];
        self.read(self.counter, &mut counted)?;
        if counted == self.launches.get().to_ne_bytes() { Ok(()) } else { Err("launches were lost".into()) }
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

    pub fn buffer(&self, len: usize) -> Result<Buffer> {
        create!(clCreateBuffer(self.context, 0, len, null_mut())).map(Buffer)
    }

    /// Enqueues a write, and waits for it. Returns the microseconds that the enqueue took.
    pub fn write(&self, to: Buffer, bytes: &[u8]) -> Result<f64> {
        let (len, start) = (bytes.len(), bytes.as_ptr().cast());
        let enqueue = crate::time(|| {
            call!(clEnqueueWriteBuffer(self.queue, to.0, CL_FALSE, 0, len, start, 0, null(), null_mut()))
        });
        self.finish().and(enqueue)
    }

    pub fn read(&self, from: Buffer, bytes: &mut [u8]) -> Result<()> {
        let (len, start) = (bytes.len(), bytes.as_mut_ptr().cast());
        call!(clEnqueueReadBuffer(self.queue, from.0, CL_TRUE, 0, len, start, 0, null(), null_mut()))
    }

    pub fn copy(&self, from: Buffer, to: Buffer, len: usize) -> Result<()> {
        call!(clEnqueueCopyBuffer(self.queue, from.0, to.0, 0, 0, len, 0, null(), null_mut()))?;
        self.finish()
    }
}

impl Gate {
    pub fn open(self) -> Result<()> {
        call!(clSetUserEventStatus(self.0, CL_COMPLETE))?;
        call!(clReleaseEvent(self.0))
    }
}
