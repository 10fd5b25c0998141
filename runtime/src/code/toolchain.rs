//! The compiler, and the threads that wait for it so that the application's need not.

use ochre_compiler::Compiler;
use ochre_events::Hooks;
use ochre_os::{self as os, ThreadPool};

use crate::settings::Specialisation;

/// What a process compiles with.
pub struct Toolchain {
    pub(crate) compiler: &'static Compiler,
    pub(super) specialisation: Specialisation,
    pub(super) hooks: &'static Hooks,
    /// The cores that may compile kernels which the application has not asked for.
    pub(super) spare_cores: usize,
    /// For code that a launch or a callback is waiting for.
    urgent: ThreadPool,
    /// For code that nothing needs yet. It leaves half the cores to the application.
    background: ThreadPool,
}

/// How soon a compilation is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Background = 1,
    Urgent = 2,
}

impl Toolchain {
    /// No thread is started yet.
    pub fn new(compiler: &'static Compiler, specialisation: Specialisation, hooks: &'static Hooks) -> Self {
        let cores = os::cores();
        Self {
            compiler,
            specialisation,
            hooks,
            spare_cores: cores / 2,
            urgent: ThreadPool::new("ochre-compile", cores),
            background: ThreadPool::new("ochre-prepare", cores.div_ceil(2)),
        }
    }

    /// Whether urgent jobs have a thread to run on. Without one, they wait until a later job finds one.
    pub(crate) fn has_thread(&self) -> bool {
        self.urgent.start().is_ok()
    }

    pub(crate) fn run(&self, priority: Priority, job: impl FnOnce() + Send + 'static) {
        let pool = if priority == Priority::Urgent { &self.urgent } else { &self.background };
        pool.post(Box::new(job));
    }
}
