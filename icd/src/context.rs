//! Contexts.

use std::ffi::{CString, c_char, c_void};
use std::ptr;
use std::sync::{Arc, Weak};

use ochre_opengl::{ApplicationContext, SharedContext};
use ochre_runtime as runtime;
use ochre_runtime::process::heap;
use opencl_sys::*;

use crate::abi::{List, Out, Properties, UserData};
use crate::device::{self, Device};
use crate::device_queue::DefaultQueues;
use crate::error::{Result, creating, entry, reject, require};
use crate::info::{self, InfoOut, Query};
use crate::object::{Counted, Handle, Kind, Object, Ref};
use crate::opengl;
use crate::platform::PLATFORM;

/// A context's `pfn_notify`. It is told of failed allocations and failed commands, but not of wrong
/// arguments, which get only their error code and a line in the log.
type ErrorCallback = unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void);

/// A callback that takes a handle and the application's own pointer.
pub type Callback = unsafe extern "C" fn(*mut c_void, *mut c_void);

pub struct Context {
    pub runtime: Arc<runtime::Context>,
    pub devices: Vec<Ref<Device>>,
    pub default_queues: DefaultQueues,
    /// It is there if the context was made from an OpenGL context.
    pub opengl: Option<Arc<SharedContext>>,
    /// `CL_CONTEXT_INTEROP_USER_SYNC`.
    pub has_user_sync: bool,
    properties: Vec<cl_context_properties>,
}

/// The properties of a new context.
pub struct ContextProperties<'a> {
    pub opengl: Option<ApplicationContext>,
    has_user_sync: bool,
    whole: &'a [cl_context_properties],
}

impl Kind for Context {
    const NAME: &str = "cl_context";
    const INVALID: cl_int = CL_INVALID_CONTEXT;
}

impl Counted for Context {
    const RETAIN: &str = "clRetainContext";
    const RELEASE: &str = "clReleaseContext";
}

impl Drop for Context {
    fn drop(&mut self) {
        // The application may free the callback's data once it has released all its objects, while commands
        // may still be running and fail.
        self.runtime.set_error_callback(None);
    }
}

impl Context {
    fn publish(
        devices: Vec<Ref<Device>>,
        properties: ContextProperties<'_>,
        callback: Option<ErrorCallback>,
        data: UserData,
    ) -> Result<cl_context> {
        let usable = devices.iter().map(|device| device.runtime().cloned()).collect::<Result<_>>()?;
        let callback = callback.map(|callback| wrap_error_callback(callback, data));
        let created = runtime::Context::new(usable);
        if let (Err(error), Some(callback)) = (&created, &callback) {
            callback(&error.reason);
        }
        let runtime = created?;
        runtime.set_error_callback(callback);
        runtime.notify_on_error(runtime.start_threads())?;
        Ok(Object::publish(Self {
            runtime,
            default_queues: DefaultQueues::new(devices.iter().map(|_| Weak::new()).collect()),
            devices,
            opengl: properties.opengl.map(opengl::share_with).transpose()?,
            has_user_sync: properties.has_user_sync,
            properties: properties.whole.into(),
        }))
    }

    /// The device behind a handle, which must be one of this context's.
    pub fn device(&self, handle: &Handle<Device>) -> Result<&Ref<Device>> {
        Ok(&self.devices[self.index_of(handle)?])
    }

    /// Its index among them.
    pub fn index_of(&self, handle: &Handle<Device>) -> Result<usize> {
        match device::index_in(&self.devices, &*handle.get()?) {
            Some(index) => Ok(index),
            None => reject!(CL_INVALID_DEVICE, "the device is not in the context"),
        }
    }
}

fn wrap_error_callback(callback: ErrorCallback, data: UserData) -> runtime::ErrorCallback {
    let data = data.get().expose_provenance();
    Arc::new(move |reason| {
        let reason = CString::new(reason.trim_end().replace('\0', " ")).unwrap_or_default();
        // SAFETY: the application asked for this call, and makes it safe on any thread.
        unsafe { callback(reason.as_ptr(), ptr::null(), 0, ptr::with_exposed_provenance_mut(data)) }
    })
}

/// Rejects an object that belongs to another context than the rest of the call.
#[inline]
pub fn require_same(one: &Ref<Context>, other: &Ref<Context>, what: &str) -> Result<()> {
    require!(Arc::ptr_eq(one, other), CL_INVALID_CONTEXT, "{what} belongs to another context");
    Ok(())
}

