//! What tools are told of a call or a command.

bitflags::bitflags! {
    /// What a tool asks for. The bits are those of `include/ochre_tool.h`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Interests: u32 {
        /// Records of [`Topic::Call`].
        const CALL = ochre_tool::CALL;
        /// Records of [`Topic::Kernel`].
        const KERNEL = ochre_tool::KERNEL;
        /// Records of [`Topic::Transfer`].
        const TRANSFER = ochre_tool::TRANSFER;
        /// Records of [`Topic::Other`].
        const OTHER = ochre_tool::OTHER;
        /// That no two kernels of a device run at once.
        const SERIAL = ochre_tool::SERIAL;
    }
}

impl Interests {
    /// The interests that concern single commands.
    pub const COMMANDS: Self = Self::all().difference(Self::CALL);
}

/// What a record is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// A call from the application.
    Call,
    /// A kernel's launch.
    Kernel,
    /// A read, write, copy or fill.
    Transfer,
    /// Any other command, a piece of a transfer, or the making of a kernel's code.
    Other,
}

impl Topic {
    pub(crate) const ALL: [Self; 4] = [Self::Call, Self::Kernel, Self::Transfer, Self::Other];
}

impl From<Topic> for Interests {
    fn from(topic: Topic) -> Self {
        match topic {
            Topic::Call => Self::CALL,
            Topic::Kernel => Self::KERNEL,
            Topic::Transfer => Self::TRANSFER,
            Topic::Other => Self::OTHER,
        }
    }
}

/// Why an event failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The application gave this user event a negative status.
    User(i32),
    /// An event that the command waited for failed, so it touched no memory.
    Dependency,
    /// The device could not carry the command out.
    Device,
}

/// What work says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// What kind of thing it is.
    pub topic: Topic,
    /// The call's or the kernel's name, or a word such as `read`.
    pub name: &'a str,
    /// The bytes that a transfer moves.
    pub bytes: usize,
    /// A transfer's path or a launch's variant, or nothing.
    pub path: &'a str,
    /// Why that path was chosen, or a launch's sizes, or nothing.
    pub reason: &'a str,
}

impl<'a> Subject<'a> {
    /// Something that moves no bytes.
    pub const fn new(topic: Topic, name: &'a str) -> Self {
        Self { topic, name, bytes: 0, path: "", reason: "" }
    }
}

/// The part of the machine that carried out a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A thread of the host, or nothing.
    Host,
    /// The device's ring with this number.
    Ring(u32),
    /// The device's copy engine with this number.
    Engine(u32),
}

/// The beginning or the end of a call or a command.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// What it is.
    pub subject: Subject<'a>,
    /// This is its end. Each ID has one beginning, and then one end.
    pub ends: bool,
    /// The correlation ID, which is never 0.
    pub id: u64,
    /// The ID of the call that it began in, or 0.
    pub cause: u64,
    /// A command's device.
    pub device: &'a str,
    /// The number of a command's queue, or 0 for the runtime's own.
    pub queue: u64,
    /// Where a command that has ended ran.
    pub unit: Unit,
    /// What a call that has ended returns.
    pub code: i32,
    /// Why a command that has ended failed.
    pub failure: Option<Failure>,
    /// When it began to run. In a command's first record, when it was enqueued.
    pub started: u64,
    /// When it ended.
    pub ended: u64,
}
