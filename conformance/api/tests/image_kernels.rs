//! Images and samplers inside kernels.

use std::ffi::CString;

use bytemuck::cast_slice;

use crate::support::*;

/// Two sets of vector lanes, and some pixels that are left over.
const WIDTH: usize = 37;

type Format = (cl_channel_order, cl_channel_type);

fn image<T>(rig: &Rig, kind: cl_mem_object_type, size: [usize; 3], (order, of): Format, data: &[T]) -> Owned {
    let access = if order == CL_sRGBA { CL_MEM_READ_ONLY } else { CL_MEM_READ_WRITE };
    rig.image(access, format(order, of), description(kind, size), data)
}

fn row<T>(rig: &Rig, width: usize, format: Format, data: &[T]) -> Owned {
    image(rig, CL_MEM_OBJECT_IMAGE2D, [width, 1, 1], format, data)
}

/// For each of red, green, blue and alpha, the channel that holds it.
fn holders(order: cl_channel_order) -> [Option<usize>; 4] {
    match order {
        CL_R => [Some(0), None, None, None],
        CL_RG => [Some(0), Some(1), None, None],
        CL_A => [None, None, None, Some(0)],
        CL_LUMINANCE => [Some(0), Some(0), Some(0), None],
        CL_INTENSITY => [Some(0); 4],
        CL_BGRA => [2, 1, 0, 3].map(Some),
        CL_ARGB => [1, 2, 3, 0].map(Some),
        _ => [0, 1, 2, 3].map(Some),
    }
}

/// A channel type, the suffix of its functions, its size, and channels with the values that they read as.
type Channel = (cl_channel_type, char, usize, [(u32, f64); 3]);

const CHANNELS: [Channel; 12] = [
    (CL_UNORM_INT8, 'f', 1, [(255, 1.0), (51, 0.2), (3, 3.0 / 255.0)]),
    (CL_UNORM_INT16, 'f', 2, [(65535, 1.0), (13107, 0.2), (257, 1.0 / 255.0)]),
    (CL_SNORM_INT8, 'f', 1, [(127, 1.0), (0x81, -1.0), (0xfe, -2.0 / 127.0)]),
    (CL_SNORM_INT16, 'f', 2, [(32767, 1.0), (0x8001, -1.0), (300, 300.0 / 32767.0)]),
    (CL_HALF_FLOAT, 'f', 2, [(0xc100, -2.5), (0x7bff, 65504.0), (1, 1.0 / 16_777_216.0)]),
    (CL_FLOAT, 'f', 4, [(0xc020_0000, -2.5), (0x7f80_0000, f64::INFINITY), (0x3f80_0001, 1.000_000_119)]),
    (CL_SIGNED_INT8, 'i', 1, [(0x80, -128.0), (127, 127.0), (5, 5.0)]),
    (CL_SIGNED_INT16, 'i', 2, [(0x8000, -32768.0), (32767, 32767.0), (0x80, 128.0)]),
    (CL_SIGNED_INT32, 'i', 4, [(1 << 31, -2_147_483_648.0), (70_000, 70_000.0), (0x8000, 32768.0)]),
    (CL_UNSIGNED_INT8, 'u', 1, [(255, 255.0), (128, 128.0), (5, 5.0)]),
    (CL_UNSIGNED_INT16, 'u', 2, [(65535, 65535.0), (256, 256.0), (5, 5.0)]),
    (CL_UNSIGNED_INT32, 'u', 4, [(!0, 4_294_967_295.0), (70_000, 70_000.0), (5, 5.0)]),
];

fn orders(data_type: cl_channel_type) -> Vec<cl_channel_order> {
    let all = [CL_R, CL_RG, CL_RGBA, CL_A, CL_INTENSITY, CL_LUMINANCE, CL_BGRA, CL_ARGB];
    match data_type {
        CL_UNORM_INT8 => all.to_vec(),
        CL_UNORM_INT16 | CL_HALF_FLOAT | CL_FLOAT => all[..6].to_vec(),
        _ => all[..3].to_vec(),
    }
}

/// Reads pixel `x` into element `x + 1`, so that the first and the last get the border, and copies it.
/// With a `step` of 1 the lanes find their pixels in a row.
const COPY: &str =
    "kernel void k(global T *out, read_only image2d_t from, write_only image2d_t to, int step) {
    int x = get_global_id(0) * step % get_global_size(0) - 1;
    T colour = out[x + 1] = READ(from, CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST, (int2)(x, 0));
    WRITE(to, (int2)(x, 0), colour);
}";