impl<'a> ContextProperties<'a> {
    pub fn read(properties: &'a Properties<cl_context_properties>) -> Result<Self> {
        let (mut has_user_sync, mut context, mut egl, mut glx) = (false, 0, 0, 0);
        for &[name, value] in properties.pairs(CL_INVALID_PROPERTY)? {
            match name {
                CL_CONTEXT_PLATFORM => {
                    let ours = value == PLATFORM.handle() as cl_context_properties;
                    require!(ours, CL_INVALID_PLATFORM, "CL_CONTEXT_PLATFORM is not this platform");
                }
                CL_CONTEXT_INTEROP_USER_SYNC => {
                    require!(
                        matches!(value, 0 | 1),
                        CL_INVALID_PROPERTY,
                        "CL_CONTEXT_INTEROP_USER_SYNC is not a cl_bool"
                    );
                    has_user_sync = value == 1;
                }
                CL_GL_CONTEXT_KHR => context = value as usize,
                CL_EGL_DISPLAY_KHR => egl = value as usize,
                CL_GLX_DISPLAY_KHR => glx = value as usize,
                CL_WGL_HDC_KHR | CL_CGL_SHAREGROUP_KHR => {
                    require!(value == 0, CL_INVALID_OPERATION, "OpenGL is shared through GLX or EGL only");
                }
                _ => reject!(CL_INVALID_PROPERTY, "{name:#x} is not a context property"),
            }
        }
        let opengl = match (context, egl, glx) {
            (_, 1.., 1..) => reject!(CL_INVALID_OPERATION, "there are displays of both EGL and GLX"),
            (0, _, _) => None,
            (_, 0, 0) => reject!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "the OpenGL context has no display"),
            (_, display, 0) => Some(ApplicationContext::Egl { display, context }),
            (_, _, display) => Some(ApplicationContext::Glx { display, context }),
        };
        Ok(Self { opengl, has_user_sync, whole: properties.as_slice() })
    }
}

pub unsafe extern "C" fn create(
    properties: Properties<cl_context_properties>,
    count: cl_uint,
    devices: *const Handle<Device>,
    callback: Option<ErrorCallback>,
    data: UserData,
    code: Out<cl_int>,
) -> cl_context {
    // SAFETY: the application gives `count` devices.
    let listed = unsafe { List::new("devices", count, devices) };
    creating("clCreateContext", code, || {
        let properties = ContextProperties::read(&properties)?;
        data.require_callback(&callback)?;
        let mut devices = Vec::new();
        for handle in listed.required()? {
            let device = handle.get()?;
            if device::index_in(&devices, &device).is_none() {
                devices.push(device.clone());
            }
        }
        Context::publish(devices, properties, callback, data)
    })
}

pub extern "C" fn create_from_type(
    properties: Properties<cl_context_properties>,
    types: cl_device_type,
    callback: Option<ErrorCallback>,
    data: UserData,
    code: Out<cl_int>,
) -> cl_context {
    creating("clCreateContextFromType", code, || {
        let properties = ContextProperties::read(&properties)?;
        data.require_callback(&callback)?;
        let all = PLATFORM.devices_of_type(types)?;
        // The only sure test of whether a device is available is to open it, in a trial context. Those are
        // kept until the real context exists, so that no device is opened twice.
        let (mut available, mut trials) = (Vec::new(), Vec::new());
        for device in &all {
            match device.runtime().and_then(|found| Ok(runtime::Context::new(vec![found.clone()])?)) {
                Ok(trial) => {
                    available.push(device.clone());
                    trials.push(trial);
                }
                Err(error) => tracing::info!("{}", error.reason()),
            }
        }
        // If none is available, the attempt to use them all reports why.
        let devices = if available.is_empty() { all } else { available };
        Context::publish(devices, properties, callback, data)
    })
}

/// Wraps the destructor callback of the object that has this handle.
pub fn destructor(
    handle: *mut c_void,
    callback: Option<Callback>,
    data: UserData,
) -> Result<Box<dyn FnOnce() + Send>> {
    let Some(callback) = callback else { reject!(CL_INVALID_VALUE, "pfn_notify is null") };
    heap::require_memory()?;
    let handle = UserData::new(handle);
    // SAFETY: the application asked for this call, with these arguments.
    Ok(Box::new(move || unsafe { callback(handle.get(), data.get()) }))
}

pub extern "C" fn set_destructor(
    context: Handle<Context>,
    callback: Option<Callback>,
    data: UserData,
) -> cl_int {
    entry("clSetContextDestructorCallback", || {
        let context = context.get()?;
        context.runtime.add_destructor(destructor(context.handle(), callback, data)?);
        Ok(())
    })
}

impl Query for Context {
    const QUERY: &str = "clGetContextInfo";

    fn query(context: &Ref<Self>, name: cl_context_info, out: InfoOut) -> Result<()> {
        match name {
            CL_CONTEXT_REFERENCE_COUNT => out.put::<cl_uint>(context.references()),
            CL_CONTEXT_NUM_DEVICES => out.put::<cl_uint>(context.devices.len() as cl_uint),
            CL_CONTEXT_DEVICES => out.handles(&context.devices),
            CL_CONTEXT_PROPERTIES => out.list::<cl_context_properties>(&context.properties),
            _ => info::unknown(name),
        }
    }
}
