//! Making images and samplers, asking about them, and getting them wrong.

use crate::support::*;

fn supported(rig: &Rig, flags: cl_mem_flags, kind: cl_mem_object_type) -> Vec<(u32, u32)> {
    let (mut formats, mut count) = ([[0_u32; 2]; 256], 0);
    ok!(clGetSupportedImageFormats(*rig.context, flags, kind, 256, output(&mut formats).cast(), &mut count));
    formats[..count as usize].iter().map(|&[order, data_type]| (order, data_type)).collect()
}

#[test]
fn just_the_listed_formats_can_be_made() {
    let rig = Rig::new();
    for (kind, extent) in SHAPES {
        for flags in [CL_MEM_READ_ONLY, CL_MEM_READ_WRITE] {
            let (listed, shape) = (supported(&rig, flags, kind), description(kind, extent));
            let flat = [CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE2D_ARRAY].contains(&kind);
            assert_eq!(listed.len(), 50 + 2 * usize::from(flat) + usize::from(flags == CL_MEM_READ_ONLY));
            for order in [CL_R, CL_A, CL_RA, CL_BGRA, CL_DEPTH, CL_sRGBA] {
                for data_type in [CL_UNORM_INT8, CL_FLOAT] {
                    let format = format(order, data_type);
                    if listed.contains(&(order, data_type)) {
                        rig.image::<u8>(flags, format, description(kind, extent), &[]);
                    } else {
                        let code = CL_IMAGE_FORMAT_NOT_SUPPORTED;
                        creates!(code, clCreateImage(*rig.context, flags, &format, &shape, null_mut()));
                    }
                }
            }
        }
    }
}

#[test]
fn an_image_knows_its_shape() {
    let rig = Rig::new();
    let names = [
        CL_IMAGE_WIDTH,
        CL_IMAGE_HEIGHT,
        CL_IMAGE_DEPTH,
        CL_IMAGE_ARRAY_SIZE,
        CL_IMAGE_ROW_PITCH,
        CL_IMAGE_SLICE_PITCH,
    ];
    let answers = [
        [37, 0, 0, 0, 148, 0],
        [13, 0, 0, 6, 52, 52],
        [21, 9, 0, 0, 84, 0],
        [7, 5, 0, 4, 28, 140],
        [9, 4, 5, 0, 36, 144],
    ];
    for ((kind, extent), expected) in SHAPES.into_iter().zip(answers) {
        let image = rig.image::<u8>(0, RGBA8, description(kind, extent), &[]);
        assert_eq!(names.map(|name| ask!(clGetImageInfo(*image, name)).get::<usize>()), expected);
        assert_eq!(ask!(clGetImageInfo(*image, CL_IMAGE_FORMAT)).list::<u32>(), [CL_RGBA, CL_UNSIGNED_INT8]);
        assert_eq!(ask!(clGetMemObjectInfo(*image, CL_MEM_TYPE)).get::<u32>(), kind);
        let size = ask!(clGetMemObjectInfo(*image, CL_MEM_SIZE)).get::<usize>();
        assert_eq!(size, 4 * extent.iter().product::<usize>());
    }
}

#[test]
fn bad_descriptions_are_refused() {
    let (rig, host) = (Rig::new(), [0_u32; 64]);
    let (context, buffer, host) = (*rig.context, rig.buffer(&host), input(&host));
    let pitched = |image_row_pitch| cl_image_desc { image_row_pitch, ..flat(4, 4) };
    let over_buffer = |shape| cl_image_desc { buffer: *buffer, ..shape };
    for (code, flags, shape, host) in [
        (CL_INVALID_IMAGE_DESCRIPTOR, 0, flat(0, 4), null_mut()),
        (CL_INVALID_IMAGE_DESCRIPTOR, 0, description(CL_MEM_OBJECT_BUFFER, [1; 3]), null_mut()),
        (CL_INVALID_IMAGE_DESCRIPTOR, 0, description(CL_MEM_OBJECT_IMAGE1D_BUFFER, [1; 3]), null_mut()),
        (CL_INVALID_IMAGE_DESCRIPTOR, 0, cl_image_desc { num_mip_levels: 2, ..flat(4, 4) }, null_mut()),
        (CL_INVALID_IMAGE_DESCRIPTOR, 0, pitched(16), null_mut()),
        (CL_INVALID_IMAGE_DESCRIPTOR, CL_MEM_COPY_HOST_PTR, pitched(12), host),
        (CL_INVALID_IMAGE_DESCRIPTOR, CL_MEM_COPY_HOST_PTR, pitched(18), host),
        (CL_INVALID_IMAGE_DESCRIPTOR, CL_MEM_COPY_HOST_PTR, pitched(1 << 63), host),
        (CL_INVALID_IMAGE_DESCRIPTOR, 0, over_buffer(description(CL_MEM_OBJECT_IMAGE3D, [2; 3])), null_mut()),
        (CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, 0, over_buffer(pitched(18)), null_mut()),
        (CL_INVALID_IMAGE_SIZE, 0, over_buffer(flat(13, 5)), null_mut()),
        (CL_INVALID_IMAGE_SIZE, 0, flat(1, usize::MAX), null_mut()),
        (CL_INVALID_HOST_PTR, 0, flat(4, 4), host),
        (CL_INVALID_HOST_PTR, CL_MEM_USE_HOST_PTR, flat(4, 4), null_mut()),
        (CL_INVALID_VALUE, CL_MEM_ALLOC_HOST_PTR, over_buffer(flat(4, 4)), null_mut()),
    ] {
        creates!(code, clCreateImage(context, flags, &RGBA8, &shape, host));
    }
    let unknown = format(CL_RGB, CL_FLOAT);
    creates!(
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        clCreateImage(context, 0, &unknown, &flat(4, 4), null_mut())
    );
    creates!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, clCreateImage(context, 0, null(), &flat(4, 4), null_mut()));
    creates!(CL_INVALID_IMAGE_DESCRIPTOR, clCreateImage(context, 0, &RGBA8, null(), null_mut()));
    let rgba = input(&RGBA8).cast();
    creates!(CL_INVALID_IMAGE_SIZE, clCreateImage2D(context, 0, rgba, 0, 4, 0, null_mut()));
    creates!(CL_INVALID_IMAGE_SIZE, clCreateImage3D(context, 0, rgba, 4, 4, 1, 0, 0, null_mut()));
}

