//! A run of commands whose packets are captured once, and replayed as one command (R19).

use std::sync::Arc;

use ochre_agent::{Copy, Dispatch, Kernel, Packet, Recording, Result};
use ochre_sync::Mutex;

use crate::{Batch, Device, Order, Port, Route, Subject, Topic, Work, rules};

/// Captured packets for one device. Any of its queues can replay them, also several at once.
pub struct Segment {
    tape: Vec<Taped>,
    /// The same packets in the device's own form, if it has one.
    recording: Option<Arc<dyn Recording>>,
    batch: Batch,
    /// They keep what the packets name.
    _works: Mutex<Vec<Box<dyn Work>>>,
}

/// A packet that owns its parts.
pub(crate) enum Taped {
    Dispatch { kernel: Arc<dyn Kernel>, shape: [[u32; 3]; 2], dynamic_local: u32, arguments: Box<[u8]> },
    Copy(Copy),
}

impl Taped {
    pub fn dispatch(Dispatch { kernel, groups, group_size, dynamic_local, arguments }: Dispatch<'_>) -> Self {
        let (kernel, arguments) = (kernel.clone(), arguments.into());
        Self::Dispatch { kernel, shape: [groups, group_size], dynamic_local, arguments }
    }

    fn packet(&self) -> Packet<'_> {
        match self {
            &Self::Dispatch { ref kernel, shape: [groups, group_size], dynamic_local, ref arguments } => {
                Packet::Dispatch(Dispatch { kernel, groups, group_size, dynamic_local, arguments })
            }
            Self::Copy(copy) => Packet::Copy(copy),
        }
    }
}

/// Work that is known to be nothing but ring packets, the same each time.
pub struct Repeatable {
    work: Box<dyn Work>,
    batch: Batch,
}

impl Repeatable {
    /// The work, if it can be captured.
    pub fn of(mut work: Box<dyn Work>) -> Option<Self> {
        let batch = match work.repeats().then(|| work.route(Order::Pending))?.ok()? {
            Route::Ring(batch) => batch,
            Route::Nothing => Batch::default(),
            _ => return None,
        };
        Some(Self { work, batch })
    }

    /// How many packets it has.
    pub fn packets(&self) -> u32 {
        self.batch.packets
    }
}

impl Segment {
    /// Captures work for `device`, of at most its `segment_packets` in all.
    pub fn new(device: &Device, parts: Vec<Repeatable>) -> Result<Arc<Self>> {
        let (mut tape, mut works, mut all) = (Vec::new(), Vec::new(), Batch::default());
        for Repeatable { mut work, batch } in parts {
            work.submit(&mut Port::taping(&mut tape))?;
            works.push(work);
            // The first packet acquires for all of them, and the last releases.
            all.reads_outside |= batch.reads_outside && rules::holds(19);
            all.writes_outside |= batch.writes_outside && rules::holds(19);
        }
        let packets: Vec<_> = tape.iter().map(Taped::packet).collect();
        let recording = if packets.is_empty() { None } else { device.agent().record(&packets)? };
        all.packets = recording.as_ref().map_or(tape.len() as u32, |recording| recording.packets());
        Ok(Arc::new(Self { tape, recording, batch: all, _works: Mutex::new(works) }))
    }

    /// One replay.
    pub fn replay(self: &Arc<Self>) -> Box<dyn Work> {
        Box::new(Replay(self.clone()))
    }
}

struct Replay(Arc<Segment>);

impl Work for Replay {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "replay")
    }

    fn route(&mut self, order: Order) -> Result<Route> {
        Ok(match self.0.batch {
            Batch { packets: 0, .. } => Route::Nothing,
            // Captured arguments name no guard word, so they cannot be parked (R3).
            _ if order == Order::Gated => Route::Wait,
            batch => Route::Ring(batch),
        })
    }

    fn submit(&mut self, port: &mut Port<'_>) -> Result<()> {
        // Only a recording's last packet has a signal, and so a time.
        let usable =
            self.0.recording.as_ref().filter(|recording| recording.packets() == 1 || !port.is_timed());
        // SAFETY: the segment keeps the recording, and the work that keeps all else.
        unsafe {
            match usable {
                Some(recording) => port.send(Packet::Replay(recording)),
                None => self.0.tape.iter().try_for_each(|taped| port.send(taped.packet())),
            }
        }
    }
}
