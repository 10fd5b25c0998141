//! Reading, writing, copying, filling and mapping images.

use std::slice;

use crate::support::*;

fn words(count: usize, seed: u64) -> Vec<u32> {
    Answer(noise(4 * count, seed)).list()
}

/// A region that touches no edge of an axis that is long enough.
fn inner(extent: [usize; 3]) -> ([usize; 3], [usize; 3]) {
    (extent.map(|n| usize::from(n > 2)), extent.map(|n| if n > 2 { n - 2 } else { n }))
}

/// Steps in pixels that leave gaps, and the same as the pitches of a call.
fn padded(kind: cl_mem_object_type, [width, height, _]: [usize; 3]) -> ([usize; 2], [usize; 2]) {
    let (row, slice) = (width + 3, (width + 3) * (height + 1));
    match kind {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => ([2 * row, 4 * slice], [4 * row, 8 * row]),
        CL_MEM_OBJECT_IMAGE1D | CL_MEM_OBJECT_IMAGE2D => ([row, slice], [4 * row, 0]),
        _ => ([row, slice], [4 * row, 4 * slice]),
    }
}

/// An image made from padded pixels, with the model of its contents.
struct Subject {
    image: Owned,
    kind: cl_mem_object_type,
    extent: [usize; 3],
    model: Vec<u32>,
}

impl Subject {
    fn all(rig: &Rig, flags: cl_mem_flags) -> impl Iterator<Item = Self> {
        SHAPES.into_iter().map(move |(kind, extent)| {
            let (steps, [image_row_pitch, image_slice_pitch]) = padded(kind, extent);
            // Lent memory must outlast the image, whose end the test does not see.
            let host = words(steps[1] * extent[2], 1).leak();
            let model = places([0; 3], extent, steps).into_iter().map(|at| host[at]).collect();
            let shape = cl_image_desc { image_row_pitch, image_slice_pitch, ..description(kind, extent) };
            Self { image: rig.image(flags, RGBA8, shape, host), kind, extent, model }
        })
    }

    /// Where the pixels of the [`inner`] region are in the model.
    fn inside(&self) -> Vec<usize> {
        let (origin, region) = inner(self.extent);
        places(origin, region, [self.extent[0], self.extent[0] * self.extent[1]])
    }

    #[track_caller]
    fn check(&self, queue: &Owned) {
        same(&pixels(queue, &self.image, self.extent), &self.model);
    }
}

#[test]
fn regions_are_written_and_read_with_the_pitches_given() {
    let rig = Rig::new();
    for mut subject in Subject::all(&rig, 0) {
        let ((origin, region), image) = (inner(subject.extent), *subject.image);
        let (steps, [row, slice]) = padded(subject.kind, region);
        let (data, mut back) = (words(steps[1] * region[2], 2), vec![0; steps[1] * region[2]]);
        let mut expected = back.clone();
        for (from, to) in places([0; 3], region, steps).into_iter().zip(subject.inside()) {
            (subject.model[to], expected[from]) = (data[from], data[from]);
        }
        let (queue, origin, region) = (*rig.queue, origin.as_ptr(), region.as_ptr());
        enqueue!(clEnqueueWriteImage(queue, image, CL_FALSE, origin, region, row, slice, input(&data[..])));
        let read = enqueue!(clEnqueueReadImage(
            queue,
            image,
            CL_TRUE,
            origin,
            region,
            row,
            slice,
            output(&mut back)
        ));
        assert_eq!(read.command(), CL_COMMAND_READ_IMAGE);
        same(&back, &expected);
        subject.check(&rig.queue);
    }
}

#[test]
fn regions_are_copied_through_other_images_and_buffers() {
    let rig = Rig::new();
    for mut subject in Subject::all(&rig, 0) {
        let ((origin, size), image, inside) = (inner(subject.extent), *subject.image, subject.inside());
        let other = rig.image::<u8>(0, RGBA8, description(CL_MEM_OBJECT_IMAGE3D, size), &[]);
        let (queue, zero, origin, region) = (*rig.queue, [0; 3].as_ptr(), origin.as_ptr(), size.as_ptr());
        let mut data = words(inside.len() + 1, 3);
        let buffer = rig.buffer(&data);
        enqueue!(clEnqueueCopyImage(queue, image, *other, origin, zero, region));
        enqueue!(clEnqueueCopyBufferToImage(queue, *buffer, image, 4, origin, region));
        enqueue!(clEnqueueCopyImageToBuffer(queue, *other, *buffer, zero, region, 4));
        data[1..].iter_mut().zip(inside).for_each(|(word, at)| std::mem::swap(word, &mut subject.model[at]));
        same(&rig.read(&buffer), &data);
        subject.check(&rig.queue);
    }
}