fn copier(rig: &Rig, suffix: char) -> Owned {
    let (name, suffix) = match suffix {
        'f' => ("float4", "f"),
        'i' => ("int4", "i"),
        _ => ("uint4", "ui"),
    };
    let options = format!("-DT={name} -DREAD=read_image{suffix} -DWRITE=write_image{suffix}");
    kernel_of(&rig.build(rig.source(COPY), &options))
}

#[test]
fn every_format_is_read_and_written_with_its_border() {
    let rig = Rig::new();
    let kernels = ['f', 'i', 'u'].map(|suffix| (suffix, copier(&rig, suffix)));
    for (data_type, suffix, size, samples) in CHANNELS {
        let kernel = &kernels.iter().find(|(of, _)| *of == suffix).unwrap().1;
        let bits = |value: f64| if suffix == 'f' { (value as f32).to_bits() } else { value as i64 as u32 };
        for (order, step) in orders(data_type).into_iter().flat_map(|order| [(order, 1), (order, 7)]) {
            let (holders, format) = (holders(order), (order, data_type));
            let count = holders.iter().flatten().max().unwrap() + 1;
            let sample = |x: usize, channel: usize| samples[(x + channel * (x / 3)) % 3];
            let channels = (0..WIDTH * count).map(|at| sample(at / count, at % count).0);
            let bytes: Vec<_> = channels.flat_map(|raw| raw.to_le_bytes()[..size].to_vec()).collect();
            let colour = |x: usize| {
                let held = |channel| if (1..=WIDTH).contains(&x) { sample(x - 1, channel).1 } else { 0.0 };
                [0, 1, 2, 3].map(|at| bits(holders[at].map_or(f64::from(at == 3), held)))
            };
            let [from, to] = [&bytes, &vec![0; bytes.len()]].map(|data| row(&rig, WIDTH, format, data));
            kernel.set(1, *from).set(2, *to).set(3, step);
            let found = rig.run(kernel, &[[7_u32; 4]; WIDTH + 2], &[WIDTH + 2], &[]);
            assert_eq!(found, (0..WIDTH + 2).map(colour).collect::<Vec<_>>(), "{format:x?}");
            assert_eq!(pixels::<u8>(&rig.queue, &to, [WIDTH, 1, 1]), bytes, "{format:x?}");
        }
    }
}

#[test]
fn every_byte_reads_as_its_quotient_or_on_the_srgb_curve() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global float4 *out, image2d_t from) {
            out[get_global_id(0)] = read_imagef(from, (int2)(get_global_id(0), 0));
        }",
    );
    let bytes: Vec<_> = (0..=255_u8).map(|byte| [byte; 4]).collect();
    let read = |format| {
        let from = row(&rig, 256, format, &bytes);
        rig.run(kernel.set(1, *from), &[[0_f32; 4]; 256], &[256], &[])
    };
    let [plain, curved, signed] =
        [(CL_RGBA, CL_UNORM_INT8), (CL_sRGBA, CL_UNORM_INT8), (CL_RGBA, CL_SNORM_INT8)].map(read);
    for byte in 0..256 {
        let c = byte as f32 / 255.0;
        let linear = if c <= 0.04045 { c / 12.92 } else { ((c + 0.055) / 1.055).powf(2.4) };
        assert_eq!((plain[byte][0], curved[byte][3]), (c, c));
        assert_eq!(signed[byte][0], (f32::from(byte as i8) / 127.0).max(-1.0));
        assert!((curved[byte][1] - linear).abs() <= 1e-5 * linear, "{byte}: {:?}", curved[byte]);
    }
    assert_eq!(curved[255], [1.0; 4]);
}

