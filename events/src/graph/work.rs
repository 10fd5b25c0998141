//! What a command does, as the core sees it.

use ochre_agent::Result;

use crate::{Batch, PacketEncoder, Subject, Topic};

/// Where a command's dependencies stand, as its work is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// All are done.
    Ready,
    /// The rest are on this device, which can wait for them with no help from the host.
    OnDevice,
    /// At least one is a gate, or is something that only the host can wait for: a held command, or one on
    /// another device. The work should prepare itself and take no shared resource. If
    /// it asks for the ring it may be parked, so all its packets must obey [`PacketEncoder::guard`].
    Blocked,
}

/// How work wants to be carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Ask again once the dependencies are done. Work that is [`Readiness::Ready`] fails if it says this.
    Wait,
    /// [`Work::encode`] writes packets to the queue's ring.
    Ring(Batch),
    /// [`Work::encode`] gives the copy engine with this index its copies.
    Engine(u32, Batch),
    /// There is nothing to do but follow the dependencies.
    Nothing,
    /// [`Work::run`] is brief, and never waits.
    Inline,
    /// [`Work::run`] may take long or wait.
    Thread,
    /// [`Work::fetch`] must first bring data or code to the device. Then ask again.
    Fetch,
}

/// The body of a command. The core keeps it until the device is done with it, and drops it before
/// the event's status changes. A panic in any method fails the command.
pub trait Work: Send {
    /// Chooses the way. It may be asked many times; the last answer counts. A route on the host is
    /// taken only once the command is [`Readiness::Ready`].
    fn route(&mut self, readiness: Readiness) -> Result<Route>;

    /// What tools are told. A transfer's path is the last one chosen.
    fn subject(&self) -> Subject<'_>;

    /// Whether its ring packets are all that it does, and may be captured and sent many times.
    fn repeats(&self) -> bool {
        false
    }

    /// The command is about to be held. The work gives back what others might wait for, such as a
    /// staging slot, and takes it again in a later [`Self::route`].
    fn suspend(&mut self) {}

    /// Copies a few bytes into staging.
    fn stage(&mut self) {}

    /// Hands exactly [`Batch::packets`] packets to the encoder. It runs under the lock of a hardware
    /// queue, so it must not wait.
    fn encode(&mut self, _encoder: &mut PacketEncoder<'_>) -> Result<()> {
        Ok(())
    }

    /// Does the work on this thread.
    fn run(&mut self) -> Result<()> {
        Ok(())
    }

    /// Brings the data or code that the work needs to its device.
    fn fetch(&mut self) -> Result<()> {
        Ok(())
    }

    /// The device has completed the packets. This is brief, and gives back what others might wait for.
    fn finish(&mut self) {}

    /// Whether the completed packets have left anything for [`Self::write_output`].
    fn has_output(&self) -> bool {
        false
    }

    /// Writes what a kernel printed, once all earlier commands are done. It may block.
    fn write_output(&mut self) {}

    /// How much of [`Self::run`] came after the end of the work's own kernel.
    fn nanos_in_children(&self) -> u64 {
        0
    }
}

/// The work of a marker or a barrier.
pub(super) struct Marker;

impl Work for Marker {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "marker")
    }

    fn route(&mut self, _readiness: Readiness) -> Result<Route> {
        Ok(Route::Nothing)
    }
}

/// Makes the device's completed writes visible to its peers.
pub(super) struct ReleaseWrites;

impl Work for ReleaseWrites {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "release of writes")
    }

    fn route(&mut self, _readiness: Readiness) -> Result<Route> {
        Ok(Route::Ring(Batch { writes_outside: true, ..Batch::default() }))
    }
}
