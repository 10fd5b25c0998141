//! Copies between addresses that the device can reach: the last step of every path but the plain one.

use std::sync::Arc;

use ochre_agent::{Copy, Direction, Result};
use ochre_events::{Batch, PacketEncoder, Readiness, Route, Subject, Topic, Work};
use smallvec::SmallVec;

use crate::planner::{Carrier, Load, Plan, Way};
use crate::{Channel, Rect};

pub(crate) struct Carriage {
    direction: Direction,
    /// Their offsets are device addresses.
    legs: SmallVec<[Rect; 1]>,
    carrier: Carrier,
    /// The engines that can make the copies, or of those the ones nearest to the peer.
    engines: Choice,
    pub batch: Batch,
}

#[derive(Clone, Copy)]
enum Choice {
    Any(u32),
    Nearest(u32),
}

impl Carriage {
    pub fn new(channel: &Channel, direction: Direction, legs: impl IntoIterator<Item = Rect>) -> Self {
        let legs: SmallVec<[Rect; 1]> = legs.into_iter().collect();
        let agent = channel.mover.agent();
        let allowed = agent.engines(&direction);
        let (way, preferred) = match &direction {
            Direction::ToDevice | Direction::ToHost => (Way::Host, 0),
            Direction::Local => (Way::Local, 0),
            Direction::FromPeer(peer) => {
                let link = agent.link(&**peer);
                let kernels = link.is_some_and(|link| link.kernels);
                (Way::Peer { kernels }, link.map_or(0, |link| link.preferred_engines & allowed))
            }
        };
        let load = Load {
            len: legs.iter().map(Rect::len).sum(),
            way,
            linear: legs.iter().all(Rect::is_linear),

            engine: allowed != 0,
        };
        let batch = Batch {
            reads_outside: matches!(direction, Direction::ToDevice | Direction::FromPeer(_)),
            writes_outside: matches!(direction, Direction::ToHost),
            ..Batch::default()
        };
        let nearest = preferred != 0;
        let engines = if nearest { Choice::Nearest(preferred) } else { Choice::Any(allowed) };
        Self { direction, carrier: channel.mover.terms.carrier(load), legs, engines, batch }
    }

    pub fn len(&self) -> usize {
        self.legs.iter().map(Rect::len).sum()
    }

    pub fn route(&self, channel: &Channel, readiness: Readiness) -> Result<Route> {
        let mover = &channel.mover;
        let copies = Batch { packets: self.legs.len() as u32, ..self.batch };
        Ok(match (self.carrier, self.engines) {
            (Carrier::Kernel, _) => {
                let kernels = mover.kernels()?;
                let packets = self.legs.iter().map(|leg| kernels.packets(leg.size)).sum();
                Route::Ring(Batch { packets, ..self.batch })
            }
            // Only a kernel can read a guard word, so only a kernel can be parked (R3).
            _ if readiness == Readiness::Gated => Route::Wait,
            (Carrier::Ring, _) => Route::Ring(copies),
            (Carrier::Engine, Choice::Nearest(mask)) => Route::Engine(mover.engines.nearest(mask), copies),
            (Carrier::Engine, Choice::Any(mask)) => {
                Route::Engine(mover.engines.choose(&channel.affinity, mask), copies)
            }
        })
    }

    /// # Safety
    /// Both sides of every leg stay valid until the command ends.
    pub unsafe fn submit(&self, channel: &Channel, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        self.legs.iter().try_for_each(|leg| {
            if self.carrier == Carrier::Kernel {
                // SAFETY: the caller's promise.
                return unsafe { channel.mover.kernels()?.copy(encoder, leg) };
            }
            let (to, from) = (leg.to.offset as u64, leg.from.offset as u64);
            // SAFETY: the caller's promise.
            unsafe { encoder.copy(&Copy { to, from, len: leg.len(), direction: self.direction.clone() }) }
        })
    }
}

/// A carriage as a command of its own: a staged piece, or a migration from a peer.
pub(crate) struct Errand<Owner> {
    pub channel: Arc<Channel>,
    pub carriage: Carriage,
    /// Keeps both sides alive.
    pub _owner: Owner,
}

impl<Owner: Send> Work for Errand<Owner> {
    fn subject(&self) -> Subject<'_> {
        let bytes = self.carriage.len();
        match self.carriage.direction {
            Direction::FromPeer(_) => Plan::subject((Plan::Direct, "devices are linked"), "migration", bytes),
            _ => Subject { bytes, ..Subject::new(Topic::Other, "staged piece") },
        }
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        self.carriage.route(&self.channel, readiness)
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        // SAFETY: the owner keeps both sides.
        unsafe { self.carriage.submit(&self.channel, encoder) }
    }
}
