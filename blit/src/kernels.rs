//! Launching the blit kernels of `kernels.cl`.

use std::sync::Arc;

use ochre_abi::{DeviceCode, Implicit, KernelInfo, Target};
use ochre_agent::{Agent, DevicePtr, Dispatch, Error, ErrorKind, Grid, Kernel, Result};
use ochre_events::PacketEncoder;

use crate::{Area, Rect};

/// The kernels for each target, from `build.rs`.
const COMPILED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.bin"));

/// The bytes that one work-item writes.
const CELL: usize = 16;
const GROUP: u32 = 256;
/// Room for either kernel's argument block.
const BLOCK: usize = 512;

/// A fill pattern, repeated and rotated so that byte `a % 128` belongs at address `a`.
pub(crate) type Pattern = [u8; 128];

pub(crate) struct BlitKernels {
    copy: Blit,
    fill: Blit,
    max_groups: [u32; 3],
}

struct Blit {
    kernel: Arc<dyn Kernel>,
    info: KernelInfo,
}

impl BlitKernels {
    pub fn load(agent: &dyn Agent) -> Result<Self> {
        let properties = agent.properties();
        let missing =
            || Error::new(ErrorKind::Refused, format!("no blit kernels for {:?}", properties.target));
        let compiled: Vec<(Target, DeviceCode)> = postcard::from_bytes(COMPILED).map_err(|_| missing())?;
        let runs_here = |target: &Target| match (target, &properties.target) {
            (Target::HostBaseline, Target::Host) | (Target::Nvidia { .. }, Target::Nvidia { .. }) => true,
            (built, wanted) => built == wanted,
        };
        let (_, code) = compiled.into_iter().find(|(target, _)| runs_here(target)).ok_or_else(missing)?;
        let mut blits =
            agent.load(&code)?.into_iter().zip(code.kernels).map(|(kernel, info)| Blit { kernel, info });
        let (copy, fill) = blits.next().zip(blits.next()).ok_or_else(missing)?;
        Ok(Self { copy, fill, max_groups: properties.max_groups })
    }

    /// The dispatches for a rectangle of this size.
    pub fn packets(&self, size: [usize; 3]) -> u32 {
        self.grid(size).parts().len() as u32
    }

    /// # Safety
    /// Both sides stay valid until the command ends.
    pub unsafe fn copy(&self, encoder: &mut PacketEncoder<'_>, rect: &Rect<DevicePtr>) -> Result<()> {
        let Rect { size, from, to } = rect;
        let pointers = [to.start.0, from.start.0];
        let sizes = [size[0], size[1], to.row_pitch, to.slice_pitch, from.row_pitch, from.slice_pitch];
        let arguments = pointers.iter().map(bytemuck::bytes_of).chain(sizes.iter().map(bytemuck::bytes_of));
        // SAFETY: the caller's promise.
        unsafe { self.copy.launch(encoder, self.grid(*size), arguments) }
    }

    /// # Safety
    /// The area stays valid until the command ends.
    pub unsafe fn fill(
        &self,
        encoder: &mut PacketEncoder<'_>,
        area: &Area<DevicePtr>,
        pattern: &Pattern,
    ) -> Result<()> {
        let Area { size, side } = area;
        let sizes = [size[0], size[1], side.row_pitch, side.slice_pitch];
        let arguments = [bytemuck::bytes_of(&side.start.0)]
            .into_iter()
            .chain(sizes.iter().map(bytemuck::bytes_of))
            .chain(pattern.chunks(CELL));
        // SAFETY: the caller's promise.
        unsafe { self.fill.launch(encoder, self.grid(*size), arguments) }
    }

    /// One work-item for each aligned cell that a row can touch, wherever it starts. Short rows share a group.
    fn grid(&self, [len, rows, slices]: [usize; 3]) -> Grid {
        let (cells, rows) = ((len + CELL - 1).div_ceil(CELL) as u64, rows as u64);
        let width = cells.next_power_of_two().min(GROUP.into());
        let height = rows.next_power_of_two().min(u64::from(GROUP) / width);
        Grid {
            dimensions: 3,
            offset: [0; 3],
            size: [cells.next_multiple_of(width), rows.next_multiple_of(height), slices as u64],
            group: [width as u32, height as u32, 1],
            max_groups: self.max_groups,
        }
    }
}

impl Blit {
    /// # Safety
    /// The memory that the arguments name stays valid until the command ends.
    unsafe fn launch<'a>(
        &self,
        encoder: &mut PacketEncoder<'_>,
        grid: Grid,
        arguments: impl Iterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let mut block = [0; BLOCK];
        for (info, bytes) in self.info.args.iter().zip(arguments) {
            block[info.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        let start = self.info.implicit_offset as usize;
        let block = &mut block[..start + size_of::<Implicit>()];
        for part in grid.parts() {
            let implicit = Implicit { guard: encoder.guard(), ..part.implicit };
            block[start..].copy_from_slice(bytemuck::bytes_of(&implicit));
            let dispatch = Dispatch {
                kernel: &self.kernel,
                groups: part.groups,
                group_size: part.group_size,
                dynamic_local: 0,
                arguments: block,
            };
            // SAFETY: the caller's promise; the transfer manager keeps the kernel.
            unsafe { encoder.dispatch(dispatch) }?;
        }
        Ok(())
    }
}
