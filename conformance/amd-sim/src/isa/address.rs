//! The address that each lane of a memory instruction accesses, and the address spaces that it can be in.

use std::array;

use super::operand::Source;
use super::text::Text;
use super::wave::{FLAT_SCRATCH, LANES, PerLane, Wave};
use crate::device::cache::Caches;
use crate::device::memory::Bus;
use crate::setup::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::trap::{Result, Trap};

#[derive(Clone, Copy)]
pub enum Address {
    Global(u64),
    Local(u32),
    /// Scratch interleaves the words of `stride` lanes. `base` is this lane's first word.
    Private {
        base: u64,
        offset: u32,
        stride: u8,
    },
}

/// Global memory behind its caches, scratch, and the work-group's local memory (LDS).
pub struct AddressSpaces<'a, 'bus> {
    pub bus: &'a mut Bus<'bus>,
    pub caches: Caches<'a>,
    pub local: &'a mut [u8],
}

impl AddressSpaces<'_, '_> {
    /// A `coherent` read passes by the first-level cache.
    #[inline]
    pub fn read<const N: usize>(&mut self, address: Address, coherent: bool) -> Result<[u8; N]> {
        match address {
            Address::Global(address) => Ok(self.caches.read(self.bus.translate(address, false)?, coherent)),
            Address::Local(offset) => self.local(offset).copied(),
            Address::Private { base, offset, stride } => {
                let mut bytes = [0; N];
                for (byte, offset) in bytes.iter_mut().zip(u64::from(offset)..) {
                    *byte = self.bus.read(interleaved(base, offset, stride))?;
                }
                Ok(bytes)
            }
        }
    }

    #[inline]
    pub fn write<const N: usize>(&mut self, address: Address, bytes: [u8; N]) -> Result<()> {
        match address {
            Address::Global(address) => {
                self.caches.write(self.bus.translate(address, true)?, bytes);
                Ok(())
            }
            Address::Local(offset) => {
                *self.local(offset)? = bytes;
                Ok(())
            }
            Address::Private { base, offset, stride } => {
                for (byte, offset) in bytes.into_iter().zip(u64::from(offset)..) {
                    self.bus.write(interleaved(base, offset, stride), byte)?;
                }
                Ok(())
            }
        }
    }

    /// Hardware ignores an access beyond the group's local memory. Here it traps, to expose a packet whose group
    /// segment size is too small.
    fn local<const N: usize>(&mut self, offset: u32) -> Result<&mut [u8; N]> {
        let size = self.local.len();
        (self.local.get_mut(offset as usize..).and_then(|rest| rest.first_chunk_mut())).ok_or_else(|| {
            Trap::Instruction(format!("an access at {offset} is outside {size} bytes of local memory"))
        })
    }
}

fn interleaved(base: u64, offset: u64, stride: u8) -> u64 {
    base + (offset & !3) * u64::from(stride) + (offset & 3)
}

/// How an instruction forms its addresses.
#[derive(Clone, Copy)]
pub enum Addressing {
    Flat {
        pointer: Source<u64>,
        constant: i64,
    },
    Global {
        pointer: Source<u64>,
        constant: i64,
    },
    /// A scalar pointer, and an offset in each lane.
    Based {
        base: Source<u64>,
        offset: Source<u32>,
        constant: i64,
    },
    Local {
        offset: Source<u32>,
        constant: u32,
    },
    /// An offset into the wave's private memory, in three parts.
    Scratch {
        lane_offset: Source<u32>,
        wave_offset: Source<u32>,
        constant: u32,
    },
    /// Through the scratch descriptor, the only kind of buffer that compute kernels use.
    Buffer {
        offset: Source<u32>,
        descriptor: usize,
        wave_offset: Source<u32>,
        constant: u32,
    },
}

impl Addressing {
    /// Takes the address operands of an instruction of this family. They start at the next operand,
    /// and any others come last.
    pub fn take(family: &str, text: &mut Text<'_>) -> Option<Self> {
        let constant = text.number("offset")?;
        Some(match family {
            "flat" => Self::Flat { pointer: text.source()?, constant },
            "global" => match text.operands.pop_back()? {
                "off" => Self::Global { pointer: text.source()?, constant },
                base => {
                    text.operands.push_front(base);
                    Self::Based { base: text.source()?, offset: text.source()?, constant }
                }
            },
            "ds" => Self::Local { offset: text.source()?, constant: constant as u32 },
            "buffer" => {
                text.flag("offen");
                let (offset, descriptor, wave_offset) =
                    (text.source()?, text.scalar_register()?, text.source()?);
                Self::Buffer { offset, descriptor, wave_offset, constant: constant as u32 }
            }
            "scratch" => Self::Scratch {
                lane_offset: text.source()?,
                wave_offset: text.source()?,
                constant: constant as u32,
            },
            _ => return None,
        })
    }

    pub fn addresses(&self, wave: &Wave) -> PerLane<Address> {
        let private = |base: u64, lane: usize, offset, stride| Address::Private {
            base: base + 4 * (wave.half * LANES + lane) as u64,
            offset,
            stride,
        };
        match *self {
            Self::Global { pointer, constant } => {
                pointer.row(wave).map(|pointer| Address::Global(pointer.wrapping_add_signed(constant)))
            }
            Self::Based { base, offset, constant } => {
                let base = base.scalar(wave).wrapping_add_signed(constant);
                offset.row(wave).map(|offset| Address::Global(base.wrapping_add(offset.into())))
            }
            Self::Local { offset, constant } => {
                offset.row(wave).map(|at| Address::Local(at.wrapping_add(constant)))
            }
            Self::Flat { pointer, constant } => {
                let pointers = pointer.row(wave);
                array::from_fn(|lane| {
                    let address = pointers[lane].wrapping_add_signed(constant);
                    match pointers[lane] & !0xffff_ffff {
                        LOCAL_APERTURE => Address::Local(address as u32),
                        PRIVATE_APERTURE => {
                            private(wave.pair(FLAT_SCRATCH), lane, address as u32, wave.lanes as u8)
                        }
                        _ => Address::Global(address),
                    }
                })
            }
            Self::Scratch { lane_offset, wave_offset, constant } => {
                let (offsets, start) =
                    (lane_offset.row(wave), wave_offset.scalar(wave).wrapping_add(constant));
                let base = wave.pair(FLAT_SCRATCH);
                array::from_fn(|lane| {
                    private(base, lane, offsets[lane].wrapping_add(start), wave.lanes as u8)
                })
            }
            Self::Buffer { offset, descriptor, wave_offset, constant } => {
                let words = &wave.scalars[descriptor..][..4];
                let base = u64::from(words[0]) | u64::from(words[1] & 0xffff) << 32;
                let (base, stride) = (base + u64::from(wave_offset.scalar(wave)), 8 << (words[3] >> 21 & 3));
                let offsets = offset.row(wave);
                array::from_fn(|lane| private(base, lane, offsets[lane].wrapping_add(constant), stride))
            }
        }
    }
}
