//! `cl_khr_gl_sharing` and `cl_khr_gl_event`.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_abi::ImageType;
use ochre_opengl::constants::*;
use ochre_opengl::{ApplicationContext, Name, SharedContext};
use ochre_runtime::{GlMemory, ImageLayout, Pitches};
use opencl_sys::*;

use crate::abi::{List, Out, Properties};
use crate::command::EnqueueArgs;
use crate::context::{Context, ContextProperties};
use crate::error::{Error, Result, creating, entry, reject, require};
use crate::event::{Event, Origin};
use crate::flags::MemFlags;
use crate::image::format;
use crate::info::{self, InfoOut};
use crate::memory::{Memory, Role};
use crate::object::{Handle, Object};
use crate::platform::PLATFORM;
use crate::queue::Queue;

/// The entry point with this name.
pub fn function(name: &[u8]) -> Option<*mut c_void> {
    Some(match name {
        b"clGetGLContextInfoKHR" => get_context_info as _,
        b"clCreateFromGLBuffer" => from_buffer as _,
        b"clCreateFromGLTexture" => from_texture as _,
        b"clCreateFromGLTexture2D" => from_texture_2d as _,
        b"clCreateFromGLTexture3D" => from_texture_3d as _,
        b"clCreateFromGLRenderbuffer" => from_renderbuffer as _,
        b"clGetGLObjectInfo" => get_object_info as _,
        b"clGetGLTextureInfo" => get_texture_info as _,
        b"clEnqueueAcquireGLObjects" => acquire as _,
        b"clEnqueueReleaseGLObjects" => release as _,
        b"clCreateEventFromGLsyncKHR" => event_from_fence as _,
        _ => return None,
    })
}

/// Joins the share group of the context that the properties name.
pub fn share_with(application: ApplicationContext) -> Result<Arc<SharedContext>> {
    // SAFETY: the application gives its live handles, and its thread waits in this call.
    let shared = unsafe { SharedContext::new(application) };
    shared.map(Arc::new).map_err(|reason| Error::new(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, reason))
}

fn shared_context(context: &Context) -> Result<&Arc<SharedContext>> {
    context
        .opengl
        .as_ref()
        .ok_or_else(|| Error::new(CL_INVALID_CONTEXT, "the context was not made from an OpenGL context"))
}

/// Every device can share with every OpenGL context, and the default one is the likeliest to run it too.
pub unsafe extern "C" fn get_context_info(
    properties: Properties<cl_context_properties>,
    name: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetGLContextInfoKHR", || {
        let has_context = ContextProperties::read(&properties)?.opengl.is_some();
        require!(
            has_context,
            CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
            "the properties name no OpenGL context"
        );
        let types = match name {
            CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR => CL_DEVICE_TYPE_DEFAULT,
            CL_DEVICES_FOR_GL_CONTEXT_KHR => CL_DEVICE_TYPE_ALL,
            _ => return info::unknown(name),
        };
        out.handles(&PLATFORM.devices_of_type(types).unwrap_or_default())
    })
}

/// The type of image that an object becomes, and its `cl_gl_object_type`. It gives none for an unknown target.
fn kind_of(name: Name) -> Option<(Option<ImageType>, cl_uint)> {
    let (kind, raw) = match name {
        Name::Buffer(_) => return Some((None, CL_GL_OBJECT_BUFFER)),
        Name::Renderbuffer(_) => (ImageType::TwoD, CL_GL_OBJECT_RENDERBUFFER),
        Name::Texture { target, .. } => match target {
            TEXTURE_1D => (ImageType::OneD, CL_GL_OBJECT_TEXTURE1D),
            TEXTURE_1D_ARRAY => (ImageType::OneDArray, CL_GL_OBJECT_TEXTURE1D_ARRAY),
            TEXTURE_BUFFER => (ImageType::OneDBuffer, CL_GL_OBJECT_TEXTURE_BUFFER),
            TEXTURE_2D | TEXTURE_RECTANGLE | TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z => {
                (ImageType::TwoD, CL_GL_OBJECT_TEXTURE2D)
            }
            TEXTURE_2D_ARRAY => (ImageType::TwoDArray, CL_GL_OBJECT_TEXTURE2D_ARRAY),
            TEXTURE_3D => (ImageType::ThreeD, CL_GL_OBJECT_TEXTURE3D),
            _ => return None,
        },
    };
    Some((Some(kind), raw))
}

