//! Where work writes its packets.

use std::ops::Range;
use std::sync::Arc;
use std::{mem, slice};

use ochre_agent::{
    Agent, DevicePtr, Dispatch, Error, ErrorKind, Fences, Kernel, MAX_WAITS, MemoryCopy, Packet, Result,
    Ring, Scope, Signal, SignalKind,
};

/// The packets or copies of one command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// How many there are.
    pub packets: u32,
    /// They read memory that the host or a peer may have written, and so need a system-scope acquire.
    pub reads_outside: bool,
    /// They write memory that the host may read, and so need a system-scope release.
    pub writes_outside: bool,
    /// [`Work::stage`](crate::Work::stage) comes before them.
    pub stages: bool,
    /// [`Work::finish`](crate::Work::finish) completes their effect, so dependents must wait for it.
    pub finishes_on_host: bool,
}

/// Takes one command's packets. It sends them to the device, or records them for a command buffer.
pub struct PacketEncoder<'a>(Sink<'a>);

enum Sink<'a> {
    Device(Sender<'a>),
    Recording(&'a mut Vec<RecordedPacket>),
}

/// Sends packets to the device, and adds their waits, fences and signals.
pub(super) struct Sender<'a> {
    pub agent: &'a dyn Agent,
    pub target: Target<'a>,
    /// What has been sent so far.
    pub sent: &'a mut Packets,
    /// The packets still to come.
    pub left: u32,
    /// The acquire of the next packet, and the release of the last.
    pub fences: Fences,
    /// The kind of signal that the last packet gets, if it gets one.
    pub signal: Option<SignalKind>,
    /// The device address of a parked command's guard word.
    pub guard: Option<DevicePtr>,
}

#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Ring(&'a dyn Ring),
    Engine(u32),
}

/// A submission's packets, and the signals that they name.
#[derive(Default)]
pub(super) struct Packets {
    pub count: u32,
    /// It is lowered when the last packet completes. A submission on a ring may have none.
    pub signal: Option<Arc<dyn Signal>>,
    /// The first packet's signal, if the packets are timed.
    first_signal: Option<Arc<dyn Signal>>,
    /// The signals that the packets wait for.
    pub waits: Vec<Arc<dyn Signal>>,
}

impl Packets {
    pub fn waiting_for(waits: Vec<Arc<dyn Signal>>) -> Self {
        Self { waits, ..Self::default() }
    }

    /// When timed packets that have completed began and ended.
    pub fn span(&self) -> Option<Range<u64>> {
        let (first, last) = (self.first_signal.as_ref()?, self.signal.as_ref()?);
        let first_span = first.span()?;
        // Asking the driver is slow, and most commands have only one packet.
        let end = if Arc::ptr_eq(first, last) { first_span.end } else { last.span()?.end };
        Some(first_span.start..end)
    }
}

/// A packet that owns its parts.
pub(crate) enum RecordedPacket {
    Dispatch {
        kernel: Arc<dyn Kernel>,
        groups: [u32; 3],
        group_size: [u32; 3],
        dynamic_local: u32,
        arguments: Box<[u8]>,
    },
    Copy(MemoryCopy),
}

impl RecordedPacket {
    fn new(packet: Packet<'_>) -> Result<Self> {
        match packet {
            Packet::Dispatch(Dispatch { kernel, groups, group_size, dynamic_local, arguments }) => {
                let (kernel, arguments) = (kernel.clone(), arguments.into());
                Ok(Self::Dispatch { kernel, groups, group_size, dynamic_local, arguments })
            }
            Packet::Copy(copy) => Ok(Self::Copy(copy.clone())),
            _ => Err(Error::new(ErrorKind::Refused, "only kernels and copies are captured")),
        }
    }

    pub fn packet(&self) -> Packet<'_> {
        match *self {
            Self::Dispatch { ref kernel, groups, group_size, dynamic_local, ref arguments } => {
                Packet::Dispatch(Dispatch { kernel, groups, group_size, dynamic_local, arguments })
            }
            Self::Copy(ref copy) => Packet::Copy(copy),
        }
    }
}

impl<'a> PacketEncoder<'a> {
    pub(crate) fn recording_to(packets: &'a mut Vec<RecordedPacket>) -> Self {
        Self(Sink::Recording(packets))
    }

    pub(crate) fn is_timed(&self) -> bool {
        matches!(&self.0, Sink::Device(sender) if sender.is_timed())
    }

