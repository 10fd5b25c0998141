//! Carrying out what streams hold, in their order.

use std::collections::VecDeque;
use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use ochre_abi::Implicit;
use ochre_os as os;

use crate::call::{Code, Outcome, WOULD_BLOCK, current_context};
use crate::state::{Handle, Object, State, Variant};

#[derive(Clone)]
pub(crate) enum Operation {
    Kernel { function: Handle, threads: usize, arguments: Vec<u8>, in_graph: bool },
    Copy { to: u64, from: u64, len: usize },
    Write { address: u64, value: u64 },
    WaitForEqual { address: u64, value: u64 },
    Record(Handle),
}

/// A kernel that has run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The kernel's name.
    pub name: String,
    /// The first four bytes of its arguments.
    pub value: u32,
    /// The threads in a block.
    pub threads: usize,
    /// The registers of each thread.
    pub registers: usize,
    /// Whether it was a graph's node.
    pub in_graph: bool,
    /// Whether it lowered a signal itself.
    pub signalled: bool,
}

impl State {
    pub(crate) fn stream(&mut self, stream: Handle) -> Result<&mut VecDeque<Operation>, Code> {
        if !matches!(self.get(stream)?, Object::Stream(_)) {
            return Err(self.violate(format!("{stream:#x} is not a stream")));
        }
        let Object::Stream(operations) = self.get(stream)? else { unreachable!() };
        Ok(operations)
    }

    pub(crate) fn enqueue(&mut self, stream: Handle, operation: Operation) -> Outcome {
        if let Operation::Kernel { function, .. } = operation {
            let stack = self.function(function)?.stack;
            let context = self.contexts.get_mut(&current_context()).unwrap();
            context.stack_size = context.stack_size.max(stack);
        }
        self.stream(stream)?.push_back(operation);
        if self.variant == Variant::UnderWindows {
            *self.kept_back.entry(stream).or_default() += 1;
        }
        Ok(())
    }

    /// Gives the GPU the operations of a stream that were kept back.
    pub(crate) fn flush(&mut self, stream: Handle) {
        self.kept_back.remove(&stream);
        self.run();
    }

    pub(crate) fn require_memory_operations(&mut self) -> Outcome {
        match self.variant {
            Variant::WithoutMemoryOperations => {
                Err(self.violate("the GPU has no stream memory operations".into()))
            }
            _ => Ok(()),
        }
    }

    /// Makes the calling function wait until the current context has no work left.
    pub(crate) fn wait_for_context(&mut self) -> Outcome {
        self.kept_back.clear();
        self.run();
        let is_busy = |(context, object): &(Handle, Object)| {
            *context == current_context() && matches!(object, Object::Stream(left) if !left.is_empty())
        };
        if self.objects.values().any(is_busy) { Err(WOULD_BLOCK) } else { Ok(()) }
    }

    /// Carries out all that can be, until every stream is empty or waiting.
    pub(crate) fn run(&mut self) {
        let mut progressed = self.sticky_error.is_none();
        while progressed {
            progressed = false;
            let heads = self.objects.iter().filter_map(|(&stream, (_, object))| match object {
                Object::Stream(operations) if self.kept_back.get(&stream) == Some(&operations.len()) => None,
                Object::Stream(operations) => Some((stream, operations.front()?.clone())),
                _ => None,
            });
            for (stream, operation) in heads.collect::<Vec<_>>() {
                // Any other error has been recorded as a violation.
                if self.carry_out(operation) != Err(WOULD_BLOCK) {
                    self.stream(stream).unwrap().pop_front();
                    progressed = true;
                }
            }
        }
    }

    fn carry_out(&mut self, operation: Operation) -> Outcome {
        match operation {
            Operation::Kernel { function, threads, arguments, in_graph } => {
                self.run_kernel(function, threads, &arguments, in_graph)?;
            }
            Operation::Copy { to, from, len } => {
                let (to, from) = (self.resolve(to, len)?, self.resolve(from, len)?);
                // SAFETY: both ranges are allocated or registered.
                unsafe { ptr::copy(from, to, len) };
            }
            Operation::Write { address, value } => self.word(address)?.store(value, Ordering::Release),
            Operation::WaitForEqual { address, value } => {
                if self.word(address)?.load(Ordering::Acquire) != value {
                    return Err(WOULD_BLOCK);
                }
            }
            Operation::Record(event) => *self.get(event)? = Object::Event(Some(os::now())),
        }
        Ok(())
    }

    fn run_kernel(&mut self, function: Handle, threads: usize, arguments: &[u8], in_graph: bool) -> Outcome {
        let function = self.function(function)?;
        if function.name == "slow" && !self.slow_kernels_end {
            return Err(WOULD_BLOCK);
        }
        let Some(implicit) = arguments.len().checked_sub(size_of::<Implicit>()) else {
            // It is the empty kernel of a graph that has been given no launches.
            return Ok(());
        };
        let signal =
            u64::from_ne_bytes(*arguments[implicit + offset_of!(Implicit, guard)..].first_chunk().unwrap());
        let signalled = function.signals && signal != 0;
        self.launches.push(Launch {
            name: function.name,
            value: u32::from_ne_bytes(*arguments.first_chunk().unwrap()),
            threads,
            registers: function.registers,
            in_graph,
            signalled,
        });
        if signalled {
            self.word(signal)?.store(0, Ordering::Release);
        }
        Ok(())
    }

    fn word(&mut self, address: u64) -> Result<&AtomicU64, Code> {
        assert!(address.is_multiple_of(8));
        // SAFETY: the word is aligned, and is allocated or registered for as long as the state is locked.
        Ok(unsafe { AtomicU64::from_ptr(self.resolve(address, 8)?.cast()) })
    }
}
