//! The commands that hand objects from OpenGL to OpenCL and back, and those that wait for OpenGL's fences.

use std::sync::Arc;

use ochre_agent::{Error, ErrorKind};
use ochre_blit::Intent;
use ochre_events::{Event, Readiness, Route, Subject, Topic, When, Work};
use ochre_opengl::SharedContext;

use super::Queue;
use crate::check::Command;
use crate::context::{Context, GlMemory};
use crate::error::Result;

impl Queue {
    /// Adds a command after which others can use OpenGL's objects.
    pub fn acquire_gl_objects(&self, when: When<'_>, objects: Vec<Arc<GlMemory>>) -> Result<Arc<Event>> {
        let buffers: Vec<_> = objects.iter().map(|object| object.buffer().clone()).collect();
        let accesses = self.whole_accesses(&buffers, None, Intent::Overwrite)?;
        let acquire = move || objects.iter().try_for_each(|object| object.acquire());
        self.enqueue_work(when, Box::new(GlWork("acquire from OpenGL", acquire)), accesses, Command::opaque)
    }

    /// Adds a command after which OpenGL can use its objects again.
    pub fn release_gl_objects(&self, when: When<'_>, objects: Vec<Arc<GlMemory>>) -> Result<Arc<Event>> {
        let objects: Vec<_> = objects.into_iter().map(|object| (object.may_have_changed(), object)).collect();
        let written = objects.iter().filter(|(may_have_changed, _)| *may_have_changed);
        let buffers: Vec<_> = written.map(|(_, object)| object.buffer().clone()).collect();
        let accesses = self.whole_accesses(&buffers, None, Intent::Read)?;
        let release = move || {
            objects.iter().try_for_each(|(may_have_changed, object)| object.release(*may_have_changed))
        };
        self.enqueue_work(when, Box::new(GlWork("release to OpenGL", release)), accesses, Command::opaque)
    }
}

impl Context {
    /// An event that ends after all the fences that `gl` has been told to follow.
    pub fn event_after_gl_fences(&self, gl: Arc<SharedContext>) -> Result<Arc<Event>> {
        let wait = move || gl.with_current(|| ()).map_err(|reason| Error::new(ErrorKind::Refused, reason));
        let queue = ochre_events::Queue::internal(self.device_set.transfers[0].device());
        Ok(queue.enqueue(When::default(), Box::new(GlWork("OpenGL fence", wait)))?)
    }
}

/// A name for tools, and a function that waits for OpenGL's thread.
struct GlWork<F>(&'static str, F);

impl<F: FnMut() -> ochre_agent::Result<()> + Send> Work for GlWork<F> {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, self.0)
    }

    fn route(&mut self, _readiness: Readiness) -> ochre_agent::Result<Route> {
        Ok(Route::Thread)
    }

    fn run(&mut self) -> ochre_agent::Result<()> {
        self.1()
    }
}