/// Makes a memory object. Some calls take `only` one type of image.
fn publish(
    context: &Handle<Context>,
    flags: cl_mem_flags,
    name: Name,
    only: Option<ImageType>,
) -> Result<cl_mem> {
    let (context, flags) = (context.get()?, MemFlags::from_bits_retain(flags));
    let gl = shared_context(&context)?;
    flags.check(MemFlags::KERNEL_ACCESS)?;
    let Some((kind, _)) = kind_of(name).filter(|&(kind, _)| only.is_none() || kind == only) else {
        reject!(CL_INVALID_VALUE, "the call does not take the target of {name:?}")
    };
    let object = gl.describe(name).map_err(|(code, reason)| Error::new(code, reason))?;
    let mut layout = None;
    if let Some((kind, (pixels, extent))) = kind.zip(object.pixels) {
        let raw =
            cl_image_format { image_channel_order: pixels.order, image_channel_data_type: pixels.data_type };
        let format = format::check(Some(&raw), kind, flags)
            .map_err(|error| Error::new(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, error.reason()))?;
        layout = Some(ImageLayout::new(kind, format, extent, Pitches { row: 0, slice: 0 })?);
    }
    // SAFETY: `gl` has just described the object.
    let shared =
        unsafe { context.runtime.share_gl_object(gl, object, !flags.contains(MemFlags::READ_ONLY)) }?;
    let memory = Memory::over(&context, shared.buffer().clone(), flags, Role::OpenGl(shared));
    Ok(Object::publish(match layout {
        Some(layout) => memory.into_image(layout)?,
        None => memory,
    }))
}

pub extern "C" fn from_buffer(
    context: Handle<Context>,
    flags: cl_mem_flags,
    name: cl_uint,
    code: Out<cl_int>,
) -> cl_mem {
    creating("clCreateFromGLBuffer", code, || publish(&context, flags, Name::Buffer(name), None))
}

pub extern "C" fn from_renderbuffer(
    context: Handle<Context>,
    flags: cl_mem_flags,
    name: cl_uint,
    code: Out<cl_int>,
) -> cl_mem {
    creating("clCreateFromGLRenderbuffer", code, || publish(&context, flags, Name::Renderbuffer(name), None))
}

macro_rules! texture_calls {
    ($($function:ident, $call:literal, $only:expr;)*) => {$(
        pub extern "C" fn $function(
            context: Handle<Context>,
            flags: cl_mem_flags,
            target: cl_uint,
            level: cl_int,
            name: cl_uint,
            code: Out<cl_int>,
        ) -> cl_mem {
            creating($call, code, || publish(&context, flags, Name::Texture { name, target, level }, $only))
        }
    )*};
}

texture_calls! {
    from_texture, "clCreateFromGLTexture", None;
    from_texture_2d, "clCreateFromGLTexture2D", Some(ImageType::TwoD);
    from_texture_3d, "clCreateFromGLTexture3D", Some(ImageType::ThreeD);
}

fn shared_object(memory: &Memory) -> Result<&Arc<GlMemory>> {
    match &memory.role {
        Role::OpenGl(shared) => Ok(shared),
        _ => reject!(CL_INVALID_GL_OBJECT, "the memory object was not made from an OpenGL object"),
    }
}

