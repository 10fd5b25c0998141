//! What a command does, as the core sees it.

use ochre_agent::Result;

use crate::{Port, Subject, Topic};

/// Where a command's dependencies stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// All have ended.
    Settled,
    /// The rest are on this device, which can wait for them with no help from the host.
    Pending,
    /// At least one needs the host. The work should prepare itself and take no shared resource. If
    /// it asks for the ring it may be parked, so all its packets must obey [`Port::guard`].
    Gated,
}

/// How work wants to be carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Ask again once the dependencies have ended.
    Wait,
    /// [`Work::submit`] writes packets to the queue's ring.
    Ring(Batch),
    /// [`Work::submit`] gives the copy engine with this index its copies.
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

/// The packets or copies of one command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// How many there are.
    pub packets: u32,
    /// They read memory that the host or a peer may have written.
    pub reads_outside: bool,
    /// They write memory that the host may read.
    pub writes_outside: bool,
    /// [`Work::stage`] comes before them.
    pub stages: bool,
    /// [`Work::finish`] completes their effect, so dependents must wait for it.
    pub finishes_on_host: bool,
}

/// The body of a command. The core keeps it until the device is done with it, and drops it before
/// the event's status changes.
pub trait Work: Send {
    /// Chooses the way. It may be asked many times; the last answer counts. Host routes are taken
    /// only once the order is [`Order::Settled`].
    fn route(&mut self, order: Order) -> Result<Route>;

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

    /// Hands exactly [`Batch::packets`] packets to the port, without waiting.
    fn submit(&mut self, _port: &mut Port<'_>) -> Result<()> {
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

    /// The device has completed the packets.
    fn finish(&mut self) {}
}

/// Markers and barriers.
pub(crate) struct NoWork;

impl Work for NoWork {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "marker")
    }

    fn route(&mut self, _order: Order) -> Result<Route> {
        Ok(Route::Nothing)
    }
}

/// Makes the device's completed writes visible to its peers.
pub(crate) struct Release;

impl Work for Release {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "release of writes")
    }

    fn route(&mut self, _order: Order) -> Result<Route> {
        Ok(Route::Ring(Batch { writes_outside: true, ..Batch::default() }))
    }
}
