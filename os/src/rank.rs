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
    /// The kernel that was submitted last, while a tool wants a device's kernels to run one at a time.
    SerialKernels,
    /// The order of one command queue's commands.
    QueueOrder,
    /// One hardware queue. It is held while packets are written to that queue.
    HwQueue,
    /// A device's table of rings.
    RingTable,
    /// The marking of a failure's dependents.
    Failures,
    /// One event's state.
    Event,
    /// The signal and guard word of one gate.
    GateSignal,
    /// The error that a command queue has yet to report.
    QueueErrors,
    /// The list of tools.
    Tools,
    /// A lock under which no other is taken.
    Leaf,
}

thread_local! {
    /// The ranks of the locks that this thread holds, one bit each.
    static HELD: Cell<u64> = const { Cell::new(0) };
}

/// Checks that this thread may take a lock of rank `R`.
#[inline]
pub(crate) fn check<R: Rank>() {
    if cfg!(debug_assertions) && R::LEVEL != Leaf::LEVEL && HELD.get() >> R::LEVEL != 0 {
        let (wanted, held) = (NAMES[R::LEVEL as usize], NAMES[HELD.get().ilog2() as usize]);
        panic!("a lock of rank {wanted} is taken under one of rank {held}");
    }
}

/// Records that this thread has taken or released a lock of rank `R`.
#[inline]
pub(crate) fn set_held<R: Rank>(held: bool) {
    if cfg!(debug_assertions) && R::LEVEL != Leaf::LEVEL {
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
