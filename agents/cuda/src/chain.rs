//! Graphs that are one chain of kernels, whose nodes can be given any launch.
//!
//! Making a graph can wait for running kernels, and changing one does not. So they are all made with the
//! context, and a stream takes a set when it first needs one.

use std::sync::Arc;

use ochre_agent::{Dispatch, Result};
use ochre_sync::Mutex;

use crate::driver::{Driver, Handle, call};
use crate::launch::KernelNode;

/// The nodes in each graph of a set, longest first.
pub const LENGTHS: [usize; 2] = [16, 4];
/// How many streams can have a set.
const SETS: usize = 4;

/// What nodes run while they have nothing else.
const IDLE: &std::ffi::CStr =
    c".version 5.0\n.target sm_60\n.address_size 64\n.visible .entry idle() { ret; }";

pub(crate) type Chains = Arc<Mutex<[Chain; LENGTHS.len()]>>;

/// The context's sets. One that has no other owner is free.
#[derive(Default)]
pub(crate) struct Stock {
    sets: Mutex<Vec<Chains>>,
    idle: Handle,
}

pub(crate) struct Chain {
    executable: Handle,
    /// Each node, and the function that it was last given.
    nodes: Vec<(Handle, Handle)>,
}

impl Stock {
    /// # Safety
    /// The context is current, and the stream is idle.
    pub unsafe fn new(cuda: &Driver, stream: Handle) -> Result<Self> {
        // SAFETY: the caller's promise. The module and the graphs last as long as the context.
        unsafe {
            let module = call!(
                cuda,
                load_module(out, IDLE.as_ptr().cast(), 0, std::ptr::null(), std::ptr::null_mut())
            )?;
            let idle = call!(cuda, function(out, module, c"idle".as_ptr()))?;
            let set = |_| {
                let [long, short] = LENGTHS.map(|length| Chain::new(cuda, idle, length, stream));
                Ok(Arc::new(Mutex::new([long?, short?])))
            };
            Ok(Self { sets: Mutex::new((0..SETS).map(set).collect::<Result<_>>()?), idle })
        }
    }

    pub fn take(&self) -> Option<Chains> {
        self.sets.lock().iter().find(|set| Arc::strong_count(set) == 1).cloned()
    }

    /// Makes the nodes let go of their functions, one of which is about to be unloaded.
    ///
    /// # Safety
    /// The context is current.
    pub unsafe fn forget(&self, cuda: &Driver) {
        for set in self.sets.lock().iter() {
            for Chain { executable, nodes } in set.lock().iter_mut() {
                for (node, function) in nodes.iter_mut().filter(|(_, function)| *function != self.idle) {
                    // SAFETY: the caller's promise. Launches that are under way keep what they had.
                    unsafe { (cuda.set_kernel)(*executable, *node, &KernelNode::idle(self.idle)) };
                    *function = self.idle;
                }
            }
        }
    }
}

impl Chain {
    /// # Safety
    /// As for [`Stock::new`].
    unsafe fn new(cuda: &Driver, idle: Handle, length: usize, stream: Handle) -> Result<Self> {
        let mut nodes: Vec<(Handle, Handle)> = Vec::new();
        // SAFETY: the caller's promise. The first launch does what is left of the making.
        unsafe {
            let graph = call!(cuda, create_graph(out, 0))?;
            for _ in 0..length {
                let (after, count) =
                    nodes.last().map_or((std::ptr::null(), 0), |(last, _)| (std::ptr::from_ref(last), 1));
                nodes.push((
                    call!(cuda, add_kernel(out, graph, after, count, &KernelNode::idle(idle)))?,
                    idle,
                ));
            }
            let executable = call!(cuda, instantiate(out, graph, 0))?;
            call!(cuda, launch_graph(executable, stream)).map(|()| Self { executable, nodes })
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Sends one launch for each node. If this fails, none has been sent.
    ///
    /// # Safety
    /// The context is current, and the launches are as [`Ring::submit`](ochre_agent::Ring::submit) asks.
    pub unsafe fn send<'a>(
        &mut self,
        cuda: &Driver,
        stream: Handle,
        launches: impl Iterator<Item = Dispatch<'a>>,
    ) -> Result<()> {
        for ((node, function), launch) in self.nodes.iter_mut().zip(launches) {
            KernelNode::with(launch, |description| {
                *function = description.function;
                // SAFETY: the caller's promise; the driver copies the arguments before it returns.
                unsafe { call!(cuda, set_kernel(self.executable, *node, description)) }
            })?;
        }
        // SAFETY: the caller's promise.
        unsafe { call!(cuda, launch_graph(self.executable, stream)) }
    }
}
