//! Buffers and sub-buffers.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use ochre_runtime::{Backing, Buffer};
use opencl_sys::*;

use crate::abi::{Out, Properties, UserData};
use crate::context::{self, Callback, Context};
use crate::device::BASE_ALIGN;
use crate::error::{Result, creating, entry, reject, require};
use crate::info::{self, Answer, Query};
use crate::map::Mappings;
use crate::object::{Borrowed, Counted, Handle, Kind, Object, Ref};
use crate::queue::Queue;

/// The three groups of `cl_mem_flags`.
pub const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
const PLACEMENT: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub struct Memory {
    pub buffer: Arc<Buffer>,
    pub context: Ref<Context>,
    /// Used only in the [`root`](Self::root).
    pub mappings: Mappings,
    /// Where a sub-buffer starts in its parent; otherwise 0.
    pub offset: usize,
    parent: Option<Ref<Memory>>,
    /// Its bytes are part of an SVM allocation.
    in_svm: bool,
    flags: cl_mem_flags,
    properties: Vec<cl_mem_properties>,
}

impl Kind for Memory {
    const NAME: &str = "cl_mem";
    const INVALID: cl_int = CL_INVALID_MEM_OBJECT;
}

impl Counted for Memory {
    const RETAIN: &str = "clRetainMemObject";
    const RELEASE: &str = "clReleaseMemObject";
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(parent) = &self.parent {
            parent.mappings.forget(self);
        }
    }
}

impl Handle<Memory> {
    /// The buffer, if `queue` can use it.
    #[inline]
    pub fn on(&self, queue: &Queue) -> Result<Borrowed<'_, Memory>> {
        let memory = self.get()?;
        context::same(&queue.context, &memory.context, "the buffer")?;
        Ok(memory)
    }
}

impl Memory {
    /// The buffer that owns the bytes.
    pub fn root(&self) -> &Self {
        self.parent.as_ref().map_or(self, |parent| parent)
    }

    /// Tells this object from all others that are alive.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.buffer).addr()
    }

    pub fn kernels_may_write(&self) -> bool {
        self.flags & CL_MEM_READ_ONLY == 0
    }

    pub fn allow_host_read(&self) -> Result<()> {
        let forbidden = self.flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS);
        require!(forbidden == 0, CL_INVALID_OPERATION, "the buffer's flags do not let the host read it");
        Ok(())
    }

    pub fn allow_host_write(&self) -> Result<()> {
        let forbidden = self.flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS);
        require!(forbidden == 0, CL_INVALID_OPERATION, "the buffer's flags do not let the host write it");
        Ok(())
    }

    /// A range that must lie within the buffer.
    #[inline]
    pub fn range(&self, offset: usize, size: usize) -> Result<Range<usize>> {
        let len = self.buffer.len();
        match offset.checked_add(size) {
            Some(end) if end <= len => Ok(offset..end),
            _ => reject!(CL_INVALID_VALUE, "{size} bytes at offset {offset} go beyond the buffer's {len}"),
        }
    }
}

pub fn check_flags(flags: cl_mem_flags, allowed: cl_mem_flags) -> Result<()> {
    require!(flags & !allowed == 0, CL_INVALID_VALUE, "flags {:#x} are not allowed here", flags & !allowed);
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ];
    for set in exclusive.map(|group| flags & group) {
        require!(set.count_ones() <= 1, CL_INVALID_VALUE, "flags {set:#x} exclude each other");
    }
    Ok(())
}

/// Checks the flags of a new memory object.
pub fn check_new_flags(flags: cl_mem_flags) -> Result<()> {
    check_flags(flags, KERNEL_ACCESS | HOST_ACCESS | PLACEMENT)
}

/// The flags of a sub-buffer, which may narrow its parent's access but not widen it.
fn inherit(parent: cl_mem_flags, asked: cl_mem_flags) -> Result<cl_mem_flags> {
    check_flags(asked, KERNEL_ACCESS | HOST_ACCESS)?;
    let kernel = (parent & KERNEL_ACCESS, asked & KERNEL_ACCESS);
    let host = (parent & HOST_ACCESS, asked & HOST_ACCESS);
    let choose = |(parent, asked), narrows: bool| match asked {
        0 => Ok(parent),
        _ if narrows || parent == 0 || asked == parent => Ok(asked),
        _ => reject!(CL_INVALID_VALUE, "flag {asked:#x} allows more than the parent's {parent:#x}"),
    };
    let kernel: Result<_> = choose(kernel, kernel.0 == CL_MEM_READ_WRITE);
    Ok(kernel? | choose(host, host.1 == CL_MEM_HOST_NO_ACCESS)? | parent & PLACEMENT)
}