#[test]
fn a_fill_stays_inside_its_region() {
    let rig = Rig::new();
    for mut subject in Subject::all(&rig, 0) {
        let ((origin, region), colour) = (inner(subject.extent), [1, 2, 3, 999]);
        enqueue!(clEnqueueFillImage(
            *rig.queue,
            *subject.image,
            input(&colour),
            origin.as_ptr(),
            region.as_ptr()
        ));
        subject.inside().into_iter().for_each(|at| subject.model[at] = 0xff03_0201);
        subject.check(&rig.queue);
    }
}

#[test]
fn a_large_fill_stays_inside_its_region() {
    let (rig, mut model) = (Rig::new(), vec![[0_u32; 4]; 130 * 70]);
    let image = rig.image(0, format(CL_RGBA, CL_UNSIGNED_INT32), flat(130, 70), &model);
    let (origin, region) = inner([130, 70, 1]);
    enqueue!(clEnqueueFillImage(*rig.queue, *image, input(&[1, 2, 3, 4]), origin.as_ptr(), region.as_ptr()));
    for at in places(origin, region, [130, 0]) {
        model[at] = [1, 2, 3, 4];
    }
    same(&pixels(&rig.queue, &image, [130, 70, 1]), &model);
}

#[test]
fn a_fill_converts_its_colour() {
    let rig = Rig::new();
    let (floats, ints) =
        ([0.5_f32, -2.0, f32::NAN, 1.5].map(f32::to_bits), [-300, 70_000, 0, 0].map(i32::cast_unsigned));
    let cases: [(_, _, _, &[u8]); 10] = [
        (CL_RGBA, CL_UNORM_INT8, floats, &[128, 0, 0, 255]),
        (CL_BGRA, CL_UNORM_INT8, floats, &[0, 0, 128, 255]),
        (CL_ARGB, CL_UNORM_INT8, floats, &[255, 128, 0, 0]),
        (CL_sRGBA, CL_UNORM_INT8, floats, &[188, 0, 0, 255]),
        (CL_R, CL_SNORM_INT16, floats, &[0, 0x40]),
        (CL_DEPTH, CL_UNORM_INT16, floats, &[0, 0x80]),
        (CL_A, CL_HALF_FLOAT, floats, &[0, 0x3e]),
        (CL_LUMINANCE, CL_FLOAT, floats, &[0, 0, 0, 0x3f]),
        (CL_RG, CL_SIGNED_INT8, ints, &[0x80, 0x7f]),
        (CL_RG, CL_SIGNED_INT16, ints, &[0xd4, 0xfe, 0xff, 0x7f]),
    ];
    for (order, data_type, colour, pixel) in cases {
        let (image, extent) =
            (rig.image::<u8>(CL_MEM_READ_ONLY, format(order, data_type), flat(3, 2), &[]), [3, 2, 1]);
        enqueue!(clEnqueueFillImage(*rig.queue, *image, input(&colour), [0; 3].as_ptr(), extent.as_ptr()));
        assert_eq!(pixels::<u8>(&rig.queue, &image, extent), pixel.repeat(6), "{order:#x} {data_type:#x}");
    }
}

/// Maps a region for writing. It gives the address, and the steps in pixels.
fn map(
    queue: &Owned,
    image: &Owned,
    origin: [usize; 3],
    region: [usize; 3],
    code: cl_int,
) -> (*mut u32, [usize; 2]) {
    let (mut row, mut slice, origin, region) = (0, 0, origin.as_ptr(), region.as_ptr());
    let address = creates!(
        code,
        clEnqueueMapImage(
            **queue,
            **image,
            CL_TRUE,
            CL_MAP_WRITE,
            origin,
            region,
            &mut row,
            &mut slice,
            0,
            null(),
            null_mut()
        )
    );
    let layered = ask!(clGetMemObjectInfo(**image, CL_MEM_TYPE)).get::<u32>() == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    (address.cast(), [if layered { slice } else { row } / 4, slice / 4])
}

#[test]
fn a_map_shows_its_region_and_takes_it_back() {
    let rig = Rig::new();
    for flags in [0, CL_MEM_USE_HOST_PTR, CL_MEM_ALLOC_HOST_PTR] {
        for mut subject in Subject::all(&rig, flags) {
            let (origin, region) = inner(subject.extent);
            let (address, steps) = map(&rig.queue, &subject.image, origin, region, CL_SUCCESS);
            if flags == CL_MEM_USE_HOST_PTR {
                let host = ask!(clGetMemObjectInfo(*subject.image, CL_MEM_HOST_PTR)).handle().cast::<u32>();
                let first = places(origin, [1; 3], padded(subject.kind, subject.extent).0)[0];
                assert_eq!(address, host.wrapping_add(first));
            }
            let places = places([0; 3], region, steps);
            // SAFETY: the map reaches from its first pixel to its last.
            let mapped = unsafe { slice::from_raw_parts_mut(address, places[places.len() - 1] + 1) };
            for (place, at) in places.into_iter().zip(subject.inside()) {
                mapped[place] = !mapped[place];
                subject.model[at] = !subject.model[at];
            }
            enqueue!(clEnqueueUnmapMemObject(*rig.queue, *subject.image, address.cast()));
            subject.check(&rig.queue);
        }
    }
}

