//! A context and a queue, with short ways to do what a test is not about.

use std::ffi::CString;
use std::sync::OnceLock;
use std::sync::mpsc::Sender;

use bytemuck::Pod;

use super::*;

/// Ochre, as the loader's only platform.
pub fn platform() -> cl_platform_id {
    static PLATFORM: OnceLock<usize> = OnceLock::new();
    *PLATFORM.get_or_init(|| {
        for name in ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"] {
            // SAFETY: no C code reads the environment before this first OpenCL call.
            unsafe { std::env::set_var(name, &*LIBRARY) };
        }
        let (mut platform, mut count) = (null_mut(), 0);
        ok!(clGetPlatformIDs(1, &mut platform, &mut count));
        assert_eq!(count, 1);
        platform.expose_provenance()
    }) as _
}

pub fn devices() -> Vec<cl_device_id> {
    let (mut devices, mut count) = (vec![null_mut(); 64], 0);
    ok!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 64, devices.as_mut_ptr(), &mut count));
    devices.truncate(count as usize);
    devices
}

/// The device under test.
pub fn device() -> cl_device_id {
    let index = number("OCHRE_TEST_DEVICE").unwrap_or(0);
    *devices().get(index as usize).expect("OCHRE_TEST_DEVICE names no device")
}

pub fn device_info(name: cl_device_info) -> Answer {
    ask!(clGetDeviceInfo(device(), name))
}

/// Whether the device under test is a GPU.
pub fn on_a_gpu() -> bool {
    device_info(CL_DEVICE_TYPE).get::<cl_device_type>() & CL_DEVICE_TYPE_GPU != 0
}

/// Whether the device under test has an extension. If not, the calling test says that it is skipped.
pub fn has_extension(name: &str) -> bool {
    let is_listed = device_info(CL_DEVICE_EXTENSIONS).text().split(' ').any(|listed| listed == name);
    if !is_listed {
        skip(&format!("the device has no {name}"));
    }
    is_listed
}

/// Adds `n` to each element.
pub const ADD: &str = "kernel void k(global uint *p, uint n) { p[get_global_id(0)] += n; }";

pub struct Rig {
    /// An in-order queue on the first device.
    pub queue: Owned,
    pub context: Owned,
    pub device: cl_device_id,
    _alive: Sender<()>,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Sync for Rig {}

impl Default for Rig {
    fn default() -> Self {
        Self::new()
    }
}

impl Rig {
    pub fn new() -> Self {
        Self::with(&[device()])
    }

    pub fn with(devices: &[cl_device_id]) -> Self {
        let context = new!(
            clCreateContext(null(), devices.len() as _, devices.as_ptr(), None, null_mut()),
            clReleaseContext
        );
        let queue = new!(clCreateCommandQueue(*context, devices[0], 0), clReleaseCommandQueue);
        Self { queue, context, device: devices[0], _alive: watchdog() }
    }

    pub fn queue_with(&self, properties: cl_command_queue_properties) -> Owned {
        self.queue_on(self.device, properties)
    }

    /// A queue on one of the context's devices.
    pub fn queue_on(&self, device: cl_device_id, properties: cl_command_queue_properties) -> Owned {
        new!(clCreateCommandQueue(*self.context, device, properties), clReleaseCommandQueue)
    }

    /// A queue on the device, with these further flags.
    pub fn device_queue(&self, flags: cl_command_queue_properties, size: u64) -> Owned {
        let flags = flags | CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        let properties = [CL_QUEUE_PROPERTIES.into(), flags, CL_QUEUE_SIZE.into(), size, 0];
        new!(
            clCreateCommandQueueWithProperties(*self.context, self.device, properties.as_ptr()),
            clReleaseCommandQueue
        )
    }

    pub fn gate(&self) -> Owned {
        new!(clCreateUserEvent(*self.context), clReleaseEvent)
    }

    pub fn buffer<T: Pod>(&self, contents: &[T]) -> Owned {
        self.buffer_with(0, contents)
    }

    pub fn buffer_with<T: Pod>(&self, flags: cl_mem_flags, contents: &[T]) -> Owned {
        let flags = flags | CL_MEM_COPY_HOST_PTR;
        new!(clCreateBuffer(*self.context, flags, size_of_val(contents), input(contents)), clReleaseMemObject)
    }

    #[track_caller]
    pub fn read<T: Pod>(&self, buffer: &Owned) -> Vec<T> {
        read_through(&self.queue, buffer)
    }

