//! A context from EGL. It needs no surface.

use std::ffi::{CStr, c_char, c_void};

use crate::functions::{open, table};
use crate::{Address, Binding, Result};

const NONE: i32 = 0x3038;
const CONFIG_ID: i32 = 0x3028;
const CONTEXT_CLIENT_TYPE: i32 = 0x3097;
const CONTEXT_MAJOR_VERSION: i32 = 0x3098;
const OPENGL_ES_API: i32 = 0x30A0;

table!(Egl {
    eglGetError() -> i32;
    eglGetProcAddress(*const c_char) -> *const c_void;
    eglGetCurrentContext() -> *mut c_void;
    eglQueryContext(Address, Address, i32, *mut i32) -> u32;
    eglBindAPI(i32) -> u32;
    eglChooseConfig(Address, *const i32, *mut Address, i32, *mut i32) -> u32;
    eglCreateContext(Address, Address, Address, *const i32) -> Address;
    eglMakeCurrent(Address, Address, Address, Address) -> u32;
    eglDestroyContext(Address, Address) -> u32;
    eglReleaseThread() -> u32;
});

pub(crate) struct Context {
    egl: Egl,
    display: Address,
    handle: Address,
}

impl Context {
    /// Makes a context that shares with `other`, and makes it current.
    pub fn new(display: Address, other: Address) -> Result<Self> {
        // SAFETY: EGL checks its handles. Each list ends with `NONE`, and each result has a place.
        unsafe {
            let egl = Egl::new(open("libEGL.so.1")?)?;
            // A context that was made without a configuration has the ID 0, and this one then has none either.
            let (mut api, mut id, mut config, mut count) = (0, 0, 0, 0);
            if (egl.eglQueryContext)(display, other, CONTEXT_CLIENT_TYPE, &mut api) == 0 {
                return Err(format!("{other:#x} is not a context of the EGL display {display:#x}"));
            }
            (egl.eglQueryContext)(display, other, CONFIG_ID, &mut id);
            if id > 0 {
                (egl.eglChooseConfig)(display, [CONFIG_ID, id, NONE].as_ptr(), &mut config, 1, &mut count);
            }
            (egl.eglBindAPI)(api);
            let attributes = if api == OPENGL_ES_API { [CONTEXT_MAJOR_VERSION, 3, NONE] } else { [NONE; 3] };
            let handle = (egl.eglCreateContext)(display, config, other, attributes.as_ptr());
            let context = Self { egl, display, handle };
            if handle == 0 || (context.egl.eglMakeCurrent)(display, 0, 0, handle) == 0 {
                return Err(format!(
                    "EGL cannot share the context: error {:#x}",
                    (context.egl.eglGetError)()
                ));
            }
            Ok(context)
        }
    }
}

impl Binding for Context {
    fn find(&self, name: &CStr) -> *const c_void {
        // SAFETY: any name is allowed.
        unsafe { (self.egl.eglGetProcAddress)(name.as_ptr()) }
    }

    fn current_context(&self) -> unsafe extern "C" fn() -> *mut c_void {
        self.egl.eglGetCurrentContext
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: EGL checks its handles, also after the application has terminated the display.
        unsafe {
            (self.egl.eglMakeCurrent)(self.display, 0, 0, 0);
            (self.egl.eglDestroyContext)(self.display, self.handle);
            (self.egl.eglReleaseThread)();
        }
    }
}
