//! Tables of C functions, and the part of OpenGL 3.2 and OpenGL ES 3.1 that Ochre uses.

use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;

use libloading::os::unix::Library;

use self::constants::*;
use crate::{Address, Result};

/// Defines a table of C functions, and a `new` that fills it.
macro_rules! table {
    ($table:ident { $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)* }) => {
        #[allow(non_snake_case, reason = "these are the library's own names")]
        pub(crate) struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl $table {
            /// # Safety
            /// `find` gives null, or the library's function with that name, which stays loaded.
            pub unsafe fn new(find: impl Fn(&std::ffi::CStr) -> *const std::ffi::c_void) -> $crate::Result<Self> {
                Ok(Self {
                    $($name: {
                        type Function = Option<unsafe extern "C" fn($($parameter),*) $(-> $result)?>;
                        let address = find(&std::ffi::CString::new(stringify!($name)).unwrap_or_default());
                        // SAFETY: the caller's promise, and each function has the type that its header gives it.
                        let function = unsafe { std::mem::transmute::<*const std::ffi::c_void, Function>(address) };
                        function.ok_or(concat!("there is no ", stringify!($name)))?
                    },)*
                })
            }
        }
    };
}
pub(crate) use table;

/// Opens a system library for good, and gives a way to look up its functions.
pub(crate) fn open(name: &str) -> Result<impl Fn(&CStr) -> *const c_void + use<>> {
    // SAFETY: the application uses this library too, so its initialisers are safe to run.
    let library =
        ManuallyDrop::new(unsafe { Library::new(name) }.map_err(|_| format!("cannot open {name}"))?);
    Ok(move |name: &CStr| {
        // SAFETY: any symbol has an address.
        unsafe { library.get::<*const c_void>(name) }.map_or(std::ptr::null(), |symbol| *symbol)
    })
}

table!(Gl {
    glGetError() -> u32;
    glGetString(u32) -> *const c_char;
    glFlush();
    glFinish();
    glWaitSync(Address, u32, u64);
    glPixelStorei(u32, i32);
    glClampColor(u32, u32);

    glIsBuffer(u32) -> u8;
    glGenBuffers(i32, *mut u32);
    glDeleteBuffers(i32, *const u32);
    glBindBuffer(u32, u32);
    glBufferData(u32, isize, *const u8, u32);
    glGetBufferParameteri64v(u32, u32, *mut i64);
    glCopyBufferSubData(u32, u32, isize, isize, isize);
    glMapBufferRange(u32, isize, isize, u32) -> *const u8;

    glIsTexture(u32) -> u8;
    glGenTextures(i32, *mut u32);
    glDeleteTextures(i32, *const u32);
    glBindTexture(u32, u32);
    glGetTexLevelParameteriv(u32, i32, u32, *mut i32);
    glGetTexImage(u32, i32, u32, u32, *mut u8);
    glTexImage2D(u32, i32, u32, i32, i32, i32, u32, u32, *const u8);
    glTexSubImage1D(u32, i32, i32, i32, u32, u32, *const u8);
    glTexSubImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const u8);
    glTexSubImage3D(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, *const u8);

    glIsRenderbuffer(u32) -> u8;
    glBindRenderbuffer(u32, u32);
    glGetRenderbufferParameteriv(u32, u32, *mut i32);

    glGenFramebuffers(i32, *mut u32);
    glDeleteFramebuffers(i32, *const u32);
    glBindFramebuffer(u32, u32);
    glFramebufferRenderbuffer(u32, u32, u32, u32);
    glFramebufferTexture2D(u32, u32, u32, u32, i32);
    glFramebufferTextureLayer(u32, u32, u32, i32, i32);
    glBlitFramebuffer(i32, i32, i32, i32, i32, i32, i32, i32, u32, u32);
    glReadPixels(i32, i32, i32, i32, u32, u32, *mut u8);
});

/// Only the context's thread calls these.
impl Gl {
    /// Makes the transfers of pixels exact, and leaves no gaps between rows.
    pub fn prepare(&self) {
        // SAFETY: the context is current.
        unsafe {
            (self.glPixelStorei)(PACK_ALIGNMENT, 1);
            (self.glPixelStorei)(UNPACK_ALIGNMENT, 1);
            if !self.is_embedded() {
                (self.glClampColor)(CLAMP_READ_COLOR, 0);
            }
        }
        _ = self.check();
    }