#[test]
fn what_is_written_beside_a_map_survives_it() {
    for devices in [vec![device()], devices()] {
        let rig = Rig::with(&devices);
        let image = rig.image(0, RGBA8, flat(3, 2), &[0; 6]);
        let (left, _) = map(&rig.queue, &image, [0; 3], [1, 2, 1], CL_SUCCESS);
        let (right, _) = map(&rig.queue, &image, [2, 0, 0], [1, 2, 1], CL_SUCCESS);
        map(&rig.queue, &image, [0, 1, 0], [2, 1, 1], CL_INVALID_OPERATION);
        let (origin, region) = ([1, 0, 0].as_ptr(), [1, 2, 1].as_ptr());
        enqueue!(clEnqueueWriteImage(*rig.queue, *image, CL_TRUE, origin, region, 0, 0, input(&[5, 6])));
        for (address, value) in [(left, 1), (right, 2)] {
            // SAFETY: this is the second row of the map.
            unsafe { address.add(3).write(value) };
            enqueue!(clEnqueueUnmapMemObject(*rig.queue, *image, address.cast()));
        }
        assert_eq!(pixels::<u32>(&rig.queue, &image, [3, 2, 1]), [0, 5, 0, 1, 6, 2]);
    }
}

#[test]
fn a_gated_write_sends_what_its_source_holds_when_the_gate_opens() {
    let rig = Rig::new();
    for status in [CL_COMPLETE, -1] {
        for mut subject in Subject::all(&rig, 0) {
            let ((origin, region), inside, gate) = (inner(subject.extent), subject.inside(), rig.gate());
            let (queue, image, origin, region) =
                (*rig.queue, *subject.image, origin.as_ptr(), region.as_ptr());
            let mut data = vec![0_u32; inside.len()];
            enqueue!(clEnqueueFillImage(queue, image, input(&[9; 4]), origin, region), [*gate]);
            let written = enqueue!(clEnqueueWriteImage(
                queue,
                image,
                CL_FALSE,
                origin,
                region,
                0,
                0,
                output(&mut data)
            ));
            data.copy_from_slice(&words(inside.len(), 4));
            ok!(clSetUserEventStatus(*gate, status));
            if status == CL_COMPLETE {
                written.wait();
                inside.into_iter().zip(&data).for_each(|(at, &word)| subject.model[at] = word);
            }
            subject.check(&rig.queue);
        }
    }
}

#[test]
fn bad_regions_are_refused() {
    let rig = Rig::new();
    let (image, buffer) = (rig.image(0, RGBA8, flat(4, 4), &[0; 16]), rig.buffer(&[0; 4]));
    let (queue, zero, two, host) = (*rig.queue, [0; 3].as_ptr(), [2, 2, 1].as_ptr(), output(&mut [0; 64]));
    for (origin, region, row, slice) in [
        ([3, 0, 0], [2, 1, 1], 0, 0),
        ([0, 0, 1], [1; 3], 0, 0),
        ([usize::MAX, 0, 0], [2, 1, 1], 0, 0),
        ([0; 3], [1, 0, 1], 0, 0),
        ([0; 3], [2, 2, 1], 7, 0),
        ([0; 3], [2, 2, 1], usize::MAX, 0),
        ([0; 3], [2, 2, 1], 0, 16),
    ] {
        let (origin, region) = (origin.as_ptr(), region.as_ptr());
        refused!(
            CL_INVALID_VALUE,
            clEnqueueReadImage(queue, *image, CL_TRUE, origin, region, row, slice, host)
        );
    }
    refused!(CL_INVALID_VALUE, clEnqueueFillImage(queue, *image, null(), zero, two));
    refused!(CL_INVALID_VALUE, clEnqueueCopyImageToBuffer(queue, *image, *buffer, zero, two, 1));
    refused!(CL_MEM_COPY_OVERLAP, clEnqueueCopyImage(queue, *image, *image, zero, [1, 1, 0].as_ptr(), two));
    enqueue!(clEnqueueCopyImage(queue, *image, *image, zero, [2, 1, 0].as_ptr(), two));
    let other = rig.image::<u8>(CL_MEM_HOST_NO_ACCESS, format(CL_R, CL_FLOAT), flat(4, 4), &[]);
    refused!(CL_IMAGE_FORMAT_MISMATCH, clEnqueueCopyImage(queue, *image, *other, zero, zero, two));
    refused!(CL_INVALID_OPERATION, clEnqueueReadImage(queue, *other, CL_TRUE, zero, two, 0, 0, host));
}
