//! The order in which a thread may take locks.
//!
//! Each lock has a rank as part of its type. A thread may take a lock only if every lock that it
//! holds is earlier in the list below, so no two threads can wait for each other. A debug build
//! panics at a lock that is taken out of order, and a release build checks nothing.

use std::cell::Cell;

/// A lock's place in the order.
pub trait Rank: 'static {
    /// Its index in the list of ranks.
    const LEVEL: u32;
}

macro_rules! ranks {
    ($($(#[$doc:meta])+ $name:ident,)+) => {
        enum Level {
            $($name,)+
        }

        const NAMES: &[&str] = &[$(stringify!($name),)+];

        $(
            $(#[$doc])+
            pub enum $name {}

            impl Rank for $name {
                const LEVEL: u32 = Level::$name as u32;
            }
        )+
    };
}

ranks! {
    // The runtime. Each of these covers one object, and may be held while that object's work is enqueued.
    /// One command buffer's commands.
    CommandBuffer,
    /// One launch that is recorded in a command buffer.
    RecordedLaunch,
    /// Held while a command buffer takes its place in several queues of a context.
    CommandBufferLaunch,
    /// The recent commands of one context, while checks are on.
    CheckedOrder,
    /// One context's default queues on its devices.
    DefaultQueues,
    /// Held while a device is opened for its first context.
    OpenDevice,
    /// Held while one kernel's general variant, or one that is forced, is compiled and loaded.
    Compilation,

    // Transfers.
    /// Held while one buffer's bytes are fetched for a command.
    Migration,
    /// Held while one copy of one buffer is allocated, or a texture is made over it.
    BufferCopy,
    /// Held while a device's blit kernels are loaded.
    BlitKernels,

    // The event core.
    /// The kernel that was submitted last, while a tool wants a device's kernels to run one at a time.
    SerialKernels,
    /// The order of one command queue's commands.
    QueueOrder,
    /// One hardware queue. It is held while packets are written to that queue.
    HwQueue,
    /// A device's table of rings.
    RingTable,
    /// Held while a failure is marked on its dependents.
    Failures,
    /// One event's state.
    Event,
    /// The signal and guard word of one gate.
    GateSignal,
    /// The error that a command queue has yet to report.
    QueueErrors,
    /// The list of tools.
    Tools,

    // Agents.
    /// Held while one kernel's code for large groups is looked up.
    KernelCode,
    /// Held while an agent makes something on first use: a program's second copy, or an engine's stream.
    AgentSetup,
    /// Held while a driver's context is created.
    DriverContext,
    /// One ring's own state.
    AgentRing,
    /// A pool of signals, memory, events or graphs that all of an agent's rings share.
    AgentPool,
    /// A list of the driver's objects, which is held across calls of the driver.
    DriverObjects,
    /// The state of a simulated driver, in tests.
    Driver,
    /// The threads that wait for one signal.
    SignalWaiters,

    /// The default. No other lock is taken under it, except the one below.
    Leaf,
    /// The reserve of the global allocator.
    Heap,
}

thread_local! {
    /// The ranks of the locks that this thread holds, one bit each.
    static HELD: Cell<u64> = const { Cell::new(0) };
}

/// Checks that this thread may take a lock of rank `R`.
#[inline]
pub(crate) fn check<R: Rank>() {
    if cfg!(debug_assertions) && HELD.get() >> R::LEVEL != 0 {
        let (wanted, held) = (NAMES[R::LEVEL as usize], NAMES[HELD.get().ilog2() as usize]);
        panic!("a lock of rank {wanted} is taken under one of rank {held}");
    }
}

/// Records that this thread has taken or released a lock of rank `R`.
#[inline]
pub(crate) fn set_held<R: Rank>(held: bool) {
    if cfg!(debug_assertions) {
        HELD.set(HELD.get() & !(1 << R::LEVEL) | u64::from(held) << R::LEVEL);
    }
}

/// Checks, in a debug build, that this thread holds no lock. The application's code may call back
/// into the runtime, so it runs only where that is true.
#[inline]
pub fn assert_no_lock_held() {
    if cfg!(debug_assertions) && HELD.get() != 0 {
        panic!("the application is called under a lock of rank {}", NAMES[HELD.get().ilog2() as usize]);
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;
    use crate::{Mutex, MutexGuard};

    fn panic_message(body: impl FnOnce() + std::panic::UnwindSafe) -> String {
        *std::panic::catch_unwind(body).unwrap_err().downcast().unwrap()
    }

    #[test]
    fn locks_are_taken_in_order_and_released_in_any() {
        let (outer, inner) = (Mutex::<_, HwQueue>::new(1), Mutex::<_, Event>::new(2));
        let first = outer.lock();
        let mut second = inner.lock();
        drop(first);
        assert_eq!(MutexGuard::unlocked(&mut second, || *outer.lock()), 1);
        drop(second);
        assert_no_lock_held();
    }

    #[test]
    fn a_lock_out_of_order_or_beside_one_of_its_own_rank_panics() {
        let reversed =
            panic_message(|| _ = (Mutex::<_, Event>::new(()).lock(), Mutex::<_, HwQueue>::new(()).lock()));
        assert_eq!(reversed, "a lock of rank HwQueue is taken under one of rank Event");
        let twins = panic_message(|| _ = (Mutex::<_>::new(()).lock(), Mutex::<_>::new(()).lock()));
        assert_eq!(twins, "a lock of rank Leaf is taken under one of rank Leaf");
        let callback = panic_message(|| _ = (Mutex::<_>::new(()).lock(), assert_no_lock_held()));
        assert_eq!(callback, "the application is called under a lock of rank Leaf");
    }
}
