//! The memory objects of a context, and its address space.

mod address_space;
mod allocation;
mod area;
mod buffer;
mod destructors;
mod device_addresses;
mod device_set;
mod exposure;
mod format;
mod image;
mod image_layout;
mod mapping;
mod open_maps;
mod sampler;
mod textures;

pub use self::address_space::AddressSpace;
pub use self::allocation::{Allocation, AllocationKind, AllocationRequest};
pub use self::area::{BufferArea, HostArea, Placement};
pub use self::buffer::{BASE_ALIGN, Buffer};
pub use self::device_addresses::DeviceAddresses;
pub(crate) use self::device_set::DeviceSet;
pub(crate) use self::exposure::Exposure;
pub use self::format::{ChannelOrder, ChannelType, Format};
pub use self::image::{Image, ImageRegion};
pub use self::image_layout::{
    ImageLayout, MAX_IMAGE_BUFFER_PIXELS, MAX_IMAGE_DEPTH, MAX_IMAGE_LAYERS, MAX_IMAGE_SIDE, Pitches,
};
pub use self::mapping::{MapFlags, Mapping};
pub use self::sampler::{AddressingMode, FilterMode, Sampler};