#[test]
fn writes_round_to_even_and_saturate() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(write_only image2d_t unorm, write_only image2d_t snorm, write_only image2d_t signs,
                       write_only image2d_t plain) {
            int2 at = (int2)(get_global_id(0), 0);
            write_imagef(unorm, at, (float4)(-3, NAN, 0.5f, INFINITY));
            write_imagef(snorm, at, (float4)(-3, NAN, 2.5f / 127, 9));
            write_imagei(signs, at, (int4)(-129, 128, INT_MIN, -5));
            write_imageui(plain, at, (uint4)(256, UINT_MAX, 0x10000, 5));
        }",
    );
    let images = [CL_UNORM_INT8, CL_SNORM_INT8, CL_SIGNED_INT8, CL_UNSIGNED_INT8]
        .map(|data_type| row(&rig, WIDTH, (CL_RGBA, data_type), &[1_u32; WIDTH]));
    (0..).zip(&images).for_each(|(index, image)| _ = kernel.set(index, **image));
    rig.launch(&kernel, &[WIDTH], &[]);
    let wanted = [[0, 0, 128, 255], [0x80, 0, 2, 127], [0x80, 127, 0x80, 0xfb], [255, 255, 255, 5]];
    for (image, pixel) in images.iter().zip(wanted) {
        assert_eq!(pixels::<[u8; 4]>(&rig.queue, image, [WIDTH, 1, 1]), [pixel; WIDTH]);
    }
}

/// The pixels along one axis that a coordinate mixes, with their weights. The border is left out.
fn taps(at: f32, size: usize, addressing: cl_addressing_mode, linear: bool) -> Vec<(usize, f32)> {
    let (first, size) = (if linear { at - 0.5 } else { at.floor() }, size as i64);
    let share = first - first.floor();
    let wrap = |(i, weight): (i64, f32)| {
        let folded = i.rem_euclid(2 * size);
        let i = match addressing {
            CL_ADDRESS_REPEAT => i.rem_euclid(size),
            CL_ADDRESS_MIRRORED_REPEAT => folded.min(2 * size - 1 - folded),
            CL_ADDRESS_CLAMP_TO_EDGE => i.clamp(0, size - 1),
            _ => i,
        };
        (0..size).contains(&i).then_some((i as usize, weight))
    };
    let first = first.floor() as i64;
    [(first, 1.0 - share), (first + 1, share)].into_iter().filter_map(wrap).collect()
}

#[test]
fn samplers_address_and_filter_every_type_of_image() {
    let rig = Rig::new();
    // Each has its coordinate, its size, and the number of axes that are not the layer.
    for (name, kind, coordinate, size, filtered) in [
        ("image1d_t", CL_MEM_OBJECT_IMAGE1D, "x", [5, 1, 1], 1),
        ("image1d_array_t", CL_MEM_OBJECT_IMAGE1D_ARRAY, "xy", [5, 3, 1], 1),
        ("image2d_t", CL_MEM_OBJECT_IMAGE2D, "xy", [5, 3, 1], 2),
        ("image2d_array_t", CL_MEM_OBJECT_IMAGE2D_ARRAY, "xyzw", [5, 3, 4], 2),
        ("image3d_t", CL_MEM_OBJECT_IMAGE3D, "xyzw", [5, 3, 4], 3),
    ] {
        let kernel = rig.kernel(&format!(
            "kernel void k(global float4 *p, {name} from, sampler_t sampler) {{
                p[get_global_id(0)] = read_imagef(from, sampler, p[get_global_id(0)].{coordinate});
            }}"
        ));
        let reds: Vec<_> = (0..size.iter().product()).map(|at: usize| (at * at % 61 + 1) as f32).collect();
        let from = image(&rig, kind, size, (CL_R, CL_FLOAT), &reds);
        // No point is on the edge between two pixels.
        let point = |n: usize| [3, 5, 7, 0].map(|step| (n * step % 47) as f32 * 0.25 - 3.875);
        let points: Vec<_> = (0..50).map(point).collect();
        let clamps = [CL_ADDRESS_CLAMP, CL_ADDRESS_CLAMP_TO_EDGE];
        let repeats = [CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT];
        let modes = clamps.map(|mode| (mode, false)).into_iter();
        let modes = modes.chain([clamps, repeats].concat().into_iter().map(|mode| (mode, true)));
        for ((addressing, normalized), linear) in modes.flat_map(|mode| [(mode, false), (mode, true)]) {
            let filter = if linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
            let sampler =
                new!(clCreateSampler(*rig.context, normalized.into(), addressing, filter), clReleaseSampler);
            let unit = |axis: usize| if normalized && axis < filtered { size[axis] as f32 } else { 1.0 };
            let given: Vec<_> =
                points.iter().map(|at| [0, 1, 2, 3].map(|axis| at[axis] / unit(axis))).collect();
            let found = rig.run(kernel.set(1, *from).set(2, *sampler), &given, &[given.len()], &[]);
            for (at, found) in points.iter().zip(found) {
                let along = |axis: usize| {
                    let layer = (at[axis].round_ties_even() as usize).min(size[axis] - 1);
                    if axis < filtered {
                        taps(at[axis], size[axis], addressing, linear)
                    } else {
                        vec![(layer, 1.0)]
                    }
                };
                let mixed = (0..3).rev().fold(vec![(0, 1.0)], |outer: Vec<(usize, f32)>, axis| {
                    let inner =
                        |(o, v)| along(axis).into_iter().map(move |(i, w)| (o * size[axis] + i, v * w));
                    outer.into_iter().flat_map(inner).collect()
                });
                let expected: f32 = mixed.into_iter().map(|(index, weight)| reds[index] * weight).sum();
                let case = (name, addressing, normalized, linear, at, found, expected);
                assert!((found[0] - expected).abs() < 1e-3 && (found[3] - 1.0).abs() < 1e-6, "{case:x?}");
            }
        }
    }
}

