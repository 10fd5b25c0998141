//! Copies between two buffers on one device.

use std::sync::Arc;

use ochre_agent::{Direction, Result};
use ochre_events::{PacketEncoder, Readiness, Route, Subject, Work};

use crate::carriage::Carriage;
use crate::planner::{Plan, Reach, Request, Terms};
use crate::{Channel, Rect, Region};

pub(crate) struct LocalCopy {
    channel: Arc<Channel>,
    carriage: Carriage,
    /// The same copy in host addresses, if the host can reach both buffers.
    on_host: Option<Rect>,
    plan: (Plan, &'static str),
    _regions: [Region; 2],
}

impl LocalCopy {
    pub fn new(channel: &Arc<Channel>, from: Region, to: Region, rect: Rect) -> Self {
        let direction = match (from.host, to.host) {
            (Some(_), None) => Direction::ToDevice,
            (None, Some(_)) => Direction::ToHost,
            _ => Direction::Local,
        };
        let mut carriage = Carriage::new(channel, direction, [rect.between(from.address, to.address)]);
        carriage.batch.reads_outside = from.host.is_some();
        carriage.batch.writes_outside = to.host.is_some();
        let on_host = from.host.zip(to.host).map(|(from, to)| rect.between(from, to));
        Self { channel: channel.clone(), carriage, on_host, plan: (Plan::Direct, ""), _regions: [from, to] }
    }
}

impl Work for LocalCopy {
    fn subject(&self) -> Subject<'_> {
        Plan::subject(self.plan, "copy", self.carriage.len())
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        match self
            .on_host
            .and_then(|rect| plain_route(&self.channel.mover.terms, rect.len(), readiness, &mut self.plan))
        {
            Some(route) => Ok(route),
            None => self.carriage.route(&self.channel, readiness),
        }
    }

    fn repeats(&self) -> bool {
        true
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        // SAFETY: this work keeps both regions.
        unsafe { self.carriage.submit(&self.channel, encoder) }
    }

    fn run(&mut self) -> Result<()> {
        // SAFETY: as above.
        self.on_host.inspect(|rect| unsafe { rect.copy_on_host() });
        Ok(())
    }
}

/// The host's route for work on `len` bytes that it can reach, unless the device should do it.
pub(crate) fn plain_route(
    terms: &Terms,
    len: usize,
    readiness: Readiness,
    chosen: &mut (Plan, &'static str),
) -> Option<Route> {
    let settled = readiness == Readiness::Ready;
    let request = Request { len, reach: Reach::Both, settled, all_on_host: true };
    let route = if len <= terms.costs.inline_up_to { Route::Inline } else { Route::Thread };
    *chosen = terms.plan(request);
    (chosen.0 == Plan::Plain).then_some(route)
}
