//! What buffers and images have in common.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use ochre_runtime::{Backing, Buffer, HostPtr, ImageLayout};
use opencl_sys::*;

use crate::abi::{Properties, UserData};
use crate::context::{self, Callback, Context};
use crate::error::{Result, entry, reject, require};
use crate::flags::MemFlags;
use crate::image::format::raw_type;
use crate::info::{self, Answer, Query};
use crate::map::Mappings;
use crate::object::{Borrowed, Counted, Handle, Kind, Ref};
use crate::queue::Queue;

pub struct Memory {
    pub buffer: Arc<Buffer>,
    pub context: Ref<Context>,
    /// Used only in the [`root`](Self::root).
    pub mappings: Mappings,
    /// Where it starts in the [`root`](Self::root).
    pub offset: usize,
    /// None for a buffer.
    pub image: Option<ImageLayout>,
    pub properties: Vec<cl_mem_properties>,
    /// The object whose bytes a sub-buffer or an image shares.
    parent: Option<Ref<Memory>>,
    /// Its bytes are part of an SVM allocation.
    in_svm: bool,
    pub flags: MemFlags,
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
            parent.root().mappings.forget(self);
        }
    }
}

impl Handle<Memory> {
    /// The buffer, if `queue` can use it.
    #[inline]
    pub fn on(&self, queue: &Queue) -> Result<Borrowed<'_, Memory>> {
        let memory = self.any_on(queue)?;
        memory.require_buffer()?;
        Ok(memory)
    }

    /// The buffer or image, if `queue` can use it.
    #[inline]
    pub fn any_on(&self, queue: &Queue) -> Result<Borrowed<'_, Memory>> {
        let memory = self.get()?;
        context::same(&queue.context, &memory.context, "the memory object")?;
        Ok(memory)
    }
}

impl Memory {
    /// A buffer whose flags, size and host pointer have been checked.
    ///
    /// # Safety
    /// If `flags` name it, `host` points to `size` bytes, which last as long as the specification asks.
    pub unsafe fn new(
        context: &Ref<Context>,
        flags: MemFlags,
        size: usize,
        host: *mut c_void,
    ) -> Result<Self> {
        let backing = if flags.contains(MemFlags::USE_HOST_PTR) {
            Backing::Borrowed(HostPtr::new(host))
        } else if flags.contains(MemFlags::ALLOC_HOST_PTR) {
            Backing::PinnedHost
        } else {
            Backing::Device
        };
        let initial = flags.contains(MemFlags::COPY_HOST_PTR).then_some(host.cast_const().cast());
        let shared = match backing {
            Backing::Borrowed(start) => context.svm.find(start.addr(), size, CL_INVALID_BUFFER_SIZE)?,
            _ => None,
        };
        Ok(Self {
            in_svm: shared.is_some(),
            buffer: match shared {
                Some((allocation, range)) => allocation.view(range),
                // SAFETY: the caller vouches for `host`.
                None => unsafe { Buffer::new(&context.runtime, size, backing, initial) }?,
            },
            context: context.clone(),
            mappings: Mappings::default(),
            offset: 0,
            image: None,
            properties: Vec::new(),
            parent: None,
            flags: if flags.is_empty() { MemFlags::READ_WRITE } else { flags },
        })
    }

    /// A buffer over a range of another object.
    pub fn view(parent: &Ref<Self>, range: Range<usize>, flags: MemFlags) -> Self {
        Self {
            offset: parent.offset + range.start,
            buffer: parent.buffer.view(range),
            context: parent.context.clone(),
            mappings: Mappings::default(),
            image: None,
            properties: Vec::new(),
            parent: Some(parent.clone()),
            in_svm: parent.in_svm,
            flags,
        }
    }

    /// Makes an image of a new buffer that holds all its pixels.
    pub fn into_image(mut self, layout: ImageLayout) -> Self {
        self.buffer = self.buffer.as_image(layout.argument(0));
        self.image = Some(layout);
        self
    }

