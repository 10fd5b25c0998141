//! The ways in which the device refuses what it is given.

use std::fmt;

pub type Result<T> = std::result::Result<T, Trap>;

#[derive(Debug)]
pub enum Trap {
    /// The address is not mapped on this GPU, or not for writing.
    Memory { address: u64, write: bool },
    /// An instruction that is unknown, or that cannot be carried out.
    Instruction(String),
    /// A malformed or unknown packet.
    Packet(String),
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory { address, write: true } => write!(f, "forbidden write to {address:#x}"),
            Self::Memory { address, write: false } => write!(f, "forbidden read of {address:#x}"),
            Self::Instruction(reason) | Self::Packet(reason) => f.write_str(reason),
        }
    }
}
