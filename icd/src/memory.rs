//! What buffers, images and pipes have in common.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ochre_runtime::{Backing, Buffer, BufferArea, GlMemory, HostPtr, Image, ImageLayout};
use opencl_sys::*;

use crate::abi::UserData;
use crate::context::{self, Callback, Context};
use crate::error::{Error, Result, entry, reject, require};
use crate::flags::MemFlags;
use crate::image::format::raw_type;
use crate::info::{self, InfoOut, Query};
use crate::memory_properties::MemoryProperties;
use crate::object::{Borrowed, Counted, Handle, Kind, Ref};
use crate::pipe::Pipe;
use crate::queue::Queue;

/// A buffer, an image or a pipe.
pub struct Memory {
    /// `None` for a buffer.
    pub image: Option<Arc<Image>>,
    /// The buffer, or the one that holds the image's pixels.
    pub buffer: Arc<Buffer>,
    pub context: Ref<Context>,
    pub flags: MemFlags,
    pub properties: MemoryProperties,
    /// The object whose bytes a sub-buffer or an image shares.
    parent: Option<Ref<Memory>>,
    pub role: Role,
}

/// What a memory object is, beyond its bytes.
pub enum Role {
    Ordinary,
    Pipe(Pipe),
    OpenGl(Arc<GlMemory>),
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
        if self.parent.is_some() {
            self.buffer.forget_maps();
        }
    }
}

impl Handle<Memory> {
    /// The buffer, if `queue` can use it.
    #[inline]
    pub fn buffer_for(&self, queue: &Queue) -> Result<Borrowed<'_, Memory>> {
        let memory = self.any_for(queue)?;
        memory.require_buffer()?;
        Ok(memory)
    }

    /// The buffer or image, if `queue` can use it.
    #[inline]
    pub fn any_for(&self, queue: &Queue) -> Result<Borrowed<'_, Memory>> {
        let memory = self.get()?;
        context::require_same(&queue.context, &memory.context, "the memory object")?;
        Ok(memory)
    }
}

impl Memory {
    /// A buffer whose flags, size and host pointer have been checked.
    ///
    /// # Safety
    /// `size` is not 0. If `flags` name it, `host` points to `size` bytes, which last as long as the
    /// specification asks. A descriptor among the properties is the application's to give.
    pub unsafe fn new(
        context: &Ref<Context>,
        properties: MemoryProperties,
        flags: MemFlags,
        size: usize,
        host: *mut c_void,
    ) -> Result<Self> {
        let host = HostPtr::new(host);
        // SAFETY: the caller's promise.
        let buffer = match unsafe { properties.external.create(context, flags, size, host) }? {
            Some(shared) => shared,
            // SAFETY: as above.
            None => unsafe { Self::ordinary_buffer(context, flags, size, host) }?,
        };
        let mut memory = Self::over(context, buffer, flags, Role::Ordinary);
        memory.properties = properties;
        Ok(memory)
    }

    /// An object with no properties and no parent.
    pub fn over(context: &Ref<Context>, buffer: Arc<Buffer>, flags: MemFlags, role: Role) -> Self {
        let flags = if flags.is_empty() { MemFlags::READ_WRITE } else { flags };
        Self {
            image: None,
            buffer,
            context: context.clone(),
            flags,
            properties: MemoryProperties::default(),
            parent: None,
            role,
        }
    }

    /// # Safety
    /// As for [`Self::new`].
    unsafe fn ordinary_buffer(
        context: &Context,
        flags: MemFlags,
        size: usize,
        host: HostPtr,
    ) -> Result<Arc<Buffer>> {
        let backing = if flags.contains(MemFlags::USE_HOST_PTR) {
            Backing::Borrowed(host)
        } else if flags.contains(MemFlags::ALLOC_HOST_PTR) {
            Backing::PinnedHost
        } else {
            Backing::Device
        };
        let in_allocation = match backing {
            // SAFETY: the caller guarantees the memory at `host`.
            Backing::Borrowed(_) => unsafe { context.runtime.address_space().find(host, size) },
            _ => Ok(None),
        };
        if let Some(bytes) = in_allocation.map_err(|error| Error::new(CL_INVALID_BUFFER_SIZE, error))? {
            return Ok(bytes.to_buffer_in_allocation());
        }
        let initial = flags.contains(MemFlags::COPY_HOST_PTR).then_some(host);
        // SAFETY: the caller guarantees `size` and the memory at `host`.
        Ok(unsafe { context.runtime.create_buffer(size, backing, initial) }?)
    }

    /// A buffer over these bytes of `parent`.
    pub fn view(parent: &Ref<Self>, bytes: &BufferArea, flags: MemFlags) -> Self {
        Self {
            image: None,
            buffer: bytes.to_view(),
            context: parent.context.clone(),
            flags,
            properties: MemoryProperties::default(),
            parent: Some(parent.clone()),
            role: Role::Ordinary,
        }
    }