pub extern "C" fn get_object_info(
    memory: Handle<Memory>,
    kind: Out<cl_uint>,
    number: Out<cl_uint>,
) -> cl_int {
    entry("clGetGLObjectInfo", || {
        let name = shared_object(&*memory.get()?)?.name();
        let (Name::Buffer(own) | Name::Renderbuffer(own) | Name::Texture { name: own, .. }) = name;
        kind.set(kind_of(name).map_or(0, |(_, raw)| raw));
        number.set(own);
        Ok(())
    })
}

pub unsafe extern "C" fn get_texture_info(
    memory: Handle<Memory>,
    name: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry("clGetGLTextureInfo", || {
        let Name::Texture { target, level, .. } = shared_object(&*memory.get()?)?.name() else {
            reject!(CL_INVALID_GL_OBJECT, "the memory object was not made from a texture")
        };
        match name {
            CL_GL_TEXTURE_TARGET => out.put::<cl_uint>(target),
            CL_GL_MIPMAP_LEVEL => out.put::<cl_int>(level),
            _ => info::unknown(name),
        }
    })
}

/// Enqueues an acquire or a release. If the calling thread has a current context, an acquire waits for that, and a
/// release returns only when it is complete (`cl_khr_gl_event`).
fn hand_over(
    queue: &Handle<Queue>,
    objects: &List<'_, Handle<Memory>>,
    args: EnqueueArgs<'_>,
    command: cl_command_type,
) -> Result<()> {
    let queue = queue.get()?;
    let shared = |handle: &Handle<Memory>| shared_object(handle.any_for(&queue)?.root()).cloned();
    let gl = shared_context(&queue.context)?;
    let objects = objects.optional(CL_INVALID_VALUE)?.iter().map(shared).collect::<Result<Vec<_>>>()?;
    let waits = !queue.context.has_user_sync && gl.has_current();
    args.enqueue_with(&queue, command, |when| {
        if command == CL_COMMAND_ACQUIRE_GL_OBJECTS {
            if waits {
                gl.finish_current();
            }
            return queue.runtime.acquire_gl_objects(when, objects);
        }
        let event = queue.runtime.release_gl_objects(when, objects)?;
        if waits && event.wait_unless_gated() {
            // The application need not wait again, so no later call would report a failure.
            queue.runtime.take_error()?;
        } else if waits {
            tracing::warn!("OpenGL goes on before a release that waits for a user event or a semaphore");
        }
        Ok(event)
    })
}

pub unsafe extern "C" fn acquire(
    queue: Handle<Queue>,
    object_count: cl_uint,
    objects: *const Handle<Memory>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives as many objects and events as it says.
    let (objects, args) =
        unsafe { (List::new("mem_objects", object_count, objects), EnqueueArgs::new(count, after, event)) };
    entry("clEnqueueAcquireGLObjects", || hand_over(&queue, &objects, args, CL_COMMAND_ACQUIRE_GL_OBJECTS))
}

pub unsafe extern "C" fn release(
    queue: Handle<Queue>,
    object_count: cl_uint,
    objects: *const Handle<Memory>,
    count: cl_uint,
    after: *const Handle<Event>,
    event: Out<cl_event>,
) -> cl_int {
    // SAFETY: the application gives as many objects and events as it says.
    let (objects, args) =
        unsafe { (List::new("mem_objects", object_count, objects), EnqueueArgs::new(count, after, event)) };
    entry("clEnqueueReleaseGLObjects", || hand_over(&queue, &objects, args, CL_COMMAND_RELEASE_GL_OBJECTS))
}

pub extern "C" fn event_from_fence(
    context: Handle<Context>,
    fence: *mut c_void,
    code: Out<cl_int>,
) -> cl_event {
    creating("clCreateEventFromGLsyncKHR", code, || {
        let context = context.get()?;
        let gl = shared_context(&context)?;
        gl.follow_fence(fence.expose_provenance())
            .map_err(|reason| Error::new(CL_INVALID_GL_OBJECT, reason))?;
        let runtime = context.runtime.event_after_gl_fences(gl.clone())?;
        Ok(Object::publish(Event { runtime, origin: Origin::GlFence(context.clone()) }))
    })
}
