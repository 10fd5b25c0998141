//! A run of commands whose packets are captured once, and replayed as one command (R19).

use std::sync::Arc;

use ochre_agent::{Packet, Recording, Result};
use ochre_os::Mutex;

use super::{Device, Readiness, Route, Work};
use crate::device::RecordedPacket;
use crate::{Batch, PacketEncoder, Subject, Topic};

/// Captured packets for one device. Any of its queues can replay them, also several at once.
pub struct Segment {
    packets: Vec<RecordedPacket>,
    /// The same packets in the device's own form, if it has one.
    recording: Option<Arc<dyn Recording>>,
    batch: Batch,
    /// They keep what the packets name. The lock is never taken, and only makes the segment `Sync`.
    _works: Mutex<Vec<Box<dyn Work>>>,
}

/// Work that is known to be nothing but ring packets, the same each time.
pub struct Repeatable {
    work: Box<dyn Work>,
    batch: Batch,
}

impl Repeatable {
    /// The work, if it can be captured.
    pub fn of(mut work: Box<dyn Work>) -> Option<Self> {
        if !work.repeats() {
            return None;
        }
        let batch = match work.route(Readiness::OnDevice).ok()? {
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
        let (mut packets, mut works, mut batch) = (Vec::new(), Vec::new(), Batch::default());
        for mut part in parts {
            part.work.encode(&mut PacketEncoder::recording_to(&mut packets))?;
            works.push(part.work);
            // The first packet acquires for all of them, and the last releases.
            batch.reads_outside |= part.batch.reads_outside;
            batch.writes_outside |= part.batch.writes_outside;
        }
        let borrowed: Vec<_> = packets.iter().map(RecordedPacket::packet).collect();
        let recording = if borrowed.is_empty() { None } else { device.agent().record(&borrowed)? };
        batch.packets = recording.as_ref().map_or(packets.len() as u32, |recording| recording.packets());
        Ok(Arc::new(Self { packets, recording, batch, _works: Mutex::new(works) }))
    }

    /// The work of one replay.
    pub fn replay(self: &Arc<Self>) -> Box<dyn Work> {
        Box::new(Replay(self.clone()))
    }
}

struct Replay(Arc<Segment>);

impl Work for Replay {
    fn subject(&self) -> Subject<'_> {
        Subject::new(Topic::Other, "replay")
    }

    fn route(&mut self, readiness: Readiness) -> Result<Route> {
        Ok(match self.0.batch {
            Batch { packets: 0, .. } => Route::Nothing,
            // Captured arguments name no guard word, so they cannot be parked (R3).
            _ if readiness == Readiness::Blocked => Route::Wait,
            batch => Route::Ring(batch),
        })
    }

    fn encode(&mut self, encoder: &mut PacketEncoder<'_>) -> Result<()> {
        let segment = &self.0;
        // A timed command needs a signal on its first packet, and a recording has one only on its last.
        let recording =
            segment.recording.as_ref().filter(|recording| recording.packets() == 1 || !encoder.is_timed());
        if let Some(recording) = recording {
            // SAFETY: the segment keeps the recording, and the works that keep what it names.
            return unsafe { encoder.send(Packet::Replay(recording)) };
        }
        for packet in &segment.packets {
            // SAFETY: as above.
            unsafe { encoder.send(packet.packet()) }?;
        }
        Ok(())
    }
}
