//! The few OpenCL calls that the benchmarks make. Objects live until the process ends.

use std::cell::Cell;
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

impl Device {
    pub fn open() -> Result<Self> {
        let (mut platform, mut id) = (null_mut(), null_mut());
        call!(clGetPlatformIDs(1, &mut platform, null_mut()))?;
        call!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut id, null_mut()))?;
        let context = create!(clCreateContext(null(), 1, &id, None, null_mut()))?;
        let queue = create!(clCreateCommandQueue(context, id, 0))?;
        let counter = Buffer(create!(clCreateBuffer(context, 0, 8, null_mut()))?);
        let device =
            Self { id, context, queue, counter, kernel: Cell::new(null_mut()), launches: Cell::new(0) };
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
