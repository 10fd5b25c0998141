//! Hardware queues and their packets.

use std::any::Any;
use std::sync::Arc;

use crate::{DevicePtr, Error, ErrorKind, MemoryCopy, Result, Signal};

/// The most signals that one barrier or copy waits for.
pub const MAX_WAITS: usize = 5;

/// How far a fence reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// No fence.
    None,
    /// The other kernels of this device.
    Agent,
    /// Also the host, copy engines and other devices.
    System,
}

/// The fences around one packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fences {
    /// Whose earlier writes the packet sees.
    pub acquire: Scope,
    /// Who sees its writes, and all those before it, once it completes.
    pub release: Scope,
}

impl Fences {
    /// No fence on either side.
    pub const NONE: Self = Self { acquire: Scope::None, release: Scope::None };
}

/// A loaded kernel.
pub trait Kernel: Any + Send + Sync {
    /// The address of one of the [variables](ochre_abi::DeviceCode::variables) of the code that it was loaded with.
    fn variable(&self, symbol: &str) -> Result<DevicePtr> {
        Err(Error::new(ErrorKind::Refused, format!("the code has no variable {symbol}")))
    }

    /// The most work-items in a group that the loaded code can run, if the kernel has a limit of its
    /// own. Larger groups, up to the device's limit, need other code, which may be much slower.
    fn max_group_size(&self) -> Option<u32> {
        None
    }

    /// Whether there is code for groups of this many work-items. It never waits. The core neither
    /// dispatches nor records a kernel for which this is false.
    fn is_prepared(&self, _group_size: u32) -> bool {
        true
    }

    /// Makes the code for groups of this many work-items. It may compile, and may wait for running
    /// work, so the core calls it with no lock of the device held, and never in an enqueue.
    fn prepare(&self, _group_size: u32) -> Result<()> {
        Ok(())
    }
}

/// Packets that [`Agent::record`](crate::Agent::record) has put into the device's own form.
pub trait Recording: Any + Send + Sync {
    /// The room that one replay takes in a ring: 1, or as many packets as were recorded.
    fn packets(&self) -> u32;
}

/// One launch of a grid of equal groups.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    /// What to run.
    pub kernel: &'a Arc<dyn Kernel>,
    /// The groups in each dimension; none is 0.
    pub groups: [u32; 3],
    /// The work-items in each dimension of a group.
    pub group_size: [u32; 3],
    /// Bytes of local memory beyond the kernel's own.
    pub dynamic_local: u32,
    /// The whole argument block. The ring copies it.
    pub arguments: &'a [u8],
}

/// What a ring carries out.
#[derive(Clone, Copy)]
pub enum Packet<'a> {
    /// Runs a kernel.
    Dispatch(Dispatch<'a>),
    /// Waits until at most [`MAX_WAITS`] signals are 0. With none, it only fences and signals.
    Barrier(&'a [Arc<dyn Signal>]),
    /// Copies, on an agent with [`ring_copies`](crate::Capabilities::ring_copies).
    Copy(&'a MemoryCopy),
    /// Carries out a recording, with fences of agent scope between its packets.
    Replay(&'a Arc<dyn Recording>),
}

impl Packet<'_> {
    /// The room that it takes in a ring.
    pub fn size(&self) -> u32 {
        if let Self::Replay(recording) = self { recording.packets() } else { 1 }
    }
}

/// Which ring goes first, where several want the same compute units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// After the others.
    Low,
    /// Between the two.
    #[default]
    Normal,
    /// Before the others.
    High,
}

/// A hardware queue. Each packet starts after the one before it has completed. The core drops a
/// ring only when it is empty or has faulted.
///
/// # Safety
/// The core relies on that order, and on a packet whose [`submit`](Self::submit) fails never running.
pub unsafe trait Ring: Send + Sync {
    /// Publishes a packet without waiting. The core makes one such call at a time.
    ///
    /// # Safety
    /// The packet's signals, its kernel and the memory that it touches stay valid until it completes.
    unsafe fn submit(
        &self,
        packet: Packet<'_>,
        fences: Fences,
        completion: Option<&Arc<dyn Signal>>,
    ) -> Result<()>;

    /// Makes sure that the packets progress with no further call. A ring may keep brief work back
    /// for a waiter until then.
    fn flush(&self) {}

    /// Lends the calling thread to the ring, at most until `signal` is lowered.
    fn assist(&self, _signal: &dyn Signal) {}

    /// The error that has stopped this ring, if any. Its pending signals may never be lowered.
    fn fault(&self) -> Option<Error> {
        None
    }
}
