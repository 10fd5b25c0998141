//! An OpenGL context of Ochre's own, which shares the application's objects.
//!
//! A command may run on any thread, long after its enqueue, and must not disturb the state of the application's
//! context. So each [`SharedContext`] is current on a thread of its own, which does all that needs OpenGL.
//! No library is opened before the first one is made.

mod egl;
mod formats;
mod functions;
mod glx;
mod object;
mod transfer;

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use ochre_os as os;

pub use self::formats::PixelFormat;
use self::functions::Gl;
pub use self::functions::constants;
pub use self::object::{Description, Name, Object};

/// The error is a reason for the log.
pub type Result<T> = std::result::Result<T, String>;

/// The address of a display, a context or a sync object of the application's.
pub type Address = usize;

/// The application's context, with its display.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields are the window system's own handles")]
pub enum ApplicationContext {
    Egl { display: Address, context: Address },
    Glx { display: Address, context: Address },
}

/// A context that a window system has made current on this thread. Dropping it destroys the context.
trait Binding {
    /// The address of an OpenGL function, or null.
    fn find(&self, name: &std::ffi::CStr) -> *const c_void;

    /// The function that gives the calling thread's current context.
    fn current_context(&self) -> unsafe extern "C" fn() -> *mut c_void;
}

/// What the context's thread is asked to do.
enum Message {
    Run(Box<dyn FnOnce(&Gl) + Send>),
    /// It destroys the context, and then drops this.
    Close(Sender<()>),
}

/// A way to the context's thread.
#[derive(Clone)]
struct Mailbox(Sender<Message>);

/// A context in the application's share group.
pub struct SharedContext {
    mailbox: Mailbox,
    gl: Arc<Gl>,
    current_context: unsafe extern "C" fn() -> *mut c_void,
}

impl SharedContext {
    /// Makes the context and its thread.
    ///
    /// # Safety
    /// The handles are live. An X display is not in use on another thread now or when the result is dropped, unless
    /// Xlib's locking is on.
    pub unsafe fn new(application: ApplicationContext) -> Result<Self> {
        let ((messages, received), (reply, replied)) = (mpsc::channel(), mpsc::channel());
        let mailbox = Mailbox(messages);
        let own = mailbox.clone();
        let body = move || {
            // SAFETY: the caller's promise, which holds until the reply.
            match unsafe { bind(application, own) } {
                Ok((binding, gl)) => {
                    _ = reply.send(Ok((gl.clone(), binding.current_context())));
                    serve(binding, &gl, &received);
                }
                Err(reason) => _ = reply.send(Err(reason)),
            }
        };
        os::spawn("ochre-opengl", body).map_err(|error| format!("cannot start a thread: {error}"))?;
        let (gl, current_context) = replied.recv().map_err(|_| GONE)??;
        Ok(Self { mailbox, gl, current_context })
    }

    /// Whether the calling thread has a current context.
    pub fn has_current(&self) -> bool {
        // SAFETY: the call has no precondition.
        !unsafe { (self.current_context)() }.is_null()
    }

    /// Waits for the commands of the calling thread's context, if it has one.
    pub fn finish_current(&self) {
        if self.has_current() {
            // SAFETY: there is a context, and OpenGL's functions are the same for all.
            unsafe { (self.gl.glFinish)() };
        }
    }

    /// Calls `job` on the context's thread, and then waits for the OpenGL commands that it has caused.
    pub fn with_current<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.run(|gl| {
            let outcome = job();
            gl.finish().map(|()| outcome)
        })
    }

    /// Makes all later work of this context follow one of the application's fences, which it may then delete.
    pub fn follow_fence(&self, fence: Address) -> Result<()> {
        // SAFETY: OpenGL is called only with a context, and checks the handle.
        unsafe {
            if self.has_current() {
                (self.gl.glFlush)();
            }
            self.run(move |gl| {
                (gl.glWaitSync)(fence, 0, constants::TIMEOUT_IGNORED);
                gl.check().map_err(|_| format!("{fence:#x} is not a sync object"))
            })
        }
    }

    fn run<T: Send + 'static>(&self, job: impl FnOnce(&Gl) -> Result<T> + Send + 'static) -> Result<T> {
        let (reply, replied) = mpsc::channel();
        self.mailbox.0.send(Message::Run(Box::new(move |gl| _ = reply.send(job(gl))))).map_err(|_| GONE)?;
        replied.recv().map_err(|_| GONE)?
    }
}

const GONE: &str = "Ochre's OpenGL context has gone, with the application's display";

impl Mailbox {
    /// Returns once the context has been destroyed.
    fn close(&self) {
        let (reply, replied) = mpsc::channel();
        _ = self.0.send(Message::Close(reply));
        _ = replied.recv();
    }
}

impl Drop for SharedContext {
    fn drop(&mut self) {
        self.mailbox.close();
    }
}

/// # Safety
/// As for [`SharedContext::new`].
unsafe fn bind(application: ApplicationContext, mailbox: Mailbox) -> Result<(Box<dyn Binding>, Arc<Gl>)> {
    // SAFETY: the caller's promise. The binding has made a context current.
    unsafe {
        let binding: Box<dyn Binding> = match application {
            ApplicationContext::Egl { display, context } => Box::new(egl::Context::new(display, context)?),
            ApplicationContext::Glx { display, context } => glx::Context::new(display, context, mailbox)?,
        };
        let gl = Gl::new(|name| binding.find(name))?;
        gl.prepare();
        Ok((binding, Arc::new(gl)))
    }
}

/// The body of the context's thread.
fn serve(binding: Box<dyn Binding>, gl: &Gl, messages: &Receiver<Message>) {
    for message in messages {
        match message {
            Message::Run(job) => _ = os::contain(|| job(gl)),
            Message::Close(_reply) => return drop(binding),
        }
    }
}