    /// Whether this is OpenGL ES.
    pub fn is_embedded(&self) -> bool {
        // SAFETY: the context is current, and the result is null or a static string.
        unsafe {
            let version = (self.glGetString)(VERSION);
            !version.is_null() && CStr::from_ptr(version).to_bytes().starts_with(b"OpenGL ES")
        }
    }

    /// Takes the first error since the last call.
    pub fn check(&self) -> Result<()> {
        // SAFETY: the context is current.
        let errors = std::iter::repeat_with(|| unsafe { (self.glGetError)() });
        // A lost context reports that for ever.
        let errors: Vec<_> = errors.take(8).take_while(|&error| error != 0).collect();
        errors.first().map_or(Ok(()), |error| Err(format!("OpenGL reports the error {error:#x}")))
    }

    /// Waits for the context's commands, and takes their first error.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the context is current.
        unsafe { (self.glFinish)() };
        self.check()
    }
}

/// OpenGL's constants, without their prefix.
#[allow(missing_docs, reason = "OpenGL's specification defines them")]
pub mod constants {
    pub const VERSION: u32 = 0x1F02;
    pub const TIMEOUT_IGNORED: u64 = u64::MAX;
    pub const PACK_ALIGNMENT: u32 = 0x0D05;
    pub const UNPACK_ALIGNMENT: u32 = 0x0CF5;
    pub const CLAMP_READ_COLOR: u32 = 0x891C;

    pub const COPY_READ_BUFFER: u32 = 0x8F36;
    pub const COPY_WRITE_BUFFER: u32 = 0x8F37;
    pub const BUFFER_SIZE: u32 = 0x8764;
    pub const STREAM_DRAW: u32 = 0x88E0;
    pub const STREAM_READ: u32 = 0x88E1;
    pub const MAP_READ_BIT: u32 = 1;

    pub const TEXTURE_1D: u32 = 0x0DE0;
    pub const TEXTURE_2D: u32 = 0x0DE1;
    pub const TEXTURE_3D: u32 = 0x806F;
    pub const TEXTURE_1D_ARRAY: u32 = 0x8C18;
    pub const TEXTURE_2D_ARRAY: u32 = 0x8C1A;
    pub const TEXTURE_BUFFER: u32 = 0x8C2A;
    pub const TEXTURE_RECTANGLE: u32 = 0x84F5;
    pub const TEXTURE_CUBE_MAP: u32 = 0x8513;
    pub const TEXTURE_CUBE_MAP_POSITIVE_X: u32 = 0x8515;
    pub const TEXTURE_CUBE_MAP_NEGATIVE_Z: u32 = 0x851A;
    pub const TEXTURE_WIDTH: u32 = 0x1000;
    pub const TEXTURE_HEIGHT: u32 = 0x1001;
    pub const TEXTURE_DEPTH: u32 = 0x8071;
    pub const TEXTURE_INTERNAL_FORMAT: u32 = 0x1003;
    pub const TEXTURE_BUFFER_DATA_STORE_BINDING: u32 = 0x8C2D;
    pub const TEXTURE_BUFFER_OFFSET: u32 = 0x919D;

    pub const RENDERBUFFER: u32 = 0x8D41;
    pub const RENDERBUFFER_WIDTH: u32 = 0x8D42;
    pub const RENDERBUFFER_HEIGHT: u32 = 0x8D43;
    pub const RENDERBUFFER_INTERNAL_FORMAT: u32 = 0x8D44;
    pub const RENDERBUFFER_SAMPLES: u32 = 0x8CAB;

    pub const READ_FRAMEBUFFER: u32 = 0x8CA8;
    pub const DRAW_FRAMEBUFFER: u32 = 0x8CA9;
    pub const COLOR_ATTACHMENT0: u32 = 0x8CE0;
    pub const COLOR_BUFFER_BIT: u32 = 0x4000;
    pub const NEAREST: u32 = 0x2600;
}
