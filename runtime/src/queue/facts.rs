//! The facts of one launch, which decide the variant that it runs.

use std::mem::offset_of;
use std::ops::Range;

use ochre_abi::{
    ArgInfo, ArgKind, ArgumentFact, Facts, ImageArgument, KernelInfo, MAX_KNOWN_SIZE, POINTER_ALIGN,
    RangeFacts,
};
use ochre_agent::Grid;
use smallvec::SmallVec;

use crate::program::Argument;

/// All that a variant could assume about a launch. `block` holds its arguments as the device will see them.
pub(super) fn of_launch(kernel: &KernelInfo, arguments: &[Argument], block: &[u8], grid: &Grid) -> Facts {
    let bytes = |parameter: &ArgInfo| &block[parameter.offset as usize..][..parameter.size as usize];
    let address = |parameter: &ArgInfo| bytes(parameter).try_into().map_or(0, u64::from_ne_bytes);
    let all = || arguments.iter().zip(&kernel.args);
    let spans: SmallVec<[_; 12]> =
        all().map(|(argument, parameter)| span(argument, || address(parameter))).collect();
    let fact =
        |(index, (argument, parameter)): (usize, (&Argument, &ArgInfo))| match (argument, parameter.kind) {
            (Argument::Image { .. }, _) => {
                ArgumentFact::value(&bytes(parameter)[offset_of!(ImageArgument, order)..][..2])
            }
            (Argument::Value(value), kind) if parameter.is_integer || kind == ArgKind::Sampler => {
                ArgumentFact::value(value)
            }
            (_, ArgKind::Global | ArgKind::Constant) => {
                let own = &spans[index];
                let overlaps = |(at, other): (usize, &Range<u64>)| {
                    at != index && own.start < other.end && other.start < own.end
                };
                ArgumentFact::Pointer {
                    is_distinct: !spans.iter().enumerate().any(overlaps),
                    is_aligned: address(parameter).is_multiple_of(POINTER_ALIGN),
                }
            }
            _ => ArgumentFact::Unknown,
        };
    Facts { arguments: all().enumerate().map(fact).collect(), range: of_range(grid) }
}

/// The device addresses that a kernel may reach through a pointer argument. An image needs none, since the compiler
/// takes no pointer to be distinct in a kernel that uses one.
fn span(argument: &Argument, address: impl FnOnce() -> u64) -> Range<u64> {
    match argument {
        Argument::Buffer { buffer, offset, .. } => {
            let start = address() - *offset as u64;
            start..start.saturating_add(buffer.len() as u64)
        }
        Argument::Pointer { address, .. } if address.addr() == 0 => 0..0,
        // The kernel may go backwards from the pointer too.
        Argument::Pointer { allocation, .. } => {
            let whole = allocation.upgrade().and_then(|buffer| Some((buffer.pointer().ok()?, buffer.len())));
            whole.map_or(0..u64::MAX, |(start, len)| start.addr() as u64..(start.addr() + len) as u64)
        }
        _ => 0..0,
    }
}

fn of_range(grid: &Grid) -> Option<RangeFacts> {
    let is_plain = grid.offset == [0; 3]
        && grid.size.iter().all(|&size| size <= MAX_KNOWN_SIZE.into())
        && grid.whole().is_some();
    let size = grid.size.map(|size| Some(size as u32));
    is_plain.then_some(RangeFacts { dimensions: grid.dimensions, group: grid.group, size })
}
