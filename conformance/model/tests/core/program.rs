//! Random programs, and what they must do.
//!
//! A command waits for exactly the earlier live commands that it conflicts with, so every legal
//! schedule gives the result of running the live commands in sequence.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use ochre_runtime::{Area, Buffer, HostPtr, Offset, Operation, QueueOptions, Rect, Side};

use crate::rig::{Base, Commands, Parts, copying, filling, mixed, noise};

/// Memory 0 is the application's. The others are buffers.
pub const MEMORIES: usize = 4;
pub const SIZE: usize = 20_000;
pub const ROUNDS: usize = 3;
pub const GATES: usize = 4;
/// In each round, this gate fails once all the round's commands are enqueued.
pub const FAILING_GATE: usize = 0;
/// This one opens after that, and the others at any time. A kernel that will fail waits for it, so that it dooms the same
/// commands in every schedule.
pub const LAST_GATE: usize = 1;

#[derive(Clone, Debug)]
pub struct Span {
    pub memory: usize,
    pub bytes: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// A read, a write or a copy, by which sides are buffers.
    Transfer {
        from: usize,
        to: usize,
        rect: Rect,
    },
    Fill {
        to: Span,
        pattern: Vec<u8>,
    },
    /// On sub-buffers.
    Kernel {
        to: Span,
        from: Span,
        add: u8,
        mixer: Mixer,
    },
    /// A native kernel that changes a sub-buffer or the application's memory.
    Call {
        to: Span,
        add: u8,
    },
    /// Maps a range, and either copies it to the application's memory or changes it.
    Map {
        mapped: Span,
        copy_to: Option<Span>,
        add: u8,
    },
    Migrate {
        span: Span,
        to_host: bool,
    },
    Marker {
        barrier: bool,
    },
}

/// Which launch does a kernel's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mixer {
    Itself,
    /// A child, behind a user event that another child sets.
    Child,
    /// The same, but that user event fails.
    FailingChild,
}

#[derive(Debug)]
pub struct Node {
    pub action: Action,
    pub round: usize,
    pub queue: usize,
    pub after: Vec<usize>,
    pub gate: Option<usize>,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Runs,
    /// It fails with its round's gate, or with a kernel whose child fails.
    Doomed,
    /// It names a command that has failed already.
    Stillborn,
}

pub struct Program {
    /// Each queue's device and options.
    pub queues: Vec<(usize, QueueOptions)>,
    pub nodes: Vec<Node>,
    pub initial: Vec<Vec<u8>>,
    expected: Vec<Vec<u8>>,
}

impl Program {
    pub fn random(random: &mut Rng, devices: usize) -> Self {
        let queue = |random: &mut Rng| {
            (
                random.usize(..devices),
                QueueOptions {
                    in_order: random.u8(..4) > 0,
                    profiling: random.u8(..4) == 0,
                    ..QueueOptions::DEFAULT
                },
            )
        };
        let queues: Vec<_> = (0..random.usize(1..6)).map(|_| queue(random)).collect();
        let initial: Vec<_> = (0..MEMORIES).map(|_| noise(SIZE, random.u64(..))).collect();
        let mut program = Self { queues, nodes: Vec::new(), expected: initial.clone(), initial };
        for round in 0..ROUNDS {
            (0..random.usize(1..30)).for_each(|_| program.add(random, round));
        }
        program
    }

    /// Compares a memory with the reference, and lists the commands that write its first wrong byte.
    pub fn check(&self, memory: usize, got: &[u8]) {
        let Some(byte) = got.iter().zip(&self.expected[memory]).position(|(got, expected)| got != expected)
        else {
            return;
        };
        let writes = |node: &Node| {
            node.action.spans().1.is_some_and(|to| to.memory == memory && to.bytes.contains(&byte))
        };
        let writers = self.nodes.iter().enumerate().filter(|(_, node)| writes(node));
        let writers: Vec<_> = writers.map(|(index, node)| format!("{index}: {node:?}")).collect();
        panic!("byte {byte} of memory {memory} is wrong; queues {:?}\n{}", self.queues, writers.join("\n"));
    }

