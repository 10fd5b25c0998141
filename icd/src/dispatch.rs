//! The table through which the loader reaches every entry point.
//!
//! This is version 1 of `cl_khr_icd`, on purpose. ocl-icd 2.3.3, which Debian 13 ships, gives a version 2
//! driver a pointer into an array that it then reallocates and sorts. Beside another platform, such a driver
//! crashes every OpenCL program on the machine.

use std::mem::{self, ManuallyDrop};

use opencl_sys::cl_icd::cl_icd_dispatch;

use crate::abi::Receives;
use crate::context::Context;
use crate::device::Device;
use crate::event::Event;
use crate::info::get_info;
use crate::kernel::Kernel;
use crate::memory::Memory;
use crate::object::{release, retain};
use crate::program::Program;
use crate::sampler::Sampler;
use crate::{
    absent, argument, buffer, build, command, context, device, device_queue, event, il, image, kernel,
    launch, map, memory, native, opengl, pipe, platform, program, queue, sampler, sub_device, sub_group, svm,
    transfer,
};

// SAFETY: each field is an optional function, so zero is `None`.
pub const EMPTY: cl_icd_dispatch = unsafe { mem::zeroed() };

/// A field of the table. It has the raw C signature, and can hold an entry point whose parameters have the
/// types in the tuple `Ours` if each of those [`Receives`] the raw parameter.
trait TableField<Ours>: Copy {
    type Function;
}

/// Implements [`TableField`] for each number of parameters. It takes two type names for each parameter, and
/// calls itself with one pair less.
macro_rules! table_fields {
    () => { table_fields!(@); };
    ($first:ident $first_raw:ident $($rest:ident)*) => {
        table_fields!(@ $first $first_raw $($rest)*);
        table_fields!($($rest)*);
    };
    (@ $($ours:ident $raw:ident)*) => {
        impl<Output, $($ours: Receives<$raw>, $raw),*> TableField<($($ours,)*)> for Option<unsafe extern "C" fn($($raw),*) -> Output> {
            type Function = unsafe extern "C" fn($($ours),*) -> Output;
        }
    };
}

table_fields!(A Ra B Rb C Rc D Rd E Re F Rf G Rg H Rh I Ri J Rj K Rk L Rl M Rm N Rn);

/// Converts an entry point to the type of a field, which is passed only to name that type.
/// A wrong signature does not compile.
const fn cast_for<S: TableField<Ours>, Ours>(_like: S, entry: S::Function) -> S {
    // SAFETY: both are function pointers, and `Receives` shows that each parameter is passed in the
    // same way.
    unsafe { mem::transmute_copy(&ManuallyDrop::new(entry)) }
}

macro_rules! table {
    ($($field:ident: $entry:expr,)*) => {
        cl_icd_dispatch { $($field: cast_for(EMPTY.$field, $entry),)* ..absent::REFUSALS }
    };
}

