//! The commands that can be enqueued or recorded, and the checks that make one.
//!
//! An operation is large. The functions that make and lower one are always inlined, because moving its
//! parts from call to call would add a tenth to the cost of a small transfer on the CPU.

use std::sync::Arc;

use ochre_agent::HostPtr;
use ochre_blit::Area;
use smallvec::{SmallVec, smallvec};

use crate::code::KernelCode;
use crate::error::{Result, reject, require};
use crate::memory::{Buffer, BufferArea, HostArea, ImageRegion};
use crate::program::{Arguments, Kernel, NdRange, RangeRequest, local_memory};

/// What a command does. It has been checked, and keeps its memory objects alive.
#[derive(Clone)]
pub struct Operation(pub(super) Kind);

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a box would cost every launch an allocation")]
pub(super) enum Kind {
    Nothing,
    /// The two operands have the same size, and are not empty.
    Copy {
        from: Operand,
        to: Operand,
    },
    /// The operand is not empty. It is one row of bytes, or pixels that each have the pattern's size.
    Fill {
        to: Operand,
        pattern: Pattern,
    },
    Launch {
        code: Arc<KernelCode>,
        arguments: Arguments,
        range: NdRange,
    },
}

/// The source or the destination of a copy or a fill.
#[derive(Clone)]
pub enum Operand {
    /// Bytes of a buffer.
    Buffer(BufferArea),
    /// Pixels of an image.
    Image(ImageRegion),
    /// Bytes of the application's memory.
    Host(HostArea),
}

/// The bytes that a fill repeats. Their number is a power of two up to 128.
#[derive(Clone)]
pub struct Pattern(SmallVec<[u8; 16]>);

impl Pattern {
    /// A pattern of `len` zeros, for the caller to [set](Self::bytes_mut).
    pub fn zeros(len: usize) -> Result<Self> {
        let is_valid = len.is_power_of_two() && len <= 128;
        require!(is_valid, InvalidValue, "pattern_size {len} is not a power of two up to 128");
        Ok(Self(smallvec![0; len]))
    }

    /// The bytes.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<BufferArea> for Operand {
    fn from(bytes: BufferArea) -> Self {
        Self::Buffer(bytes)
    }
}

impl From<ImageRegion> for Operand {
    fn from(pixels: ImageRegion) -> Self {
        Self::Image(pixels)
    }
}

impl From<HostArea> for Operand {
    fn from(bytes: HostArea) -> Self {
        Self::Host(bytes)
    }
}

/// What the offsets of an operand's area count from.
pub(super) enum Base<'a> {
    Buffer(&'a Arc<Buffer>),
    Host(HostPtr),
}

impl Operand {
    /// The operand as a rectangle of bytes. This is where an image's pixels become bytes of its buffer.
    #[inline(always)]
    pub(super) fn bytes(&self) -> (Base<'_>, Area) {
        match self {
            Self::Buffer(bytes) => (Base::Buffer(bytes.buffer()), bytes.area()),
            Self::Image(pixels) => (Base::Buffer(pixels.image().buffer()), pixels.area()),
            Self::Host(bytes) => (Base::Host(bytes.base()), bytes.area()),
        }
    }
}

impl Operation {
    /// An operation that does nothing. Commands can still depend on it.
    pub const NOTHING: Self = Self(Kind::Nothing);

    /// A copy between two operands with the same number of bytes in a row, rows and slices.
    #[inline(always)]
    pub fn copy(from: impl Into<Operand>, to: impl Into<Operand>) -> Result<Self> {
        let (from, to) = (from.into(), to.into());
        let ((from_base, read), (to_base, written)) = (from.bytes(), to.bytes());
        let size = read.size;
        require!(size == written.size, InvalidValue, "{size:?} cannot be copied to {:?}", written.size);
        if size[0] == 0 {
            return Ok(Self::NOTHING);
        }
        match (from_base, to_base) {
            (Base::Buffer(from), Base::Buffer(to)) => {
                require!(
                    !from.overlaps(read, to, written),
                    CopyOverlap,
                    "the source and the destination overlap"
                );
            }
            (Base::Host(_), Base::Host(_)) => {
                let is_packed = read.side.is_packed(size) && written.side.is_packed(size);
                require!(is_packed, InvalidValue, "a copy within host memory cannot have gaps");
            }
            _ => {}
        }
        Ok(Self(Kind::Copy { from, to }))
    }