    fn add(&mut self, random: &mut Rng, round: usize) {
        let (mut action, queue) = (Action::random(random), random.usize(..self.queues.len()));
        if let Action::Kernel { mixer: mixer @ Mixer::Child, .. } = &mut action
            && random.u8(..4) == 0
        {
            *mixer = Mixer::FailingChild;
        }
        let in_order = self.queues[queue].1.in_order;
        let conflicts = |earlier: &Node| {
            earlier.fate == Fate::Runs
                && !(in_order && earlier.queue == queue)
                && earlier.action.conflicts(&action)
        };
        let mut after: Vec<_> =
            (0..self.nodes.len()).filter(|&index| conflicts(&self.nodes[index])).collect();
        if !self.nodes.is_empty() && random.u8(..6) == 0 {
            after.push(random.usize(..self.nodes.len()));
        }
        let any_gate = (random.u8(..6) == 0).then(|| [FAILING_GATE, 2, 3][random.usize(..3)]);
        let gate = if action.fails() { Some(LAST_GATE) } else { any_gate };
        let joins = matches!(action, Action::Marker { .. }) && after.is_empty() && gate.is_none();
        let mut node = Node { action, round, queue, after, gate, fate: Fate::Runs };
        let follows = |earlier: &&Node| {
            earlier.queue == queue
                && (in_order || joins || matches!(earlier.action, Action::Marker { barrier: true }))
        };
        let named = || node.after.iter().map(|&index| &self.nodes[index]);
        let doomed = |earlier: &Node| earlier.fate == Fate::Doomed && earlier.round == round;
        let stillborn = named().any(|earlier| earlier.fate != Fate::Runs && !doomed(earlier));
        let fails_later = matches!(gate, Some(FAILING_GATE | LAST_GATE))
            || named().chain(self.nodes.iter().filter(follows)).any(doomed);
        node.fate = match (stillborn, fails_later) {
            // Whether such a command passes the second failure on is left open, so none is made.
            (true, true) => return,
            (true, false) => Fate::Stillborn,
            (false, true) => Fate::Doomed,
            (false, false) => Fate::Runs,
        };
        if node.fate == Fate::Runs {
            node.action.apply(&mut self.expected);
        }
        self.nodes.push(node);
    }
}

impl Action {
    /// The operation for an action that can be recorded, and for any other one nothing.
    pub fn operation(&self, queue: &Commands, host: HostPtr, buffers: &[Arc<Buffer>]) -> Operation {
        let end = |memory: usize| {
            memory.checked_sub(1).map_or(Base::Host(host), |index| Base::from(&buffers[index]))
        };
        let view = |span: Span| buffers[span.memory - 1].view(span.bytes);
        match self.clone() {
            Self::Transfer { from, to, rect } => copying(end(from), end(to), rect),
            Self::Fill { to, pattern } => filling(end(to.memory), to.bytes, &pattern),
            Self::Kernel { to, from, add, mixer: Mixer::Itself } => queue.mixing(&view(to), &view(from), add),
            Self::Kernel { to, from, add, .. } => {
                queue.mixing_in_child(&view(to), &view(from), add, self.fails())
            }
            _ => Operation::NOTHING,
        }
    }

    /// Whether it fails by itself once it runs.
    pub fn fails(&self) -> bool {
        matches!(self, Self::Kernel { mixer: Mixer::FailingChild, .. })
    }

    pub fn random(random: &mut Rng) -> Self {
        let len = 1 + [random.usize(..20), random.usize(..700), random.usize(..SIZE - 1)][random.usize(..3)];
        let (buffer, add) = (random.usize(1..MEMORIES), random.u8(..));
        let other = 1 + (buffer + random.usize(..MEMORIES - 2)) % (MEMORIES - 1);
        let span = |random: &mut Rng, memory| {
            let start = random.usize(..=SIZE - len);
            Span { memory, bytes: start..start + len }
        };
        let transfer =
            |random: &mut Rng, from, to| Self::Transfer { from, to, rect: random_rect(random, len) };
        match random.u8(..16) {
            0..3 => transfer(random, 0, buffer),
            3..6 => transfer(random, buffer, 0),
            6 => transfer(random, buffer, other),
            7 => Self::Fill { to: span(random, buffer), pattern: noise(1 << random.u8(..8), add.into()) },
            choice @ 8..11 => {
                let mixer = if choice == 8 { Mixer::Child } else { Mixer::Itself };
                Self::Kernel { to: span(random, buffer), from: span(random, other), add, mixer }
            }
            11 => {
                let memory = random.usize(..MEMORIES);
                Self::Call { to: span(random, memory), add }
            }
            12 | 13 => Self::Map {
                mapped: span(random, buffer),
                copy_to: random.bool().then(|| span(random, 0)),
                add,
            },
            14 => Self::Migrate { span: span(random, buffer), to_host: random.bool() },
            _ => Self::Marker { barrier: random.bool() },
        }
    }