/// # Safety
/// If `flags` name it, `host` points to `size` bytes, which last as long as the specification asks.
unsafe fn publish(
    context: &Ref<Context>,
    properties: &[cl_mem_properties],
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
) -> Result<cl_mem> {
    check_new_flags(flags)?;
    let most = context.devices.iter().map(|device| device.max_allocation()).max().unwrap_or(0);
    require!(
        (1..=most).contains(&(size as u64)),
        CL_INVALID_BUFFER_SIZE,
        "size {size} is not from 1 to {most}"
    );
    let wants_host = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    require!(
        wants_host != host.is_null(),
        CL_INVALID_HOST_PTR,
        "host_ptr {host:p} does not fit flags {flags:#x}"
    );
    let backing = if flags & CL_MEM_USE_HOST_PTR != 0 {
        Backing::Borrowed(host.cast())
    } else if flags & CL_MEM_ALLOC_HOST_PTR != 0 {
        Backing::PinnedHost
    } else {
        Backing::Device
    };
    let initial = (flags & CL_MEM_COPY_HOST_PTR != 0).then_some(host.cast_const().cast());
    let shared = match backing {
        Backing::Borrowed(start) => context.svm.find(start.addr(), size, CL_INVALID_BUFFER_SIZE)?,
        _ => None,
    };
    Ok(Object::publish(Memory {
        in_svm: shared.is_some(),
        buffer: match shared {
            Some((allocation, range)) => allocation.view(range),
            // SAFETY: the caller vouches for `host`.
            None => unsafe { Buffer::new(&context.runtime, size, backing, initial) }?,
        },
        context: context.clone(),
        mappings: Mappings::default(),
        offset: 0,
        parent: None,
        flags: if flags == 0 { CL_MEM_READ_WRITE } else { flags },
        properties: properties.into(),
    }))
}

pub unsafe extern "C" fn create(
    context: Handle<Context>,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: Out<cl_int>,
) -> cl_mem {
    // SAFETY: the application vouches for `host`.
    creating("clCreateBuffer", code, || unsafe { publish(&*context.get()?, &[], flags, size, host) })
}

pub unsafe extern "C" fn create_with_properties(
    context: Handle<Context>,
    properties: Properties<cl_mem_properties>,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: Out<cl_int>,
) -> cl_mem {
    creating("clCreateBufferWithProperties", code, || {
        let context = context.get()?;
        if let [[name, _], ..] = properties.pairs(CL_INVALID_PROPERTY)? {
            reject!(CL_INVALID_PROPERTY, "{name:#x} is not a buffer property");
        }
        // SAFETY: the application vouches for `host`.
        unsafe { publish(&context, properties.as_slice(), flags, size, host) }
    })
}

pub unsafe extern "C" fn create_sub_buffer(
    parent: Handle<Memory>,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    code: Out<cl_int>,
) -> cl_mem {
    creating("clCreateSubBuffer", code, || {
        let parent = parent.get()?;
        require!(parent.parent.is_none(), CL_INVALID_MEM_OBJECT, "the buffer is itself a sub-buffer");
        let flags = inherit(parent.flags, flags)?;
        require!(
            kind == CL_BUFFER_CREATE_TYPE_REGION,
            CL_INVALID_VALUE,
            "{kind:#x} is not a buffer_create_type"
        );
        require!(!region.is_null(), CL_INVALID_VALUE, "buffer_create_info is null");
        // SAFETY: with this `kind`, the application gives a region.
        let cl_buffer_region { origin, size } = unsafe { region.cast::<cl_buffer_region>().read_unaligned() };
        require!(size > 0, CL_INVALID_BUFFER_SIZE, "the region is empty");
        let range = parent.range(origin, size)?;
        let aligned = origin.is_multiple_of(BASE_ALIGN);
        require!(
            aligned,
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "origin {origin} is not a multiple of {BASE_ALIGN}"
        );
        Ok(Object::publish(Memory {
            buffer: parent.buffer.view(range),
            context: parent.context.clone(),
            mappings: Mappings::default(),
            offset: origin,
            parent: Some(parent.clone()),
            in_svm: parent.in_svm,
            flags,
            properties: Vec::new(),
        }))
    })
}

pub extern "C" fn set_destructor(
    memory: Handle<Memory>,
    callback: Option<Callback>,
    data: UserData,
) -> cl_int {
    entry("clSetMemObjectDestructorCallback", || {
        let memory = memory.get()?;
        memory.buffer.on_destroy(context::destructor(memory.handle(), callback, data)?);
        Ok(())
    })
}

impl Query for Memory {
    const QUERY: &str = "clGetMemObjectInfo";

    fn query(memory: &Ref<Self>, name: cl_mem_info, out: Answer) -> Result<()> {
        match name {
            CL_MEM_TYPE => out.put::<cl_mem_object_type>(CL_MEM_OBJECT_BUFFER),
            CL_MEM_FLAGS => out.put::<cl_mem_flags>(memory.flags),
            CL_MEM_SIZE => out.put::<usize>(memory.buffer.len()),
            CL_MEM_HOST_PTR if memory.flags & CL_MEM_USE_HOST_PTR == 0 => out.put::<*mut u8>(ptr::null_mut()),
            CL_MEM_HOST_PTR => out.put::<*mut u8>(memory.buffer.host_address()?),
            CL_MEM_MAP_COUNT => out.put::<cl_uint>(memory.root().mappings.count(memory) as cl_uint),
            CL_MEM_REFERENCE_COUNT => out.put::<cl_uint>(memory.references()),
            CL_MEM_CONTEXT => out.put::<cl_context>(memory.context.handle()),
            CL_MEM_ASSOCIATED_MEMOBJECT => {
                out.put::<cl_mem>(memory.parent.as_ref().map_or(ptr::null_mut(), |parent| parent.handle()))
            }
            CL_MEM_OFFSET => out.put::<usize>(memory.offset),
            CL_MEM_USES_SVM_POINTER => out.flag(memory.in_svm),
            CL_MEM_PROPERTIES => out.list::<cl_mem_properties>(&memory.properties),
            _ => info::unknown(name),
        }
    }
}