    #[inline]
    pub fn require_buffer(&self) -> Result<()> {
        require!(self.image.is_none(), CL_INVALID_MEM_OBJECT, "an image stands where a buffer should");
        Ok(())
    }

    /// The layout of an object that must be an image.
    pub fn layout(&self) -> Result<&ImageLayout> {
        match &self.image {
            Some(layout) => Ok(layout),
            None => reject!(CL_INVALID_MEM_OBJECT, "a buffer stands where an image should"),
        }
    }

    /// The object that owns the bytes.
    pub fn root(&self) -> &Self {
        self.parent.as_ref().map_or(self, |parent| parent.root())
    }

    /// The object that this one was made from, or null.
    pub fn parent_handle(&self) -> cl_mem {
        self.parent.as_ref().map_or(ptr::null_mut(), |parent| parent.handle())
    }

    /// The application's memory that holds the bytes, or null.
    pub fn host_pointer(&self) -> Result<*mut u8> {
        Ok(if !self.flags.contains(MemFlags::USE_HOST_PTR) {
            ptr::null_mut()
        } else {
            self.buffer.host_address()?
        })
    }

    /// Tells this object from all others that are alive.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.buffer).addr()
    }

    pub fn kernels_may_read(&self) -> bool {
        !self.flags.contains(MemFlags::WRITE_ONLY)
    }

    pub fn kernels_may_write(&self) -> bool {
        !self.flags.contains(MemFlags::READ_ONLY)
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

/// Checks that a new memory object is given no property, since Ochre knows none.
pub fn check_properties(properties: &Properties<cl_mem_properties>, kind: &str) -> Result<()> {
    if let [[name, _], ..] = properties.pairs(CL_INVALID_PROPERTY)? {
        reject!(CL_INVALID_PROPERTY, "{name:#x} is not {kind} property");
    }
    Ok(())
}

/// Checks that there is a host pointer just if the flags name one.
pub fn check_host(flags: MemFlags, host: *mut c_void) -> Result<()> {
    let wanted = flags.intersects(MemFlags::USE_HOST_PTR | MemFlags::COPY_HOST_PTR);
    require!(
        wanted != host.is_null(),
        CL_INVALID_HOST_PTR,
        "host_ptr {host:p} does not fit flags {flags:#x}"
    );
    Ok(())
}

/// The largest object that some device of the context can hold.
pub fn max_allocation(context: &Context) -> u64 {
    context.devices.iter().map(|device| device.max_allocation()).max().unwrap_or(0)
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
            CL_MEM_TYPE => out.put::<cl_mem_object_type>(
                memory.image.map_or(CL_MEM_OBJECT_BUFFER, |image| raw_type(image.kind())),
            ),
            CL_MEM_FLAGS => out.put::<cl_mem_flags>(memory.flags.bits()),
            CL_MEM_SIZE => {
                out.put::<usize>(memory.image.map_or(memory.buffer.len(), |image| image.padded_size()))
            }
            CL_MEM_HOST_PTR => out.put::<*mut u8>(memory.host_pointer()?),
            CL_MEM_MAP_COUNT => out.put::<cl_uint>(memory.root().mappings.count(memory) as cl_uint),
            CL_MEM_REFERENCE_COUNT => out.put::<cl_uint>(memory.references()),
            CL_MEM_CONTEXT => out.put::<cl_context>(memory.context.handle()),
            CL_MEM_ASSOCIATED_MEMOBJECT => out.put::<cl_mem>(memory.parent_handle()),
            CL_MEM_OFFSET => out.put::<usize>(if memory.image.is_some() { 0 } else { memory.offset }),
            CL_MEM_USES_SVM_POINTER => out.flag(memory.in_svm),
            CL_MEM_PROPERTIES => out.list::<cl_mem_properties>(&memory.properties),
            _ => info::unknown(name),
        }
    }
}
