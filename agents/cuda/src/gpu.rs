//! One GPU's context, and the rules for calling the driver in it.

use std::ffi::c_int;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ochre_agent::{Error, ErrorKind, Result};
use ochre_sync::{Door, Once, Visit};

use crate::chain::Stock;
use crate::clock::Clock;
use crate::driver::{self, Driver, Handle, PoolProperties, call};
use crate::janitor::Janitor;
use crate::signal::Words;

/// Freed device memory up to this size stays in the pool, for the next buffer.
const POOL_KEEPS: u64 = 256 << 20;

pub(crate) struct Gpu {
    pub driver: &'static Driver,
    pub ordinal: c_int,
    /// Made on first use, since that takes over 100 ms.
    context: Once<Context>,
    /// Bytes freed since the pool was last trimmed.
    freed: AtomicU64,
    door: Door,
    pub words: Words,
    pub clock: Clock,
    pub janitor: Janitor,
}

/// Ochre's own context: the application's CUDA work and ours cannot reset or poison each other.
pub(crate) struct Context {
    pub handle: Handle,
    /// For allocations and the clock. It never holds real work.
    pub idle_stream: Handle,
    /// Where the driver has pools, freeing to one does not wait for the device.
    pub pool: Option<Handle>,
    pub chains: Stock,
}

/// The context, current on this thread until this is dropped.
pub(crate) struct Current<'a> {
    driver: &'static Driver,
    pub context: &'a Context,
    _visit: Visit<'a>,
}

impl Gpu {
    pub fn new(driver: &'static Driver, ordinal: c_int) -> Arc<Self> {
        let (context, freed, words, clock, janitor) = Default::default();
        Arc::new(Self { driver, ordinal, context, freed, door: Door::default(), words, clock, janitor })
    }

    pub fn enter(&self) -> Result<Current<'_>> {
        let visit = self.door.enter().ok_or_else(|| Error::new(ErrorKind::Lost, "the process is exiting"))?;
        let context = self.context.get_or_try(|| self.create_context())?;
        // SAFETY: the context is never destroyed.
        unsafe { call!(self.driver, push_context(context.handle)) }?;
        Ok(Current { driver: self.driver, context, _visit: visit })
    }

    /// The error that has stopped the context, as a stream reports it.
    pub fn fault(&self, stream: Option<Handle>) -> Option<Error> {
        let cuda = self.context.get().and_then(|_| self.enter().ok())?;
        // SAFETY: the caller keeps the stream.
        let code = unsafe { (cuda.query_stream)(stream.unwrap_or(cuda.context.idle_stream)) };
        let error = cuda.check("a kernel or copy", code).err().filter(|_| code != driver::NOT_READY)?;
        Some(Error { kind: ErrorKind::Lost, ..error })
    }

    /// Counts memory that went back to the pool. Other processes get it only once a wait for the
    /// stream has trimmed the pool, which an application that makes no more buffers would never cause.
    pub fn note_freed(self: &Arc<Self>, len: usize) {
        if self.freed.fetch_add(len as u64, Ordering::Relaxed) + len as u64 > POOL_KEEPS {
            self.freed.store(0, Ordering::Relaxed);
            // SAFETY: the stream is the context's.
            self.later(0..0, |cuda| _ = unsafe { (cuda.finish_stream)(cuda.context.idle_stream) });
        }
    }

    /// Refuses further calls, after a moment for those under way.
    pub fn shut_down(&self) {
        self.door.close(Duration::from_secs(2));
    }

    fn create_context(&self) -> Result<Context> {
        let cuda = self.driver;
        // SAFETY: each call gets valid pointers and the handles just made. Creating the context
        // makes it current, and it is popped whatever happens next.
        unsafe {
            let handle = call!(cuda, create_context(out, driver::CONTEXT_MAP_HOST, self.ordinal))?;
            let idle_stream = call!(cuda, create_stream(out, driver::STREAM_NON_BLOCKING));
            let pool = call!(cuda, create_pool(out, &PoolProperties::on(self.ordinal))).ok();
            pool.inspect(|&pool| {
                _ = (cuda.set_pool_attribute)(pool, driver::POOL_RELEASE_THRESHOLD, &POOL_KEEPS)
            });
            let chains = idle_stream.clone().and_then(|stream| Stock::new(cuda, stream));
            let chains = chains
                .inspect_err(|error| tracing::info!("launches go one by one: {error}"))
                .unwrap_or_default();
            (cuda.pop_context)(&mut Handle::default());
            Ok(Context { handle, idle_stream: idle_stream?, pool, chains })
        }
    }
}

impl Deref for Current<'_> {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.driver
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        // SAFETY: `enter` pushed a context on this thread. This brings back the caller's own.
        unsafe { (self.driver.pop_context)(&mut Handle::default()) };
    }
}