/// A texture unit keeps only 8 bits of each weight. Other devices, and pitches that it cannot take, are exact.
#[test]
fn filtering_is_exact_unless_an_option_allows_the_hardwares() {
    let rig = Rig::new();
    let source = "kernel void k(global float4 *p, image2d_t from, sampler_t sampler) {
        p[get_global_id(0)] = read_imagef(from, sampler, p[get_global_id(0)].xy);
    }";
    let points: Vec<_> =
        (0..50_u8).map(|n| [f32::from(n) * 0.031 - 0.3, f32::from(n % 7) * 0.21, 0.0, 0.0]).collect();
    for (options, tolerance) in
        [("", 1e-5), ("-cl-ochre-hardware-filtering", 0.01), ("-cl-fast-relaxed-math", 0.01)]
    {
        let kernel = kernel_of(&rig.build(rig.source(source), options));
        for (width, addressing) in [
            (8, CL_ADDRESS_CLAMP_TO_EDGE),
            (8, CL_ADDRESS_MIRRORED_REPEAT),
            (8, CL_ADDRESS_REPEAT),
            (5, CL_ADDRESS_CLAMP_TO_EDGE),
        ] {
            let blue = |x: usize, y: usize| (x * 97 + y * 61) as u8;
            let bytes: Vec<_> = (0..4 * width).map(|at| [blue(at % width, at / width), 0, 255, 51]).collect();
            let from = image(&rig, CL_MEM_OBJECT_IMAGE2D, [width, 4, 1], (CL_BGRA, CL_UNORM_INT8), &bytes);
            let sampler =
                new!(clCreateSampler(*rig.context, CL_TRUE, addressing, CL_FILTER_LINEAR), clReleaseSampler);
            let found = rig.run(kernel.set(1, *from).set(2, *sampler), &points, &[points.len()], &[]);
            for (at, found) in points.iter().zip(found) {
                let [xs, ys] = [(at[0], width), (at[1], 4)]
                    .map(|(at, size)| taps(at * size as f32, size, addressing, true));
                let in_row =
                    |y| xs.iter().map(|&(x, weight)| f32::from(blue(x, y)) / 255.0 * weight).sum::<f32>();
                let expected = [1.0, 0.0, ys.iter().map(|&(y, weight)| in_row(y) * weight).sum(), 0.2];
                let is_near =
                    found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance);
                assert!(is_near, "{options}, {width}, {addressing:x}: {found:?} is not {expected:?}");
            }
        }
    }
}