    /// The value for a kernel's `Implicit::guard`: the address of the guard word if the command is
    /// being parked, and otherwise 0.
    pub fn guard(&self) -> u64 {
        match &self.0 {
            Sink::Device(Sender { guard: Some(guard), .. }) => guard.0,
            _ => 0,
        }
    }

    /// Launches a kernel.
    ///
    /// # Safety
    /// The work keeps the kernel, and the memory that it touches, alive until it is dropped.
    pub unsafe fn dispatch(&mut self, dispatch: Dispatch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.send(Packet::Dispatch(dispatch)) }
    }

    /// Copies, on the ring or the engine that the route named.
    ///
    /// # Safety
    /// The work keeps both ranges alive until it is dropped.
    pub unsafe fn copy(&mut self, copy: &MemoryCopy) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.send(Packet::Copy(copy)) }
    }

    /// # Safety
    /// The work keeps what the packet names alive until it is dropped.
    #[inline]
    pub(crate) unsafe fn send(&mut self, packet: Packet<'_>) -> Result<()> {
        match &mut self.0 {
            // SAFETY: the caller's promise, and the command keeps its work until it has retired.
            Sink::Device(sender) => unsafe { sender.send(packet) },
            Sink::Recording(packets) => {
                packets.push(RecordedPacket::new(packet)?);
                Ok(())
            }
        }
    }
}

impl<'a> Sender<'a> {
    /// Writes the waits, and returns the encoder for the work's own packets.
    #[inline]
    pub fn begin(mut self) -> Result<PacketEncoder<'a>> {
        if let Target::Ring(ring) = self.target
            && (self.left == 0 || !self.sent.waits.is_empty())
        {
            self.write_barriers(ring)?;
        }
        Ok(PacketEncoder(Sink::Device(self)))
    }

    /// Makes the ring wait for the submission's signals. If the work has no packets of its own, the
    /// last barrier packet has the fences and the completion signal.
    fn write_barriers(&mut self, ring: &dyn Ring) -> Result<()> {
        let waits = self.sent.waits.clone();
        let mut barriers = waits.chunks(MAX_WAITS);
        let ends_with_barrier = self.left == 0 && (self.fences != Fences::NONE || self.signal.is_some());
        let last = ends_with_barrier.then(|| barriers.next_back().unwrap_or_default());
        for waits in barriers {
            // SAFETY: the submission keeps the signals.
            unsafe { ring.submit(Packet::Barrier(waits), Fences::NONE, None) }?;
            self.sent.count += 1;
        }
        if let Some(waits) = last {
            // SAFETY: as above.
            unsafe { self.send(Packet::Barrier(waits)) }?;
        }
        Ok(())
    }

    fn is_timed(&self) -> bool {
        self.signal.is_some_and(|kind| kind.timed)
    }

    /// # Safety
    /// What the packet names lives until the submission has retired.
    unsafe fn send(&mut self, packet: Packet<'_>) -> Result<()> {
        let is_last = self.left <= packet.size();
        // Each copy on an engine has a signal, for the next to wait on.
        let completes = is_last || matches!(self.target, Target::Engine(_));
        let starts_timing = self.is_timed() && self.sent.first_signal.is_none();
        let signal = match self.signal {
            Some(kind) if completes || starts_timing => Some(self.agent.signal(kind)?),
            _ => None,
        };
        match (self.target, packet, &signal) {
            (Target::Ring(ring), ..) => {
                let release =
                    if is_last { self.fences.release } else { self.fences.release.min(Scope::Agent) };
                // SAFETY: the caller's promise; the submission keeps the signal.
                unsafe { ring.submit(packet, Fences { release, ..self.fences }, signal.as_ref()) }?;
                self.fences.acquire = self.fences.acquire.min(Scope::Agent);
            }
            (Target::Engine(engine), Packet::Copy(copy), Some(signal)) => {
                // Copies keep no order of their own (R14). The first waits for the dependencies, and
                // each later one for the copy before it.
                let waits = match &self.sent.signal {
                    Some(previous) => slice::from_ref(previous),
                    None => &self.sent.waits[..],
                };
                // SAFETY: the caller's promise; the submission keeps all the signals.
                unsafe { self.agent.copy(engine, copy, waits, signal) }?;
            }
            _ => return Err(Error::new(ErrorKind::Refused, "an engine only copies")),
        }
        self.left = self.left.saturating_sub(packet.size());
        self.sent.count += packet.size();
        if starts_timing {
            self.sent.first_signal = signal.clone();
        }
        if completes && let Some(previous) = mem::replace(&mut self.sent.signal, signal) {
            self.sent.waits.push(previous);
        }
        Ok(())
    }
}
