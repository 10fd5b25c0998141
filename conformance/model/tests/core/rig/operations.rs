//! Short ways to make operations. They panic where the runtime refuses.

use std::ops::Range;
use std::sync::Arc;

use ochre_runtime::{Area, Buffer, HostArea, HostPtr, MapFlags, Mapping, Operand, Operation, Pattern, Rect};

/// What the offsets of a test's transfer count from.
pub enum Base {
    Buffer(Arc<Buffer>),
    Host(HostPtr),
}

impl From<&Arc<Buffer>> for Base {
    fn from(buffer: &Arc<Buffer>) -> Self {
        Self::Buffer(buffer.clone())
    }
}

impl Base {
    fn operand(self, area: Area) -> Operand {
        match self {
            Self::Buffer(buffer) => buffer.area(area).unwrap().into(),
            // SAFETY: tests keep their memory until the command is done, and order the commands that use it.
            Self::Host(base) => unsafe { HostArea::new(base, area) }.into(),
        }
    }
}

pub fn copying(from: impl Into<Base>, to: impl Into<Base>, rect: Rect) -> Operation {
    let (read, written) = rect.areas();
    Operation::copy(from.into().operand(read), to.into().operand(written)).unwrap()
}

pub fn filling(to: impl Into<Base>, range: Range<usize>, bytes: &[u8]) -> Operation {
    let mut pattern = Pattern::zeros(bytes.len()).unwrap();
    pattern.bytes_mut().copy_from_slice(bytes);
    Operation::fill(to.into().operand(range.into()), pattern).unwrap()
}

/// Parts of a buffer, by their range of bytes.
pub trait Parts {
    fn view(&self, range: Range<usize>) -> Arc<Buffer>;
    fn mapping(&self, range: Range<usize>, flags: MapFlags) -> Mapping;
}

impl Parts for Arc<Buffer> {
    fn view(&self, range: Range<usize>) -> Arc<Buffer> {
        self.range(range.start, range.len()).unwrap().to_view()
    }

    fn mapping(&self, range: Range<usize>, flags: MapFlags) -> Mapping {
        Mapping { bytes: self.range(range.start, range.len()).unwrap(), flags }
    }
}