#[test]
fn no_coordinate_leaves_the_image() {
    let rig = Rig::new();
    let source =
        "kernel void k(global float *p, image2d_t from, write_only image2d_t to, sampler_t sampler) {
        float wild = p[get_global_id(0)];
        int far = convert_int_sat(wild);
        p[get_global_id(0)] = read_imagef(from, sampler, (float2)(wild, 0)).x
            + read_imagef(from, sampler, (float2)(0, wild)).x + read_imagef(from, (int2)(far, 1)).x
            + read_imagef(from, sampler, (int2)(1, far)).x;
        write_imagef(to, (int2)(far, 1), 1);
        write_imagef(to, (int2)(0, far), 1);
    }";
    let kernel = rig.kernel(source);
    // Two rows of two zeros, each padded to four, in the middle of NaNs.
    let mut memory = [f32::NAN; 64];
    for at in [31, 32, 35, 36] {
        memory[at] = 0.0;
    }
    let mut written = memory;
    let shape = || cl_image_desc { image_row_pitch: 16, ..flat(2, 2) };
    let [from, to] = [&mut memory, &mut written]
        .map(|data| rig.image(CL_MEM_USE_HOST_PTR, format(CL_R, CL_FLOAT), shape(), &data[31..]));
    let wild = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 3e9, -3e9, 65536.0, -1.0, 2.0, 3.0].repeat(4);
    for addressing in CL_ADDRESS_NONE..=CL_ADDRESS_MIRRORED_REPEAT {
        for (normalized, filter) in [(CL_FALSE, CL_FILTER_NEAREST), (CL_TRUE, CL_FILTER_LINEAR)] {
            let normalized = normalized | cl_bool::from(addressing >= CL_ADDRESS_REPEAT);
            let sampler =
                new!(clCreateSampler(*rig.context, normalized, addressing, filter), clReleaseSampler);
            kernel.set(1, *from).set(2, *to).set(3, *sampler);
            assert_eq!(rig.run(&kernel, &wild, &[wild.len()], &[]), [0.0; 36], "{addressing:x}");
        }
    }
    // Only the NaN became a coordinate of the image, 0.
    assert_eq!(pixels::<f32>(&rig.queue, &to, [2, 2, 1]), [1.0, 0.0, 1.0, 0.0]);
    assert_eq!(std::hint::black_box(&mut written).iter().filter(|value| value.is_nan()).count(), 60);
}

#[test]
fn every_type_of_image_is_written_and_describes_itself() {
    let rig = Rig::new();
    let height_and_layers = "get_image_height(to) + 10 * get_image_array_size(to)";
    for (name, kind, at, size, query, answer) in [
        ("image1d_t", CL_MEM_OBJECT_IMAGE1D, "x", [20, 1, 1], "0", 0),
        ("image1d_array_t", CL_MEM_OBJECT_IMAGE1D_ARRAY, "xy", [20, 3, 1], "get_image_array_size(to)", 3),
        ("image2d_t", CL_MEM_OBJECT_IMAGE2D, "xy", [20, 3, 1], "get_image_dim(to).y", 3),
        ("image2d_depth_t", CL_MEM_OBJECT_IMAGE2D, "xy", [20, 3, 1], "get_image_dim(to).x", 20),
        ("image2d_array_t", CL_MEM_OBJECT_IMAGE2D_ARRAY, "xyzw", [20, 3, 2], height_and_layers, 23),
        ("image2d_array_depth_t", CL_MEM_OBJECT_IMAGE2D_ARRAY, "xyzw", [20, 3, 2], height_and_layers, 23),
        (
            "image3d_t",
            CL_MEM_OBJECT_IMAGE3D,
            "xyzw",
            [20, 3, 2],
            "get_image_depth(to) * get_image_dim(to).y",
            6,
        ),
    ] {
        let kernel = rig.kernel(&format!(
            "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
            kernel void k(global int4 *out, write_only {name} to) {{
                int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
                write_imagef(to, at.{at}, (float)(at.x + 20 * at.y + 60 * at.z));
                *out = (int4)(get_image_width(to), get_image_channel_order(to), get_image_channel_data_type(to),
                              {query});
            }}"
        ));
        let (order, count) = (if name.contains("depth") { CL_DEPTH } else { CL_R }, size.iter().product());
        let to = image(&rig, kind, size, (order, CL_FLOAT), &vec![-1_f32; count]);
        assert_eq!(rig.run(kernel.set(1, *to), &[0; 4], &size, &[]), [20, order, CL_FLOAT, answer], "{name}");
        let expected: Vec<_> = (0..count).map(|at| at as f32).collect();
        assert_eq!(pixels::<f32>(&rig.queue, &to, size), expected, "{name}");
        let access = ask!(clGetKernelArgInfo(*kernel, 1, CL_KERNEL_ARG_ACCESS_QUALIFIER)).get::<cl_uint>();
        assert_eq!(access, CL_KERNEL_ARG_ACCESS_WRITE_ONLY);
        assert_eq!(ask!(clGetKernelArgInfo(*kernel, 1, CL_KERNEL_ARG_TYPE_NAME)).text(), name);
    }
}

