//! One GPU's objects.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ffi::CString;
use std::sync::Arc;
use std::thread::ThreadId;

use ochre_os as os;

use crate::call::{Code, Outcome, code};
use crate::memory::{Pool, Range};
use crate::stream::{Launch, Operation};

pub(crate) const MIB: usize = 1 << 20;
/// The device memory that a context takes by existing.
const CONTEXT_BYTES: usize = 500 * MIB;
/// The threads for which the driver keeps a stack.
const RESIDENT_THREADS: usize = 132 * 2048;
pub(crate) const DEFAULT_STACK: usize = 1024;

/// A handle. Its upper half is the index of its GPU.
pub(crate) type Handle = usize;

/// Who may have a context on a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ComputeMode {
    /// Anyone, and any number.
    #[default]
    Default,
    /// There can be one context.
    Exclusive,
    /// The same, and another process has it.
    Taken,
    /// Nobody.
    Prohibited,
}

/// What sets a GPU apart from the usual one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Variant {
    /// Nothing.
    #[default]
    Usual,
    /// Its streams can neither write a word nor wait for one.
    WithoutMemoryOperations,
    /// A stream's work starts only when the stream is queried, as under WSL2.
    UnderWindows,
}

/// A call that was made.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The function.
    pub name: &'static str,
    /// The caller.
    pub thread: ThreadId,
}

#[derive(Default)]
pub(crate) struct State {
    pub index: usize,
    pub mode: ComputeMode,
    pub variant: Variant,
    /// For each stream, how many of its newest operations have yet to be given to the GPU.
    pub kept_back: HashMap<Handle, usize>,
    pub capacity: usize,
    /// The memory that has been exported, by its descriptor's inode.
    pub exports: HashMap<u64, Arc<os::Block>>,
    pub contexts: HashMap<Handle, Context>,
    /// The primary context and the number of its retainers.
    pub primary: Option<(Handle, usize)>,
    /// Each object and its context.
    pub objects: BTreeMap<Handle, (Handle, Object)>,
    /// The addresses that the GPU can reach, by their start.
    pub ranges: BTreeMap<u64, Range>,
    pub reservations: BTreeMap<u64, os::Block>,
    handles_made: usize,

    pub slow_kernels_end: bool,
    /// While the application captures a stream, whether that capture is still valid.
    pub capture: Option<bool>,
    pub sticky_error: Option<Code>,
    /// For a function, how many calls succeed first, and the code of the next.
    pub refusals: HashMap<&'static str, (usize, Code)>,
    pub unsupported: HashSet<&'static str>,
    pub stalled: HashSet<&'static str>,

    pub calls: Vec<Call>,
    pub launches: Vec<Launch>,
    pub violations: Vec<String>,
}

pub(crate) struct Context {
    pub stack_size: usize,
}

pub(crate) enum Object {
    Stream(VecDeque<Operation>),
    /// When it completed, if it has.
    Event(Option<u64>),
    Pool(Pool),
    Texture,
    /// Memory from `cuMemCreate`, or from an import.
    Pages(Arc<os::Block>),
    /// Its limit on registers, and its output.
    Linker(usize, CString),
    Module(Vec<Function>),
    Graph(Vec<Operation>),
    ExecutableGraph(Vec<Operation>),
}

#[derive(Clone)]
pub(crate) struct Function {
    pub handle: Handle,
    pub name: String,
    pub registers: usize,
    pub stack: usize,
    pub signals: bool,
    /// The most dynamic shared memory that a launch may ask for.
    pub dynamic_shared: usize,
}

impl Function {
    pub fn max_threads(&self) -> usize {
        (65536 / self.registers / 32 * 32).min(1024)
    }
}

impl State {
    pub fn new_handle(&mut self) -> Handle {
        self.handles_made += 1;
        self.index << 32 | self.handles_made
    }

    /// Adds an object to the current context.
    pub fn add(&mut self, object: Object) -> Handle {
        let handle = self.new_handle();
        self.objects.insert(handle, (crate::call::current_context(), object));
        handle
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut Object, Code> {
        if !self.objects.contains_key(&handle) {
            return Err(self.violate(format!("{handle:#x} is used, and is not a live object")));
        }
        Ok(&mut self.objects.get_mut(&handle).unwrap().1)
    }

    pub fn remove(&mut self, handle: Handle) -> Outcome {
        self.get(handle)?;
        self.objects.remove(&handle);
        Ok(())
    }

    /// Records a misuse, and returns the code for the call that made it.
    pub fn violate(&mut self, what: String) -> Code {
        self.violations.push(what);
        code::INVALID_VALUE
    }

    /// A function of a module that is still loaded.
    pub fn function(&mut self, handle: Handle) -> Result<Function, Code> {
        let found = self.find_function(handle).cloned();
        found.ok_or_else(|| self.violate("a function is used, and its module is not loaded".into()))
    }

    pub fn find_function(&mut self, handle: Handle) -> Option<&mut Function> {
        self.objects.values_mut().find_map(|(_, object)| match object {
            Object::Module(functions) => functions.iter_mut().find(|function| function.handle == handle),
            _ => None,
        })
    }

    pub fn create_context(&mut self) -> Result<Handle, Code> {
        match self.mode {
            ComputeMode::Default => {}
            ComputeMode::Exclusive if self.contexts.is_empty() => {}
            _ => return Err(code::DEVICE_UNAVAILABLE),
        }
        self.need(CONTEXT_BYTES)?;
        let handle = self.new_handle();
        self.contexts.insert(handle, Context { stack_size: DEFAULT_STACK });
        Ok(handle)
    }

    pub fn destroy_context(&mut self, context: Handle) -> Outcome {
        if self.objects.values().any(|(owner, _)| *owner == context) {
            self.violate("a context is destroyed before its objects".into());
        }
        match self.contexts.remove(&context) {
            Some(_) => Ok(()),
            None => Err(self.violate("a context is destroyed twice".into())),
        }
    }

    pub fn retain_primary(&mut self) -> Result<Handle, Code> {
        let (context, retainers) = match self.primary {
            Some(primary) => primary,
            None => (self.create_context()?, 0),
        };
        self.primary = Some((context, retainers + 1));
        Ok(context)
    }

    pub fn release_primary(&mut self) -> Outcome {
        match self.primary.take() {
            None => return Err(self.violate("the primary context is released too often".into())),
            Some((context, 1)) => self.destroy_context(context)?,
            Some((context, retainers)) => self.primary = Some((context, retainers - 1)),
        }
        Ok(())
    }

    /// The bytes of device memory that are in use.
    pub fn used(&self) -> usize {
        let stacks = |context: &Context| (context.stack_size - DEFAULT_STACK) * RESIDENT_THREADS;
        let contexts: usize = self.contexts.values().map(|context| CONTEXT_BYTES + stacks(context)).sum();
        let objects = self.objects.values().map(|(_, object)| match object {
            Object::Pool(pool) => pool.size(),
            // Once they are mapped, they count with the ranges.
            Object::Pages(pages) if Arc::strong_count(pages) == 1 => pages.size(),
            _ => 0,
        });
        let ranges = self.ranges.values().filter_map(|range| range.owned.as_deref()).map(os::Block::size);
        contexts + objects.sum::<usize>() + ranges.sum::<usize>()
    }

    /// Fails unless this many bytes of device memory are free.
    pub fn need(&self, len: usize) -> Outcome {
        if self.used() + len <= self.capacity { Ok(()) } else { Err(code::OUT_OF_MEMORY) }
    }
}
