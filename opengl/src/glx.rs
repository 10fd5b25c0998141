//! A context from GLX, on the application's own connection to the X server.
//!
//! The connection is used only to make the context and to destroy it. If the application closes the connection
//! first, a hook destroys the context then.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use ochre_os::Mutex;

use crate::functions::{open, table};
use crate::{Address, Binding, Mailbox, Result};

const SCREEN: c_int = 0x800C;
const DRAWABLE_TYPE: c_int = 0x8010;
const PBUFFER_BIT: c_int = 4;
const PBUFFER_HEIGHT: c_int = 0x8040;
const PBUFFER_WIDTH: c_int = 0x8041;
const RGBA_TYPE: c_int = 0x8014;

/// The type of Xlib's handlers of errors, and of its hooks for a display that closes.
type Handler = Option<extern "C" fn(Address, *mut c_void) -> c_int>;

table!(Xlib {
    XFree(*mut Address) -> c_int;
    XSync(Address, c_int) -> c_int;
    XSetErrorHandler(Handler) -> Handler;
    XAddExtension(Address) -> *const c_int;
    XESetCloseDisplay(Address, c_int, Handler) -> Handler;
});

table!(Glx {
    glXGetProcAddressARB(*const c_char) -> *const c_void;
    glXGetCurrentContext() -> *mut c_void;
    glXQueryContext(Address, Address, c_int, *mut c_int) -> c_int;
    glXChooseFBConfig(Address, c_int, *const c_int, *mut c_int) -> *mut Address;
    glXCreateNewContext(Address, Address, c_int, Address, c_int) -> Address;
    glXCreatePbuffer(Address, Address, *const c_int) -> Address;
    glXMakeContextCurrent(Address, Address, Address, Address) -> c_int;
    glXDestroyPbuffer(Address, Address);
    glXDestroyContext(Address, Address);
});

/// The displays that have the hook, each with the addresses and mailboxes of its contexts.
static HOOKED: Mutex<Vec<(Address, Contexts)>> = Mutex::new(Vec::new());

type Contexts = Vec<(Address, Mailbox)>;

/// Held while Xlib's one handler of errors is not the application's.
static HANDLER: Mutex<()> = Mutex::new(());

pub(crate) struct Context {
    glx: Glx,
    display: Address,
    handle: Address,
    /// A context of OpenGL before 3.0 cannot be current without a drawable.
    pbuffer: Address,
}

impl Context {
    /// Makes a context that shares with `other`, and makes it current.
    ///
    /// # Safety
    /// As for [`SharedContext::new`](crate::SharedContext::new).
    pub unsafe fn new(display: Address, other: Address, mailbox: Mailbox) -> Result<Box<Self>> {
        extern "C" fn ignore(_display: Address, _error: *mut c_void) -> c_int {
            0
        }
        // SAFETY: the caller's promise.
        unsafe {
            let glx = Glx::new(open("libGLX.so.0").or_else(|_| open("libGL.so.1"))?)?;
            let (xlib, mut context) =
                (Xlib::new(open("libX11.so.6")?)?, Box::new(Self { glx, display, handle: 0, pbuffer: 0 }));
            // Xlib's own handler ends the process. The application's earlier errors must still reach it.
            (xlib.XSync)(display, 0);
            let handler = HANDLER.lock();
            let previous = (xlib.XSetErrorHandler)(Some(ignore));
            let is_current = context.create(&xlib, other).is_some();
            // Destroying a context that was refused causes errors too.
            let context = if is_current {
                Some(context)
            } else {
                drop(context);
                None
            };
            (xlib.XSync)(display, 0);
            (xlib.XSetErrorHandler)(previous);
            drop(handler);
            let context = context.ok_or_else(|| format!("GLX cannot share the context {other:#x}"))?;
            context.close_with_display(&xlib, mailbox);
            Ok(context)
        }
    }

    /// # Safety
    /// As for [`Self::new`].
    unsafe fn create(&mut self, xlib: &Xlib, other: Address) -> Option<()> {
        let (glx, display, mut screen, mut count) = (&self.glx, self.display, 0, 0);
        // SAFETY: the caller's promise. Each list ends with 0, and a list of configurations is not empty.
        unsafe {
            ((glx.glXQueryContext)(display, other, SCREEN, &mut screen) == 0).then_some(())?;
            let configs = (glx.glXChooseFBConfig)(
                display,
                screen,
                [DRAWABLE_TYPE, PBUFFER_BIT, 0].as_ptr(),
                &mut count,
            );
            let config = ptr::NonNull::new(configs)?.read();
            (xlib.XFree)(configs);
            self.handle = (glx.glXCreateNewContext)(display, config, RGBA_TYPE, other, 1);
            self.pbuffer =
                (glx.glXCreatePbuffer)(display, config, [PBUFFER_WIDTH, 1, PBUFFER_HEIGHT, 1, 0].as_ptr());
            (self.handle != 0
                && (glx.glXMakeContextCurrent)(display, self.pbuffer, self.pbuffer, self.handle) != 0)
                .then_some(())
        }
    }

    /// # Safety
    /// As for [`Self::new`].
    unsafe fn close_with_display(&self, xlib: &Xlib, mailbox: Mailbox) {
        extern "C" fn on_close(display: Address, _extension: *mut c_void) -> c_int {
            let closed: Vec<_> = HOOKED.lock().extract_if(.., |(hooked, _)| *hooked == display).collect();
            for (_, mailbox) in closed.into_iter().flat_map(|(_, contexts)| contexts) {
                mailbox.close();
            }
            0
        }
        let mut hooked = HOOKED.lock();
        if let Some((_, contexts)) = hooked.iter_mut().find(|(display, _)| *display == self.display) {
            return contexts.push((self.handle, mailbox));
        }
        hooked.push((self.display, vec![(self.handle, mailbox)]));
        // SAFETY: the caller's promise. An extension's codes start with its number, and Ochre is never unloaded.
        unsafe {
            if let Some(&extension) = (xlib.XAddExtension)(self.display).as_ref() {
                (xlib.XESetCloseDisplay)(self.display, extension, Some(on_close));
            }
        }
    }
}

impl Binding for Context {
    fn find(&self, name: &CStr) -> *const c_void {
        // SAFETY: any name is allowed.
        unsafe { (self.glx.glXGetProcAddressARB)(name.as_ptr()) }
    }

    fn current_context(&self) -> unsafe extern "C" fn() -> *mut c_void {
        self.glx.glXGetCurrentContext
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A context that was refused is in no list, and is dropped under another lock.
        // SAFETY: the display is open, since its hook waits for this.
        unsafe {
            if !(self.glx.glXGetCurrentContext)().is_null() {
                for (_, contexts) in HOOKED.lock().iter_mut() {
                    contexts.retain(|(handle, _)| *handle != self.handle);
                }
                (self.glx.glXMakeContextCurrent)(self.display, 0, 0, 0);
            }
            if self.pbuffer != 0 {
                (self.glx.glXDestroyPbuffer)(self.display, self.pbuffer);
            }
            if self.handle != 0 {
                (self.glx.glXDestroyContext)(self.display, self.handle);
            }
        }
    }
}