#[test]
fn a_group_reads_back_what_it_wrote_to_a_buffer_image_in_halves() {
    let rig = Rig::new();
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(read_write image1d_buffer_t line) {
        int me = get_global_id(0);
        if (me % 3) write_imageh(line, me, read_imageh(line, me) * 2.h);
        barrier(CLK_IMAGE_MEM_FENCE);
        half4 other = read_imageh(line, 31 - me);
        barrier(CLK_IMAGE_MEM_FENCE);
        write_imageh(line, me, other + 0.5h);
    }";
    let kernel = kernel_of(&rig.build(rig.source(source), "-cl-std=CL3.0"));
    let buffer = rig.buffer(&(0..32_u8).map(f32::from).collect::<Vec<_>>());
    let shape = cl_image_desc { buffer: *buffer, ..description(CL_MEM_OBJECT_IMAGE1D_BUFFER, [32, 1, 1]) };
    let line = rig.image::<u8>(0, format(CL_R, CL_FLOAT), shape, &[]);
    rig.launch(kernel.set(0, *line), &[32], &[32]);
    let expected = (0..32_u8).rev().map(|x| f32::from(if x % 3 == 0 { x } else { 2 * x }) + 0.5);
    assert_eq!(rig.read::<f32>(&buffer), expected.collect::<Vec<_>>());
}

#[test]
fn images_and_samplers_pass_between_linked_programs() {
    let rig = Rig::new();
    let library = "__attribute__((noinline)) float at(image2d_t from, sampler_t sampler, float x) {
        return read_imagef(from, sampler, (float2)(x, 0.5f)).x;
    }";
    let user = "constant sampler_t smooth = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    float at(image2d_t, sampler_t, float);
    kernel void k(global float *out, image2d_t even, image2d_t odd) {
        const sampler_t tiled = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
        int me = get_global_id(0);
        out[me] = (me & 1 ? at(odd, smooth, 1) : at(even, smooth, 1)) + at(even, tiled, me / 2.f + 0.25f);
    }";
    let objects = [(library, "-cl-std=CL1.1"), (user, "-cl-std=CL3.0")].map(|(source, options)| {
        let (program, options) = (rig.source(source), CString::new(options).unwrap());
        ok!(clCompileProgram(*program, 0, null(), options.as_ptr(), 0, null(), null(), None, null_mut()));
        program
    });
    let program = linked(&rig, &[*objects[0], *objects[1]], c"");
    let [even, odd] = [[2_f32, 4.0], [20.0, 40.0]].map(|data| row(&rig, 2, (CL_R, CL_FLOAT), &data));
    let found = rig.run(kernel_of(&program).set(1, *even).set(2, *odd), &[0_f32; 18], &[18], &[]);
    assert_eq!(found, cast_slice::<_, f32>(&[[5_f32, 34.0]; 9]));
}

#[test]
fn a_kernel_takes_128_images() {
    let rig = Rig::new();
    let list: String = (0..128).map(|n| format!(", image1d_t i{n}")).collect();
    let widths: String = (0..128).map(|n| format!("out[{n}] = get_image_width(i{n});")).collect();
    let kernel = rig.kernel(&format!("kernel void k(global int *out{list}) {{ {widths} }}"));
    let line = |width| image(&rig, CL_MEM_OBJECT_IMAGE1D, [width, 1, 1], (CL_R, CL_UNORM_INT8), &[0_u8; 128]);
    let images: Vec<_> = (1..=128).map(line).collect();
    (1..).zip(&images).for_each(|(index, image)| _ = kernel.set(index, **image));
    assert_eq!(rig.run(&kernel, &[0; 128], &[1], &[]), (1..=128).collect::<Vec<_>>());
}

#[test]
fn an_image_follows_its_kernels_from_device_to_device() {
    let Some((rig, queues)) = all_devices() else { return };
    let kernel = rig.kernel(
        "kernel void k(image2d_t from, write_only image2d_t to) {
            int2 at = (int2)(get_global_id(0), 0);
            write_imageui(to, at, read_imageui(from, at) * 2 + 1);
        }",
    );
    let images = [3_u8, 0].map(|byte| rig.image(0, RGBA8, flat(WIDTH, 1), &[[byte; 4]; WIDTH]));
    for (turn, queue) in (0..4).zip(queues.iter().cycle()) {
        launch_after(queue, kernel.set(0, *images[turn % 2]).set(1, *images[1 - turn % 2]), WIDTH, &[])
            .wait();
    }
    assert_eq!(pixels::<[u8; 4]>(&rig.queue, &images[0], [WIDTH, 1, 1]), [[63; 4]; WIDTH]);
}