    /// A fill of a range of bytes. The pattern starts at its first byte, and the last copy may be cut short.
    pub fn fill(to: impl Into<Operand>, pattern: Pattern) -> Result<Self> {
        let to = to.into();
        let (_, area) = to.bytes();
        require!(
            area.size[1..] == [1, 1],
            InvalidValue,
            "only a range of bytes can be filled with a pattern"
        );
        Ok(if area.size[0] == 0 { Self::NOTHING } else { Self(Kind::Fill { to, pattern }) })
    }

    /// A fill of an image's pixels with a colour, which is given as the bits of its floats or integers.
    pub fn fill_image(to: ImageRegion, colour: [u32; 4]) -> Self {
        let format = to.image().layout().format();
        let pattern = Pattern(format.pack(colour)[..format.pixel_size()].into());
        Self(Kind::Fill { to: to.into(), pattern })
    }

    /// Makes this operation a launch of `kernel` with its present arguments, on the device that has this
    /// index in its program. If the range is empty or the launch is refused, the operation does nothing.
    ///
    /// It works in place, because moving an operation from call to call would cost a tenth of a launch.
    ///
    /// # Safety
    /// The runtime cannot see what a kernel does, and on the CPU it runs in this process. Over this range,
    /// the kernel must stay within its buffers and its local memory. Any allocation or host memory that it reaches
    /// through a pointer must be valid whenever a command made from the operation is enqueued and not done.
    #[inline(always)]
    pub unsafe fn set_launch(
        &mut self,
        kernel: &Kernel,
        device_index: usize,
        range: &RangeRequest<'_>,
    ) -> Result<()> {
        let outcome = self.check_launch(kernel, device_index, range);
        if outcome.is_err() {
            self.0 = Kind::Nothing;
        }
        outcome
    }

    #[inline(always)]
    fn check_launch(&mut self, kernel: &Kernel, device_index: usize, range: &RangeRequest<'_>) -> Result<()> {
        let Some(code) = kernel.code(device_index) else {
            reject!(NoExecutable, "the program is not built for the queue's device")
        };
        let dimensions = range.dimensions;
        require!((1..=3).contains(&dimensions), InvalidDimensions, "work_dim {dimensions} is not 1, 2 or 3");
        let (info, device) = (code.info(), code.device.properties());
        match range.check(info, device) {
            Ok(Some(range)) => {
                self.0 = Kind::Launch { code: code.clone(), arguments: Arguments::new(), range }
            }
            empty_or_invalid => {
                self.0 = Kind::Nothing;
                // A missing argument is reported before anything about the range.
                kernel.collect_arguments(&mut Arguments::new())?;
                empty_or_invalid?;
            }
        }
        if let Kind::Launch { arguments, .. } = &mut self.0 {
            kernel.collect_arguments(arguments)?;
            let (mut local, max) = (local_memory(info, arguments.iter()), device.local_memory);
            if info.static_local > 0 && local > max.into() {
                // The build's estimate counts variables that the code may turn out not to need.
                local = local_memory(code.compiled_info()?, arguments.iter());
            }
            let name = &info.name;
            require!(
                local <= max.into(),
                OutOfLocalMemory,
                "{name} needs {local} bytes of local memory, of {max}"
            );
        }
        Ok(())
    }

    /// The size of the work-groups, if this is a launch.
    pub fn group_size(&self) -> Option<[u32; 3]> {
        match &self.0 {
            Kind::Launch { code, range, .. } => Some(range.group_for(code.device.properties())),
            _ => None,
        }
    }
}
