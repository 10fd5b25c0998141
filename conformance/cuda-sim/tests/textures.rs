//! When an image gets its textures, and when they go.

use ochre_abi::{Access, ArgKind, ImageArgument, ImageType};
use ochre_runtime::{
    Backing, ChannelOrder, Format, Image, ImageLayout, Kernel, KernelAccess, Operation, Pitches, RangeRequest,
};

use crate::rig::*;

/// Launches twice a kernel that takes one square image, and gives how many textures the driver then has.
fn textures_of(
    rig: &Rig,
    order: ChannelOrder,
    side: usize,
    access: Access,
    hardware_filtering: bool,
) -> usize {
    let (session, mut code) = (rig.session(), code());
    let info = &mut code.kernels[PLAIN];
    (info.args[0].kind, info.args[0].access) = (ArgKind::Image(ImageType::TwoD), access);
    (info.implicit_offset, info.hardware_filtering) = (size_of::<ImageArgument>() as u32, hardware_filtering);
    let kernel = Kernel::in_module(&rig.device.load(code).unwrap(), "plain").unwrap();

    let format = Format::supported(ImageType::TwoD, true).find(|format| format.order() == order).unwrap();
    let layout = ImageLayout::new(ImageType::TwoD, format, [side, side, 1], Pitches::default()).unwrap();
    let image = Image::new(session.buffer(4 * MIB, Backing::Device), layout).unwrap();
    kernel.parameter(0).unwrap().set_image(&image, KernelAccess::all()).unwrap();
    for _ in 0..2 {
        let (mut operation, range) =
            (Operation::NOTHING, RangeRequest { dimensions: 1, offset: &[], size: &[1], group: &[] });
        // SAFETY: the stand-in's kernels touch no memory.
        unsafe { operation.set_launch(&kernel, 0, &range) }.unwrap();
        enqueue(&session.queue, &operation).wait().unwrap();
    }
    assert_eq!(rig.ran().len(), 2);

    let before = rig.gpu.count("cuTexObjectDestroy");
    drop((image, kernel, session));
    rig.wait_until_empty();
    rig.gpu.count("cuTexObjectDestroy") - before
}

#[test]
fn an_image_gets_each_texture_once_and_only_if_a_kernel_can_use_it() {
    let rig = Rig::default();
    assert_eq!(textures_of(&rig, ChannelOrder::Rgba, 64, Access::ReadOnly, false), 1);
    assert_eq!(textures_of(&rig, ChannelOrder::Rgba, 64, Access::ReadOnly, true), 2);
    assert_eq!(textures_of(&rig, ChannelOrder::Rgba, 64, Access::ReadWrite, true), 0);
    assert_eq!(textures_of(&rig, ChannelOrder::Srgba, 64, Access::ReadOnly, true), 0);
    assert_eq!(rig.gpu.count("cuTexObjectCreate"), 3);
}

#[test]
fn a_launch_goes_ahead_without_a_texture_that_the_driver_refuses() {
    let rig = Rig::default();
    // The rows of this image are no multiple of 32 bytes.
    assert_eq!(textures_of(&rig, ChannelOrder::Rgba, 63, Access::ReadOnly, true), 1);
    rig.gpu.lack("cuTexObjectCreate");
    assert_eq!(textures_of(&rig, ChannelOrder::Rgba, 64, Access::ReadOnly, true), 0);
}
