//! The graphs that carry a burst's launches. Each is a chain of kernel nodes, whose parameters are
//! replaced before every launch of the graph.
//!
//! Instantiating a graph can wait for running kernels, and updating one does not. So they are all made
//! with the context, and a stream takes a set of them when it first has a burst.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use ochre_agent::{Dispatch, Result};
use ochre_os::{Mutex, rank};

use crate::driver::{Driver, Handle, KernelNodeParams, call};
use crate::launch;

/// The nodes in each graph of a set, longest first.
pub const LENGTHS: [usize; 2] = [16, 4];
/// How many streams can have a set.
const SETS: usize = 4;

/// The kernel of a node that has not been given a launch.
const EMPTY_KERNEL: &CStr = c".version 5.0\n.target sm_60\n.address_size 64\n.visible .entry idle() { ret; }";

/// One chain of each length.
pub(crate) type ChainSet = Arc<Mutex<Vec<Chain>, rank::DriverObjects>>;

/// One context's sets. A set is free if only the pool refers to it.
#[derive(Default)]
pub(crate) struct ChainPool {
    sets: Mutex<Vec<ChainSet>, rank::AgentPool>,
    module: Option<Handle>,
    empty_kernel: Handle,
}

pub(crate) struct Chain {
    /// The graph that owns the nodes.
    graph: Handle,
    executable: Handle,
    nodes: Vec<Node>,
}

struct Node {
    handle: Handle,
    /// The function that it was last given.
    function: Handle,
}

impl ChainPool {
    /// Makes the sets. If the driver refuses, the pool is empty, and launches go one by one.
    ///
    /// # Safety
    /// A context is current, and the stream is an idle one of that context.
    pub unsafe fn new(cuda: &Driver, stream: Handle) -> Self {
        let mut pool = Self::default();
        // SAFETY: the caller's promise. After the wait, none of the graphs is running.
        unsafe {
            if let Err(error) = pool.fill(cuda, stream) {
                tracing::info!("launches go one by one: {error}");
                (cuda.cuStreamSynchronize)(stream);
                pool.destroy(cuda);
                return Self::default();
            }
        }
        pool
    }

    /// # Safety
    /// As for [`Self::new`].
    unsafe fn fill(&mut self, cuda: &Driver, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise, and the text ends with NUL.
        unsafe {
            let ptx = EMPTY_KERNEL.as_ptr().cast();
            let module = call!(cuda, cuModuleLoadDataEx(out, ptx, 0, ptr::null(), ptr::null_mut()))?;
            self.module = Some(module);
            self.empty_kernel = call!(cuda, cuModuleGetFunction(out, module, c"idle".as_ptr()))?;
            for _ in 0..SETS {
                let set = ChainSet::default();
                self.sets.get_mut().push(set.clone());
                for length in LENGTHS {
                    let chain = Chain::new(cuda, self.empty_kernel, length)?;
                    let executable = chain.executable;
                    set.lock().push(chain);
                    // The driver uploads a graph at its first launch, which no burst should pay for.
                    call!(cuda, cuGraphLaunch(executable, stream))?;
                }
            }
        }
        Ok(())
    }

    /// A free set, if there is one. It is free again when the result is dropped.
    pub fn take(&self) -> Option<ChainSet> {
        self.sets.lock().iter().find(|set| Arc::strong_count(set) == 1).cloned()
    }

    /// Gives every node the empty kernel again, so that none names a module that is about to be unloaded.
    ///
    /// # Safety
    /// The context is current.
    pub unsafe fn reset_nodes(&self, cuda: &Driver) {
        let empty = launch::one_thread(self.empty_kernel);
        for set in self.sets.lock().iter() {
            for chain in set.lock().iter_mut() {
                for node in chain.nodes.iter_mut().filter(|node| node.function != self.empty_kernel) {
                    // SAFETY: the caller's promise. An update does not affect launches that are under way.
                    unsafe { (cuda.cuGraphExecKernelNodeSetParams)(chain.executable, node.handle, &empty) };
                    node.function = self.empty_kernel;
                }
            }
        }
    }

    /// # Safety
    /// The context is current, no graph is running, and the pool is not used again.
    pub unsafe fn destroy(&self, cuda: &Driver) {
        // SAFETY: the caller's promise.
        unsafe {
            for set in self.sets.lock().drain(..) {
                for chain in set.lock().drain(..) {
                    (cuda.cuGraphExecDestroy)(chain.executable);
                    (cuda.cuGraphDestroy)(chain.graph);
                }
            }
            if let Some(module) = self.module {
                (cuda.cuModuleUnload)(module);
            }
        }
    }
}

impl Chain {
    /// # Safety
    /// The function's context is current.
    unsafe fn new(cuda: &Driver, function: Handle, length: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let graph = call!(cuda, cuGraphCreate(out, 0))?;
            let chain = Self::instantiate(cuda, graph, &launch::one_thread(function), length);
            if chain.is_err() {
                (cuda.cuGraphDestroy)(graph);
            }
            chain
        }
    }

    /// # Safety
    /// The graph is an empty one of the current context.
    unsafe fn instantiate(
        cuda: &Driver,
        graph: Handle,
        params: &KernelNodeParams,
        length: usize,
    ) -> Result<Self> {
        let (mut nodes, mut previous) = (Vec::new(), None);
        for _ in 0..length {
            let after = previous.as_slice();
            // SAFETY: the caller's promise, and the count is the list's.
            let handle = unsafe {
                call!(cuda, cuGraphAddKernelNode(out, graph, launch::list(after), after.len(), params))
            }?;
            nodes.push(Node { handle, function: params.function });
            previous = Some(handle);
        }
        // SAFETY: the caller's promise.
        let executable = unsafe { call!(cuda, cuGraphInstantiateWithFlags(out, graph, 0)) }?;
        Ok(Self { graph, executable, nodes })
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Gives each node the next of `launches`, and launches the graph. If this fails, none has been sent.
    ///
    /// # Safety
    /// The context is current, and the launches are as [`Ring::submit`](ochre_agent::Ring::submit) asks.
    /// There are at least as many as nodes.
    pub unsafe fn launch<'a>(
        &mut self,
        cuda: &Driver,
        stream: Handle,
        launches: impl Iterator<Item = Dispatch<'a>>,
    ) -> Result<()> {
        for (node, dispatch) in self.nodes.iter_mut().zip(launches) {
            launch::with_params(dispatch, |params| {
                node.function = params.function;
                // SAFETY: the caller's promise; the driver copies the arguments before it returns.
                unsafe { call!(cuda, cuGraphExecKernelNodeSetParams(self.executable, node.handle, params)) }
            })?;
        }
        // SAFETY: the caller's promise.
        unsafe { call!(cuda, cuGraphLaunch(self.executable, stream)) }
    }
}
