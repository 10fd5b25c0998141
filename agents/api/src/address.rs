//! The three ways to name a byte. They are different types, so that one cannot be taken for another.

use std::fmt;
use std::ops::{Add, Range, Sub};

/// Something that names a byte. Adding a number of bytes gives another, and two of one kind have a distance.
pub trait Address: Copy + Ord + fmt::Debug + Add<usize, Output = Self> + Sub<Output = usize> {
    /// The `len` bytes that start here.
    #[inline]
    fn range(self, len: usize) -> Range<Self> {
        self..self + len
    }
}

/// An address in this process. It is only a number, and says nothing of whether the memory is valid.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPtr(usize);

/// An address as one device's kernels and copy engines use it. Pinned host memory has one too, which
/// may differ from its [`HostPtr`] and from one device to another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DevicePtr(pub u64);

/// A number of bytes from the start of a buffer, or of any other memory whose address is given apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Offset(pub usize);

impl HostPtr {
    /// The address of a pointer.
    #[inline]
    pub fn new<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }

    /// The pointer again.
    #[inline]
    pub fn as_ptr(self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// The address as a number.
    #[inline]
    pub fn addr(self) -> usize {
        self.0
    }

    /// The nearest multiple of `alignment` at or below the address.
    pub fn align_down(self, alignment: usize) -> Self {
        Self(self.0 - self.0 % alignment)
    }

    /// The nearest multiple of `alignment` at or above the address.
    pub fn align_up(self, alignment: usize) -> Self {
        Self(self.0.next_multiple_of(alignment))
    }
}

impl DevicePtr {
    /// For memory that the device is known to reach at the host's own address.
    #[inline]
    pub fn same_as_host(host: HostPtr) -> Self {
        Self(host.0 as u64)
    }

    /// The pointer by which an application names the byte. A driver keeps its addresses apart from the process's
    /// other ones, so no host memory has the same pointer. The host may not be able to follow it.
    #[inline]
    pub fn as_pointer(self) -> HostPtr {
        HostPtr(self.0 as usize)
    }
}

macro_rules! arithmetic {
    ($($name:ident($number:ty)),*) => {$(
        impl Address for $name {}

        impl Add<usize> for $name {
            type Output = Self;

            #[inline]
            fn add(self, bytes: usize) -> Self {
                Self(self.0 + bytes as $number)
            }
        }

        impl Sub for $name {
            type Output = usize;

            #[inline]
            fn sub(self, earlier: Self) -> usize {
                (self.0 - earlier.0) as usize
            }
        }
    )*};
}

arithmetic!(HostPtr(usize), DevicePtr(u64), Offset(usize));

impl fmt::Debug for HostPtr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host {:#x}", self.0)
    }
}

impl fmt::Debug for DevicePtr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {:#x}", self.0)
    }
}