/// What the first word of every object points to.
pub static TABLE: cl_icd_dispatch = table! {
    clGetPlatformIDs: platform::ids,
    clGetPlatformInfo: platform::get_info,
    clGetDeviceIDs: platform::device_ids,
    clGetExtensionFunctionAddress: platform::function_address,
    clGetExtensionFunctionAddressForPlatform: platform::function_address_for,
    clUnloadCompiler: platform::unload_compiler,
    clUnloadPlatformCompiler: platform::unload_platform_compiler,

    clGetDeviceInfo: get_info::<Device>,
    clCreateSubDevices: sub_device::create,
    clRetainDevice: device::retain,
    clReleaseDevice: device::release,
    clRetainDeviceEXT: device::retain,
    clReleaseDeviceEXT: device::release,
    clGetDeviceAndHostTimer: device::timers,
    clGetHostTimer: device::host_timer,

    clCreateContext: context::create,
    clCreateContextFromType: context::create_from_type,
    clRetainContext: retain::<Context>,
    clReleaseContext: release::<Context>,
    clGetContextInfo: get_info::<Context>,
    clSetContextDestructorCallback: context::set_destructor,

    clCreateCommandQueue: queue::create,
    clCreateCommandQueueWithProperties: queue::create_with_properties,
    clRetainCommandQueue: queue::retain,
    clReleaseCommandQueue: queue::release,
    clGetCommandQueueInfo: queue::get_info,
    clSetDefaultDeviceCommandQueue: device_queue::set_default,
    clFlush: queue::flush,
    clFinish: queue::finish,

    clCreateBuffer: buffer::create,
    clCreateBufferWithProperties: buffer::create_with_properties,
    clCreateSubBuffer: buffer::create_sub_buffer,
    clCreatePipe: pipe::create,
    clGetPipeInfo: pipe::get_info,
    clRetainMemObject: retain::<Memory>,
    clReleaseMemObject: release::<Memory>,
    clGetMemObjectInfo: get_info::<Memory>,
    clSetMemObjectDestructorCallback: memory::set_destructor,

    clEnqueueReadBuffer: transfer::read,
    clEnqueueWriteBuffer: transfer::write,
    clEnqueueCopyBuffer: transfer::copy,
    clEnqueueReadBufferRect: transfer::read_rect,
    clEnqueueWriteBufferRect: transfer::write_rect,
    clEnqueueCopyBufferRect: transfer::copy_rect,
    clEnqueueFillBuffer: transfer::fill,
    clEnqueueMapBuffer: map::map,
    clEnqueueUnmapMemObject: map::unmap,
    clEnqueueMigrateMemObjects: map::migrate,

    clCreateImage: image::create::create,
    clCreateImageWithProperties: image::create::create_with_properties,
    clCreateImage2D: image::create::create_2d,
    clCreateImage3D: image::create::create_3d,
    clGetSupportedImageFormats: image::supported_formats,
    clGetImageInfo: image::get_info,
    clEnqueueReadImage: image::transfer::read,
    clEnqueueWriteImage: image::transfer::write,
    clEnqueueCopyImage: image::transfer::copy,
    clEnqueueCopyImageToBuffer: image::transfer::copy_to_buffer,
    clEnqueueCopyBufferToImage: image::transfer::copy_from_buffer,
    clEnqueueFillImage: image::transfer::fill,
    clEnqueueMapImage: image::transfer::map,

    clCreateSampler: sampler::create,
    clCreateSamplerWithProperties: sampler::create_with_properties,
    clRetainSampler: retain::<Sampler>,
    clReleaseSampler: release::<Sampler>,
    clGetSamplerInfo: get_info::<Sampler>,

    clSVMAlloc: svm::allocate,
    clSVMFree: svm::free,
    clEnqueueSVMFree: svm::enqueue_free,
    clEnqueueSVMMemcpy: svm::copy,
    clEnqueueSVMMemFill: svm::fill,
    clEnqueueSVMMap: svm::map,
    clEnqueueSVMUnmap: svm::unmap,
    clEnqueueSVMMigrateMem: svm::migrate,
    clSetKernelArgSVMPointer: svm::set_argument,
    clSetKernelExecInfo: svm::set_exec_info,

    clCreateProgramWithSource: program::create_with_source,
    clCreateProgramWithIL: il::create_program,
    clSetProgramSpecializationConstant: il::set_constant,
    clCreateProgramWithBinary: program::create_with_binary,
    clCreateProgramWithBuiltInKernels: program::create_with_built_in_kernels,
    clRetainProgram: retain::<Program>,
    clReleaseProgram: release::<Program>,
    clGetProgramInfo: get_info::<Program>,
    clGetProgramBuildInfo: program::get_build_info,
    clBuildProgram: build::build,
    clCompileProgram: build::compile,
    clLinkProgram: build::link,

    clCreateKernel: kernel::create,
    clCreateKernelsInProgram: kernel::create_all,
    clCloneKernel: kernel::clone,
    clRetainKernel: retain::<Kernel>,
    clReleaseKernel: release::<Kernel>,
    clSetKernelArg: argument::set,
    clGetKernelInfo: get_info::<Kernel>,
    clGetKernelArgInfo: argument::get_info,
    clGetKernelWorkGroupInfo: kernel::get_group_info,
    clGetKernelSubGroupInfo: sub_group::get_info,
    clGetKernelSubGroupInfoKHR: sub_group::get_info,
    clGetKernelSuggestedLocalWorkSize: launch::suggest_group,
    clEnqueueNDRangeKernel: launch::range,
    clEnqueueTask: launch::task,
    clEnqueueNativeKernel: native::enqueue,

    clCreateUserEvent: event::create_user,
    clSetUserEventStatus: event::set_user_status,
    clWaitForEvents: event::wait,
    clSetEventCallback: event::set_callback,
    clRetainEvent: retain::<Event>,
    clReleaseEvent: release::<Event>,
    clGetEventInfo: get_info::<Event>,
    clGetEventProfilingInfo: event::get_profiling_info,

    clEnqueueMarkerWithWaitList: command::marker_after,
    clEnqueueBarrierWithWaitList: command::barrier_after,
    clEnqueueMarker: command::marker,
    clEnqueueBarrier: command::barrier,
    clEnqueueWaitForEvents: command::wait_for_events,

    clGetGLContextInfoKHR: opengl::get_context_info,
    clCreateFromGLBuffer: opengl::from_buffer,
    clCreateFromGLTexture: opengl::from_texture,
    clCreateFromGLTexture2D: opengl::from_texture_2d,
    clCreateFromGLTexture3D: opengl::from_texture_3d,
    clCreateFromGLRenderbuffer: opengl::from_renderbuffer,
    clGetGLObjectInfo: opengl::get_object_info,
    clGetGLTextureInfo: opengl::get_texture_info,
    clEnqueueAcquireGLObjects: opengl::acquire,
    clEnqueueReleaseGLObjects: opengl::release,
    clCreateEventFromGLsyncKHR: opengl::event_from_fence,
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_is_filled() {
        // SAFETY: each field is an optional function, which is one word, and 0 if it is empty.
        let fields: [usize; 150] = unsafe { mem::transmute_copy(&TABLE) };
        assert_eq!(fields.iter().position(|&field| field == 0), None);
    }
}