#[test]
fn buffers_and_images_do_not_stand_for_each_other() {
    let rig = Rig::new();
    let (buffer, image) = (rig.buffer(&[0; 16]), rig.image(0, RGBA8, flat(4, 4), &[0; 16]));
    let (queue, zero, one, code) = (*rig.queue, [0; 3].as_ptr(), [1; 3].as_ptr(), CL_INVALID_MEM_OBJECT);
    refused!(code, clEnqueueReadBuffer(queue, *image, CL_TRUE, 0, 4, output(&mut [0])));
    refused!(code, clEnqueueCopyBuffer(queue, *buffer, *image, 0, 0, 4));
    refused!(code, clEnqueueReadImage(queue, *buffer, CL_TRUE, zero, one, 0, 0, output(&mut [0])));
    refused!(code, clEnqueueCopyImage(queue, *image, *buffer, zero, zero, one));
    refused!(code, clEnqueueCopyImageToBuffer(queue, *image, *image, zero, one, 0));
    creates!(code, clCreateSubBuffer(*image, 0, CL_BUFFER_CREATE_TYPE_REGION, input(&[0_usize, 4])));
    unanswered!(code, clGetImageInfo(*buffer, CL_IMAGE_WIDTH));
    gives!(code, clSetKernelArg(*rig.kernel(ADD), 0, 8, input(&*image)));
}

#[test]
fn images_share_the_bytes_of_what_they_are_made_from() {
    let (rig, data) = (Rig::new(), noise(512, 1));
    let buffer = rig.buffer(&data);
    let part = sub_buffer(&buffer, 0, 128, 384);
    let unorm = || format(CL_RGBA, CL_UNORM_INT8);
    let shape = || cl_image_desc { image_row_pitch: 20, buffer: *part, ..flat(3, 2) };
    let image = rig.image::<u8>(0, unorm(), shape(), &[]);
    let over_image = || cl_image_desc { buffer: *image, ..shape() };
    let srgb = rig.image::<u8>(CL_MEM_READ_ONLY, format(CL_sRGBA, CL_UNORM_INT8), over_image(), &[]);
    let line = cl_image_desc { buffer: *part, ..description(CL_MEM_OBJECT_IMAGE1D_BUFFER, [96, 1, 1]) };
    let line = rig.image::<u8>(0, unorm(), line, &[]);
    assert_eq!(ask!(clGetMemObjectInfo(*srgb, CL_MEM_ASSOCIATED_MEMOBJECT)).handle(), *image);
    assert_eq!(ask!(clGetMemObjectInfo(*image, CL_MEM_OFFSET)).get::<usize>(), 0);
    let code = CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    creates!(code, clCreateImage(*rig.context, 0, &RGBA8, &over_image(), null_mut()));
    let (zero, one) = ([0; 3].as_ptr(), [1; 3].as_ptr());
    refused!(CL_MEM_COPY_OVERLAP, clEnqueueCopyImageToBuffer(*rig.queue, *srgb, *buffer, zero, one, 130));
    drop((buffer, part, image));
    same(&pixels::<u8>(&rig.queue, &srgb, [3, 2, 1]), &[&data[128..140], &data[148..160]].concat());
    same(&pixels::<u8>(&rig.queue, &line, [96, 1, 1]), &data[128..]);
}

#[test]
fn a_sampler_remembers_its_modes() {
    let rig = Rig::new();
    let modes = |sampler: &Owned| {
        [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE]
            .map(|name| ask!(clGetSamplerInfo(**sampler, name)).get::<u32>())
    };
    let old =
        new!(clCreateSampler(*rig.context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST), clReleaseSampler);
    assert_eq!(modes(&old), [CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST]);
    let linear = [CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0].map(u64::from);
    let new = new!(clCreateSamplerWithProperties(*rig.context, linear.as_ptr()), clReleaseSampler);
    assert_eq!(modes(&new), [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR]);
    assert_eq!(ask!(clGetSamplerInfo(*new, CL_SAMPLER_PROPERTIES)).list::<u64>(), linear);
    creates!(CL_INVALID_VALUE, clCreateSampler(*rig.context, CL_TRUE, CL_FILTER_LINEAR, CL_FILTER_LINEAR));
    creates!(CL_INVALID_VALUE, clCreateSamplerWithProperties(*rig.context, [7, 1, 0].as_ptr()));
    gives!(CL_INVALID_SAMPLER, clRetainSampler(*rig.context));
}