    pub fn source(&self, text: &str) -> Owned {
        new!(
            clCreateProgramWithSource(*self.context, 1, &text.as_ptr().cast(), &text.len()),
            clReleaseProgram
        )
    }

    pub fn build_info(&self, program: &Owned, name: cl_program_build_info) -> Answer {
        ask!(clGetProgramBuildInfo(**program, self.device, name))
    }

    #[track_caller]
    pub fn build(&self, program: Owned, options: &str) -> Owned {
        let options = CString::new(options).unwrap();
        let code = call!(clBuildProgram(*program, 0, null(), options.as_ptr(), None, null_mut()));
        assert_eq!(code, CL_SUCCESS, "{}", self.build_info(&program, CL_PROGRAM_BUILD_LOG).text());
        program
    }

    /// The log of a build that must fail.
    #[track_caller]
    pub fn refusal(&self, text: &str, options: &str) -> String {
        let (program, options) = (self.source(text), CString::new(options).unwrap());
        gives!(
            CL_BUILD_PROGRAM_FAILURE,
            clBuildProgram(*program, 0, null(), options.as_ptr(), None, null_mut())
        );
        self.build_info(&program, CL_PROGRAM_BUILD_LOG).text()
    }

    /// What one work-item of this source's kernel `k` stores through its `global int *`, which starts as -1.
    #[track_caller]
    pub fn evaluate(&self, text: &str, options: &str) -> i32 {
        self.result(&self.build(self.source(text), options))
    }

    /// The kernel `k` of this source. Its code is loaded, so its launches need not wait for that.
    #[track_caller]
    pub fn kernel(&self, text: &str) -> Owned {
        let kernel = kernel_of(&self.build(self.source(text), ""));
        ask!(clGetKernelWorkGroupInfo(*kernel, self.device, CL_KERNEL_PRIVATE_MEM_SIZE));
        kernel
    }

    /// Launches a range of any dimension. An empty `group` leaves the choice open.
    #[track_caller]
    pub fn launch(&self, kernel: &Owned, size: &[usize], group: &[usize]) {
        let (dimensions, group) = (size.len() as _, group.first().map_or(null(), |_| group.as_ptr()));
        ok!(clEnqueueNDRangeKernel(
            *self.queue,
            **kernel,
            dimensions,
            null(),
            size.as_ptr(),
            group,
            0,
            null(),
            null_mut()
        ));
    }

    /// What the kernel leaves in its first argument, which starts as `contents`.
    #[track_caller]
    pub fn run<T: Pod>(&self, kernel: &Owned, contents: &[T], size: &[usize], group: &[usize]) -> Vec<T> {
        let buffer = self.buffer(contents);
        self.launch(kernel.set(0, *buffer), size, group);
        self.read(&buffer)
    }

    /// What one work-item of the program's kernel `k` stores through its `global int *`.
    #[track_caller]
    pub fn result(&self, program: &Owned) -> i32 {
        self.run(&kernel_of(program), &[-1], &[1], &[])[0]
    }
}

/// A context of all devices with a queue on each, if there are several.
pub fn all_devices() -> Option<(Rig, Vec<Owned>)> {
    if devices().len() < 2 {
        skip("there is only one device");
        return None;
    }
    let rig = Rig::with(&devices());
    let queues = devices().into_iter().map(|device| rig.queue_on(device, 0)).collect();
    Some((rig, queues))
}

pub fn sub_buffer(parent: &Owned, flags: cl_mem_flags, origin: usize, size: usize) -> Owned {
    new!(
        clCreateSubBuffer(**parent, flags, CL_BUFFER_CREATE_TYPE_REGION, input(&[origin, size])),
        clReleaseMemObject
    )
}

#[track_caller]
pub fn read_through<T: Pod>(queue: &Owned, buffer: &Owned) -> Vec<T> {
    let size: usize = ask!(clGetMemObjectInfo(**buffer, CL_MEM_SIZE)).get();
    let mut contents = vec![T::zeroed(); size / size_of::<T>()];
    ok!(clEnqueueReadBuffer(
        **queue,
        **buffer,
        CL_TRUE,
        0,
        size,
        output(&mut contents),
        0,
        null(),
        null_mut()
    ));
    contents
}

/// Launches a one-dimensional range after some events.
#[track_caller]
pub fn launch_after(queue: &Owned, kernel: &Owned, items: usize, after: &[cl_event]) -> Owned {
    enqueue!(clEnqueueNDRangeKernel(**queue, **kernel, 1, null(), &items, null()), *after)
}
