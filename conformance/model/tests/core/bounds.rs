//! The runtime's safe functions refuse what would reach outside a memory object.

use ochre_abi::ImageType;
use ochre_model::Config;
use ochre_runtime::{
    Area, CommandBuffer, Error, ErrorKind, Format, Image, ImageLayout, KernelAccess, MapFlags, Offset,
    Operation, Pattern, Pitches, Placement, QueueOptions, RangeRequest, Replay, Result, Side,
};

use crate::rig::*;

#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind) {
    assert_eq!(result.err().map(|error| error.kind), Some(kind));
}

#[test]
fn an_area_must_lie_within_its_buffer() {
    on(Config::HOLDING, |rig| {
        let whole = rig.buffer(&[0; 256]);
        let buffer = whole.view(64..128);
        assert!(buffer.range(0, 64).is_ok() && buffer.range(64, 0).is_ok());
        for (offset, size) in [(0, 65), (64, 1), (usize::MAX, 2), (2, usize::MAX)] {
            assert_refused(buffer.range(offset, size), ErrorKind::InvalidValue);
        }
        let at = |origin| Placement { origin, row_pitch: 8, slice_pitch: 32 };
        assert!(buffer.rectangle([4, 4, 2], at([4, 0, 0])).is_ok());
        assert_refused(buffer.rectangle([4, 4, 2], at([5, 0, 0])), ErrorKind::InvalidValue);
        assert_refused(buffer.rectangle([4, 0, 2], at([0; 3])), ErrorKind::InvalidValue);
        for row_pitch in [0, 61, usize::MAX] {
            let side = Side { start: Offset(0), row_pitch, slice_pitch: 0 };
            assert_refused(buffer.area(Area { size: [4, 2, 1], side }), ErrorKind::InvalidValue);
        }
    });
}

#[test]
fn a_copy_and_a_fill_must_fit_their_operands() {
    on(Config::HOLDING, |rig| {
        let buffer = rig.buffer(&[0; 64]);
        let range = |offset, size| buffer.range(offset, size).unwrap();
        assert_refused(Operation::copy(range(0, 16), range(56, 8)), ErrorKind::InvalidValue);
        let in_view = buffer.view(8..32).range(0, 16).unwrap();
        assert_refused(Operation::copy(range(0, 16), in_view), ErrorKind::CopyOverlap);
        assert_refused(Pattern::zeros(3), ErrorKind::InvalidValue);
        let rows = buffer.rectangle([4, 2, 1], Placement { origin: [0; 3], row_pitch: 5, slice_pitch: 0 });
        assert_refused(Operation::fill(rows.unwrap(), Pattern::zeros(4).unwrap()), ErrorKind::InvalidValue);
    });
}

#[test]
fn an_image_must_fit_its_buffer_and_a_region_its_image() {
    on(Config::HOLDING, |rig| {
        let format =
            Format::supported(ImageType::TwoD, false).find(|format| format.pixel_size() == 4).unwrap();
        let layout = ImageLayout::new(ImageType::TwoD, format, [4, 4, 1], Pitches::default()).unwrap();
        assert_refused(Image::new(rig.buffer(&[0; 63]), layout), ErrorKind::InvalidImageSize);
        let image = Image::new(rig.buffer(&[0; 64]), layout).unwrap();
        for (origin, size) in [([1, 0, 0], [4, 1, 1]), ([0; 3], [1, 1, 2]), ([usize::MAX, 0, 0], [2, 1, 1])] {
            assert_refused(image.region(origin, size), ErrorKind::InvalidValue);
        }
        let all = image.region([0; 3], [4, 4, 1]).unwrap();
        assert_refused(all.area_in_buffer(&rig.buffer(&[0; 64]), 1), ErrorKind::InvalidValue);
    });
}

#[test]
fn arguments_must_fit_their_parameters_and_a_range_its_device() {
    on(Config::HOLDING, |rig| {
        let (kernel, buffer) = (rig.queue().kernel(), rig.buffer(&[0; 512]));
        let parameter = |index| kernel.parameter(index).unwrap();
        let set_value = |index, size| parameter(index).set_value(size, |_| Ok::<_, Error>(()));
        assert_refused(kernel.parameter(3), ErrorKind::InvalidArgumentIndex);
        assert_refused(set_value(0, 8), ErrorKind::InvalidArgumentValue);
        assert_refused(set_value(2, 4096), ErrorKind::InvalidArgumentSize);
        assert_refused(parameter(2).set_local(4), ErrorKind::InvalidArgumentValue);
        assert_refused(
            parameter(2).set_buffer(&buffer, KernelAccess::all()),
            ErrorKind::InvalidArgumentValue,
        );

        let launch = |group| {
            let range = RangeRequest { dimensions: 1, offset: &[], size: &[512], group: &[group] };
            let mut operation = Operation::NOTHING;
            // SAFETY: the launch is never enqueued.
            unsafe { operation.set_launch(&kernel, 0, &range) }
        };
        assert_refused(launch(64), ErrorKind::MissingArgument);
        for index in 0..2 {
            parameter(index).set_buffer(&buffer, KernelAccess::all()).unwrap();
        }
        set_value(2, 1).unwrap();
        assert_refused(launch(512), ErrorKind::InvalidGroupExtent);
        launch(64).unwrap();
    });
}

#[test]
fn a_queue_refuses_the_buffers_of_another_context_and_the_code_of_another_device() {
    on_devices(Config::HOLDING, &[0, 1], |rig| {
        let queues = [0, 1]
            .map(|device| rig.queue_on(device, QueueOptions { in_order: true, ..QueueOptions::DEFAULT }));
        let other = Rig::new(Config::HOLDING, 0, ONE_GPU, &Default::default());
        let (own, foreign) = (rig.buffer(&[0; 64]), other.buffer(&[0; 64]));
        assert_refused(queues[1].fill(NOW, &foreign, 0..64, &[1]), ErrorKind::WrongContext);
        assert_refused(queues[1].try_mix(NOW, &own, &foreign, 1), ErrorKind::WrongContext);
        assert_refused(queues[1].map(NOW, &foreign.mapping(0..64, MapFlags::READ)), ErrorKind::WrongContext);

        assert_refused(queues[1].run(NOW, queues[0].mixing(&own, &own, 1)), ErrorKind::WrongDevice);
        let mut recorded = CommandBuffer::new(vec![queues[0].runtime().clone()], Replay::Captured);
        recorded.add(0, &[], queues[0].mixing(&own, &own, 1));
        recorded.finalize();
        assert_refused(recorded.enqueue(&[&queues[1]], NOW), ErrorKind::WrongDevice);
    });
}