    /// Turns a new buffer into an image.
    pub fn into_image(mut self, layout: ImageLayout) -> Result<Self> {
        self.image = Some(Image::new(self.buffer.clone(), layout)?);
        Ok(self)
    }

    #[inline]
    pub fn require_buffer(&self) -> Result<()> {
        require!(self.image.is_none(), CL_INVALID_MEM_OBJECT, "an image stands where a buffer should");
        require!(!self.is_pipe(), CL_INVALID_MEM_OBJECT, "a pipe stands where a buffer should");
        Ok(())
    }

    #[inline]
    pub fn is_pipe(&self) -> bool {
        matches!(self.role, Role::Pipe(_))
    }

    pub fn require_image(&self) -> Result<&Arc<Image>> {
        match &self.image {
            Some(image) => Ok(image),
            None => reject!(CL_INVALID_MEM_OBJECT, "a buffer stands where an image should"),
        }
    }

    /// The object whose bytes this one shares, directly or through others, or else this one.
    pub fn root(&self) -> &Self {
        self.parent.as_ref().map_or(self, |parent| parent.root())
    }

    /// The answer to `CL_MEM_DEVICE_ADDRESS_EXT`.
    fn device_addresses(&self) -> Result<Vec<cl_ulong>> {
        let root = self.root();
        let has_address = root.properties.has_device_address && self.image.is_none();
        require!(
            has_address,
            CL_INVALID_OPERATION,
            "the buffer was made without CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT"
        );
        let starts = self.context.runtime.device_addresses().publish(&root.buffer)?;
        let offset = self.buffer.offset_in_root();
        Ok(starts.into_iter().map(|start| if start.0 == 0 { 0 } else { (start + offset).0 }).collect())
    }

    /// The object that this one was made from, or null.
    pub fn parent_handle(&self) -> cl_mem {
        self.parent.as_ref().map_or(ptr::null_mut(), |parent| parent.handle())
    }

    /// The application's memory that holds the bytes, or null.
    pub fn host_pointer(&self) -> Result<*mut u8> {
        if self.flags.contains(MemFlags::USE_HOST_PTR) {
            Ok(self.buffer.pointer()?.as_ptr())
        } else {
            Ok(ptr::null_mut())
        }
    }
}

/// Checks that there is a host pointer if and only if the flags ask for one.
pub fn check_host(flags: MemFlags, host: *mut c_void) -> Result<()> {
    let wanted = flags.intersects(MemFlags::USE_HOST_PTR | MemFlags::COPY_HOST_PTR);
    require!(
        wanted != host.is_null(),
        CL_INVALID_HOST_PTR,
        "host_ptr {host:p} does not fit flags {flags:#x}"
    );
    Ok(())
}

pub extern "C" fn set_destructor(
    memory: Handle<Memory>,
    callback: Option<Callback>,
    data: UserData,
) -> cl_int {
    entry("clSetMemObjectDestructorCallback", || {
        let memory = memory.get()?;
        memory.buffer.add_destructor(context::destructor(memory.handle(), callback, data)?);
        Ok(())
    })
}

impl Query for Memory {
    const QUERY: &str = "clGetMemObjectInfo";

    fn query(memory: &Ref<Self>, name: cl_mem_info, out: InfoOut) -> Result<()> {
        let (buffer, layout) = (&memory.buffer, memory.image.as_ref().map(|image| image.layout()));
        match name {
            CL_MEM_TYPE if memory.is_pipe() => out.put::<cl_mem_object_type>(CL_MEM_OBJECT_PIPE),
            CL_MEM_TYPE => out.put::<cl_mem_object_type>(
                layout.map_or(CL_MEM_OBJECT_BUFFER, |layout| raw_type(layout.kind())),
            ),
            CL_MEM_FLAGS => out.put::<cl_mem_flags>(memory.flags.bits()),
            CL_MEM_SIZE => out.put::<usize>(layout.map_or(buffer.len(), ImageLayout::padded_size)),
            CL_MEM_HOST_PTR => out.put::<*mut u8>(memory.host_pointer()?),
            CL_MEM_MAP_COUNT => out.put::<cl_uint>(buffer.map_count() as cl_uint),
            CL_MEM_REFERENCE_COUNT => out.put::<cl_uint>(memory.references()),
            CL_MEM_CONTEXT => out.put::<cl_context>(memory.context.handle()),
            CL_MEM_ASSOCIATED_MEMOBJECT => out.put::<cl_mem>(memory.parent_handle()),
            CL_MEM_OFFSET => out.put::<usize>(if layout.is_some() { 0 } else { buffer.offset_in_root() }),
            CL_MEM_USES_SVM_POINTER => out.flag(buffer.is_in_allocation()),
            CL_MEM_PROPERTIES => out.list::<cl_mem_properties>(&memory.properties.whole),
            CL_MEM_DEVICE_ADDRESS_EXT => out.list::<cl_ulong>(&memory.device_addresses()?),
            _ => info::unknown(name),
        }
    }
}
