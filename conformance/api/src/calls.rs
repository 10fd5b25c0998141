//! Calling OpenCL and checking what it returns.

use std::ffi::c_void;
use std::ops::Deref;
use std::ptr::null_mut;

use cl_sys::*;

/// Makes an OpenCL call.
#[macro_export]
macro_rules! call {
    ($call:expr) => {
        // SAFETY: tests pass live memory of the size that they name. The handles and values that
        // they get wrong on purpose are those that the specification has the library reject.
        unsafe { $call }
    };
}

/// Makes a call that must return this code.
#[macro_export]
macro_rules! gives {
    ($code:expr, $call:expr) => {
        assert_eq!(call!($call), $code, "{}", stringify!($call))
    };
}

/// Makes a call that must succeed.
#[macro_export]
macro_rules! ok {
    ($call:expr) => {
        gives!(CL_SUCCESS, $call)
    };
}

/// Makes a call, adding its `errcode_ret`. It must give this code, and null unless that is success.
#[macro_export]
macro_rules! creates {
    ($expected:expr, $function:ident($($argument:expr),*)) => {{
        let mut code = 1;
        let made = call!($function($($argument,)* &mut code));
        assert_eq!((code, made.is_null()), ($expected, $expected != CL_SUCCESS), "{}", stringify!($function($($argument),*)));
        made
    }};
}

/// Makes an object, which `$release` releases when the result is dropped.
#[macro_export]
macro_rules! new {
    ($function:ident($($argument:expr),*), $release:ident) => {
        Owned::new(creates!(CL_SUCCESS, $function($($argument),*)), $release)
    };
}

/// Makes an enqueue call, adding its wait list and event. It returns the event.
#[macro_export]
macro_rules! enqueue {
    ($function:ident($($argument:expr),*)) => { enqueue!($function($($argument),*), []) };
    ($function:ident($($argument:expr),*), $after:expr) => {{
        let (after, mut event): (&[cl_event], _) = (&$after, null_mut());
        let list = if after.is_empty() { null() } else { after.as_ptr() };
        ok!($function($($argument,)* after.len() as cl_uint, list, &mut event));
        Owned::new(event, clReleaseEvent)
    }};
}

/// Makes an enqueue call with no wait list. It must give this code and no event.
#[macro_export]
macro_rules! refused {
    ($code:expr, $function:ident($($argument:expr),*)) => {{
        let mut event = null_mut();
        gives!($code, $function($($argument,)* 0, null(), &mut event));
        assert!(event.is_null());
    }};
}

/// Asks a query, adding its last three parameters. It returns an [`Answer`].
#[macro_export]
macro_rules! ask {
    ($function:ident($($argument:expr),*)) => {{
        let mut size = usize::MAX;
        ok!($function($($argument,)* 0, null_mut(), &mut size));
        let mut bytes = vec![0xee_u8; size + 8];
        ok!($function($($argument,)* bytes.len(), bytes.as_mut_ptr().cast(), null_mut()));
        assert_eq!(bytes.split_off(size), [0xee; 8], "the query wrote past its answer");
        Answer(bytes)
    }};
}

/// Asks a query that must give this code.
#[macro_export]
macro_rules! unanswered {
    ($code:expr, $function:ident($($argument:expr),*)) => {
        gives!($code, $function($($argument,)* 0, null_mut(), &mut 0))
    };
}

/// Declares functions that the platform gives by name.
#[macro_export]
macro_rules! extension_functions {
    ($($visibility:vis $name:ident($($parameter:ident: $kind:ty),*) -> $output:ty;)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the specification fixes the signatures")]
        #[allow(clippy::missing_safety_doc, reason = "the extension's specification is the contract")]
        $visibility unsafe extern "system" fn $name($($parameter: $kind),*) -> $output {
            let name = concat!(stringify!($name), "\0").as_ptr().cast();
            let found = call!(clGetExtensionFunctionAddressForPlatform(platform(), name));
            assert!(!found.is_null());
            call!(std::mem::transmute::<*mut c_void, unsafe extern "system" fn($($kind),*) -> $output>(found)($($parameter),*))
        }
    )*};
}

/// The bytes that a query gave.
pub struct Answer(pub Vec<u8>);

impl Answer {
    #[track_caller]
    pub fn list<T: bytemuck::Pod>(&self) -> Vec<T> {
        self.0.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    /// The answer, which must have exactly the size of `T`.
    #[track_caller]
    pub fn get<T: bytemuck::Pod>(&self) -> T {
        bytemuck::pod_read_unaligned(&self.0)
    }

    pub fn handle(&self) -> *mut c_void {
        self.get::<usize>() as _
    }

    pub fn handles(&self) -> Vec<*mut c_void> {
        self.list::<usize>().into_iter().map(|address| address as _).collect()
    }

    #[track_caller]
    pub fn text(&self) -> String {
        std::ffi::CStr::from_bytes_with_nul(&self.0).unwrap().to_str().unwrap().into()
    }
}

type Release = unsafe extern "system" fn(*mut c_void) -> cl_int;

/// One reference to an OpenCL object.
pub struct Owned(*mut c_void, Release);

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Owned {
    pub fn new(handle: *mut c_void, release: Release) -> Self {
        Self(handle, release)
    }

    /// The execution status of an event.
    pub fn status(&self) -> cl_int {
        ask!(clGetEventInfo(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS)).get()
    }

    /// The command type of an event.
    pub fn command(&self) -> cl_command_type {
        ask!(clGetEventInfo(self.0, CL_EVENT_COMMAND_TYPE)).get()
    }

    /// Waits for an event, which must succeed.
    #[track_caller]
    pub fn wait(&self) {
        ok!(clWaitForEvents(1, &self.0));
    }

    /// Sets an argument of a kernel.
    #[track_caller]
    pub fn set<T>(&self, index: cl_uint, value: T) -> &Self {
        ok!(clSetKernelArg(self.0, index, size_of::<T>(), (&raw const value).cast()));
        self
    }
}

impl Deref for Owned {
    type Target = *mut c_void;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            ok!(self.1(self.0));
        }
    }
}

/// The address of something that OpenCL reads.
pub fn input<T: ?Sized>(value: &T) -> *mut c_void {
    (&raw const *value).cast_mut().cast()
}

/// The address of something that OpenCL writes.
pub fn output<T>(values: &mut [T]) -> *mut c_void {
    values.as_mut_ptr().cast()
}