    /// What it only reads, and what it writes.
    fn spans(&self) -> (Option<Span>, Option<Span>) {
        match self.clone() {
            Self::Transfer { from, to, rect } => {
                let span = |memory, side: Side| {
                    Some(Span { memory, bytes: Area { size: rect.size, side }.byte_range() })
                };
                (span(from, rect.from), span(to, rect.to))
            }
            Self::Fill { to, .. } | Self::Call { to, .. } | Self::Map { mapped: to, copy_to: None, .. } => {
                (None, Some(to))
            }
            Self::Kernel { to, from, .. } | Self::Map { mapped: from, copy_to: Some(to), .. } => {
                (Some(from), Some(to))
            }
            Self::Migrate { span, .. } => (Some(span), None),
            Self::Marker { .. } => (None, None),
        }
    }

    pub fn conflicts(&self, other: &Self) -> bool {
        let overlap = |a: &Option<Span>, b: &Option<Span>| {
            let both = a.as_ref().zip(b.as_ref());
            both.is_some_and(|(a, b)| {
                a.memory == b.memory && a.bytes.start < b.bytes.end && b.bytes.start < a.bytes.end
            })
        };
        let ((reads, writes), (others_read, others_write)) = (self.spans(), other.spans());
        overlap(&writes, &others_write) || overlap(&writes, &others_read) || overlap(&reads, &others_write)
    }

    fn apply(&self, memories: &mut [Vec<u8>]) {
        let (from, Some(to)) = self.spans() else { return };
        let source = from.map(|from| memories[from.memory][from.bytes].to_vec()).unwrap_or_default();
        let target = &mut memories[to.memory][to.bytes];
        match self {
            Self::Transfer { rect: Rect { size: [len, rows, slices], from, to }, .. } => {
                for (row, slice) in (0..*slices).flat_map(|slice| (0..*rows).map(move |row| (row, slice))) {
                    let at = |side: &Side| row * side.row_pitch + slice * side.slice_pitch;
                    target[at(to)..][..*len].copy_from_slice(&source[at(from)..][..*len]);
                }
            }
            Self::Fill { pattern, .. } => {
                target.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, &value)| *byte = value)
            }
            Self::Kernel { add, .. } => target.copy_from_slice(&mixed(target, &source, *add)),
            Self::Map { copy_to: Some(_), .. } => target.copy_from_slice(&source),
            Self::Call { add, .. } | Self::Map { add, .. } => scramble(target, *add),
            Self::Migrate { .. } | Self::Marker { .. } => {}
        }
    }
}

/// What host code does to bytes.
pub fn scramble(bytes: &mut [u8], add: u8) {
    for byte in bytes {
        *byte = byte.wrapping_mul(5).wrapping_add(add);
    }
}

/// Mostly one run of `len` bytes; otherwise a rectangle with gaps.
fn random_rect(random: &mut Rng, len: usize) -> Rect {
    let (size, gap) = match random.u8(..4) {
        0 => ([1 + len % 900, random.usize(1..5), random.usize(1..4)], 200),
        _ => ([len, 1, 1], 0),
    };
    let mut side = || {
        let row_pitch = size[0] + random.usize(..=gap) * random.usize(..2);
        let side =
            Side { start: Offset(0), row_pitch, slice_pitch: row_pitch * (size[1] + random.usize(..2)) };
        Side { start: Offset(random.usize(..=SIZE - side.span(size).end.0)), ..side }
    };
    Rect { size, from: side(), to: side() }
}
