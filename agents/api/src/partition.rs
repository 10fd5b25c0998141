//! How a device is cut into sub-devices.

/// What a set of cores can share, from the largest to the smallest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AffinityDomain {
    /// A NUMA node.
    Numa,
    /// A cache of this level.
    Cache(u32),
}

/// A way to cut a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Partition {
    /// One part for each count of compute units. None is 0, and together they are no more than the device has.
    ByCounts(Vec<u32>),
    /// One part for each instance of a domain.
    ByDomain(AffinityDomain),
}
