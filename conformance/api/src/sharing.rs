//! The extensions for memory that has a pointer or is shared, and for semaphores.

use std::ffi::{c_char, c_void};
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};

use super::*;

type Handle = *mut c_void;

pub const MEMORY_OPAQUE_FD: u64 = 0x2060;
pub const MEMORY_DMA_BUF: u64 = 0x2067;
pub const MEMORY_DEVICES: u64 = 0x2051;
pub const MEMORY_EXPORTABLE: u64 = 0x10C00;
pub const SEMAPHORE_TYPE: u64 = 0x203D;
pub const SEMAPHORE_EXPORT_TYPES: u64 = 0x203F;
pub const SEMAPHORE_OPAQUE_FD: u64 = 0x2055;

extension_functions! {
    pub clHostMemAllocINTEL(context: Handle, properties: *const u64, size: usize, align: cl_uint, code: *mut cl_int) -> Handle;
    pub clDeviceMemAllocINTEL(
        context: Handle, device: Handle, properties: *const u64, size: usize, align: cl_uint, code: *mut cl_int
    ) -> Handle;
    pub clSharedMemAllocINTEL(
        context: Handle, device: Handle, properties: *const u64, size: usize, align: cl_uint, code: *mut cl_int
    ) -> Handle;
    pub clMemFreeINTEL(context: Handle, pointer: Handle) -> cl_int;
    pub clMemBlockingFreeINTEL(context: Handle, pointer: Handle) -> cl_int;
    pub clGetMemAllocInfoINTEL(context: Handle, pointer: Handle, name: cl_uint, room: usize, value: Handle, size: *mut usize) -> cl_int;
    pub clSetKernelArgMemPointerINTEL(kernel: Handle, index: cl_uint, pointer: Handle) -> cl_int;
    pub clSetKernelArgDevicePointerEXT(kernel: Handle, index: cl_uint, address: u64) -> cl_int;
    pub clEnqueueMemcpyINTEL(
        queue: Handle, blocking: cl_bool, to: Handle, from: Handle, size: usize,
        count: cl_uint, after: *const Handle, event: *mut Handle
    ) -> cl_int;
    pub clEnqueueMemFillINTEL(
        queue: Handle, to: Handle, pattern: Handle, len: usize, size: usize,
        count: cl_uint, after: *const Handle, event: *mut Handle
    ) -> cl_int;
    pub clEnqueueReadGlobalVariableINTEL(
        queue: Handle, program: Handle, name: *const c_char, blocking: cl_bool, size: usize, offset: usize, to: Handle,
        count: cl_uint, after: *const Handle, event: *mut Handle
    ) -> cl_int;
    pub clEnqueueWriteGlobalVariableINTEL(
        queue: Handle, program: Handle, name: *const c_char, blocking: cl_bool, size: usize, offset: usize, from: Handle,
        count: cl_uint, after: *const Handle, event: *mut Handle
    ) -> cl_int;
    pub clExportMemObjectOCHRE(memory: Handle, descriptor: *mut i32) -> cl_int;
    pub clExportAllocationOCHRE(context: Handle, pointer: Handle, descriptor: *mut i32) -> cl_int;
    pub clEnqueueAcquireExternalMemObjectsKHR(
        queue: Handle, objects: cl_uint, memory: *const Handle, count: cl_uint, after: *const Handle, event: *mut Handle
    ) -> cl_int;
    pub clEnqueueReleaseExternalMemObjectsKHR(
        queue: Handle, objects: cl_uint, memory: *const Handle, count: cl_uint, after: *const Handle, event: *mut Handle
    ) -> cl_int;
    pub clCreateSemaphoreWithPropertiesKHR(context: Handle, properties: *const u64, code: *mut cl_int) -> Handle;
    pub clReleaseSemaphoreKHR(semaphore: Handle) -> cl_int;
    pub clGetSemaphoreHandleForTypeKHR(
        semaphore: Handle, device: Handle, kind: cl_uint, room: usize, value: Handle, size: *mut usize
    ) -> cl_int;
    pub clEnqueueWaitSemaphoresKHR(
        queue: Handle, semaphores: cl_uint, list: *const Handle, payloads: *const u64,
        count: cl_uint, after: *const Handle, event: *mut Handle
    ) -> cl_int;
    pub clEnqueueSignalSemaphoresKHR(
        queue: Handle, semaphores: cl_uint, list: *const Handle, payloads: *const u64,
        count: cl_uint, after: *const Handle, event: *mut Handle
    ) -> cl_int;
}

impl Rig {
    /// A device allocation of the first device. The context frees it.
    pub fn on_device<T: bytemuck::Pod>(&self, contents: &[T]) -> Handle {
        let size = size_of_val(contents);
        let pointer =
            creates!(CL_SUCCESS, clDeviceMemAllocINTEL(*self.context, self.device, null(), size, 0));
        enqueue!(clEnqueueMemcpyINTEL(*self.queue, CL_TRUE, pointer, input(contents), size));
        pointer
    }

    /// A buffer with these properties, to which the final 0 is added.
    #[track_caller]
    pub fn buffer_of(&self, properties: &[u64], size: usize) -> Owned {
        let properties = [properties, &[0]].concat();
        new!(
            clCreateBufferWithProperties(*self.context, properties.as_ptr(), 0, size, null_mut()),
            clReleaseMemObject
        )
    }

    #[track_caller]
    pub fn import(&self, descriptor: OwnedFd, size: usize) -> Owned {
        self.buffer_of(&[MEMORY_OPAQUE_FD, descriptor.into_raw_fd() as u64], size)
    }

    /// A binary semaphore with these further properties.
    #[track_caller]
    pub fn semaphore(&self, properties: &[u64]) -> Owned {
        let properties = [&[SEMAPHORE_TYPE, 1], properties, &[0]].concat();
        new!(clCreateSemaphoreWithPropertiesKHR(*self.context, properties.as_ptr()), clReleaseSemaphoreKHR)
    }

    pub fn export_semaphore(&self, semaphore: &Owned) -> OwnedFd {
        let (kind, mut raw) = (SEMAPHORE_OPAQUE_FD as cl_uint, [-1]);
        ok!(clGetSemaphoreHandleForTypeKHR(**semaphore, self.device, kind, 4, output(&mut raw), null_mut()));
        call!(OwnedFd::from_raw_fd(raw[0]))
    }
}

/// The words at a pointer of any kind.
pub fn words_at(queue: &Owned, pointer: Handle, count: usize) -> Vec<u32> {
    let mut words = vec![0; count];
    enqueue!(clEnqueueMemcpyINTEL(**queue, CL_TRUE, output(&mut words), pointer, 4 * count));
    words
}

#[track_caller]
pub fn export(memory: &Owned) -> OwnedFd {
    let mut raw = -1;
    ok!(clExportMemObjectOCHRE(**memory, &mut raw));
    call!(OwnedFd::from_raw_fd(raw))
}

/// Enqueues `commands` between an acquire and a release, and waits for them.
pub fn holding<T>(queue: &Owned, memory: &Owned, commands: impl FnOnce() -> T) -> T {
    enqueue!(clEnqueueAcquireExternalMemObjectsKHR(**queue, 1, &**memory));
    let result = commands();
    enqueue!(clEnqueueReleaseExternalMemObjectsKHR(**queue, 1, &**memory)).wait();
    result
}
