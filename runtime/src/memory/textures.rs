//! The textures through which one device reads one image. Each is made for the first launch that can use it.

use std::convert::Infallible;

use ochre_abi::{ImageArgument, ImageType};
use ochre_agent::{Agent, DevicePtr, Encoding, Texture, TextureShape, TextureView};
use ochre_os::{Once, rank};

use super::{ChannelOrder, ImageLayout};

/// It holds none if the device has refused the view.
type Slot = Once<Option<Box<dyn Texture>>, rank::BufferCopy>;

#[derive(Default)]
pub(super) struct Textures {
    indexed: Slot,
    filtered: Slot,
}

impl Textures {
    /// Puts the handles of the textures into an image's argument. Only a kernel that `may_filter` gets both.
    pub fn add_to(
        &self,
        argument: &mut ImageArgument,
        agent: &dyn Agent,
        layout: &ImageLayout,
        may_filter: bool,
    ) {
        let format = layout.format();
        // The first two are too rare to lengthen every read for, and the hardware's curve for the last is coarse.
        if matches!(format.order(), ChannelOrder::A | ChannelOrder::Argb | ChannelOrder::Srgba) {
            return;
        }
        let (address, data_type) = (DevicePtr(argument.address), format.data_type());
        let (channel_size, encoding) = (data_type.size(), data_type.encoding());
        let handle = |slot: &Slot, shape| {
            let view = TextureView {
                address,
                channels: format.pixel_size() / channel_size,
                channel_size,
                encoding,
                shape,
            };
            let Ok(texture) = slot.get_or_try(|| Ok::<_, Infallible>(agent.texture(&view)));
            texture.as_ref().map_or(0, |texture| texture.handle())
        };
        argument.texture =
            handle(&self.indexed, TextureShape::Indexed(layout.used_size() / format.pixel_size()));
        // The hardware filters pixels of 16 bytes in linear memory more slowly than a kernel does.
        let gains = layout.kind() == ImageType::TwoD && format.pixel_size() < 16;
        if may_filter && gains && !matches!(encoding, Encoding::Integer { .. }) {
            let ([width, height, _], row_pitch) = (layout.extent(), layout.pitches().row);
            argument.filtering_texture =
                handle(&self.filtered, TextureShape::Filtered { width, height, row_pitch });
        }
    }
}
