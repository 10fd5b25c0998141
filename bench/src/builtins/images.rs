//! Reads and writes of images, in the common formats.

use cl_sys::{CL_BGRA, CL_FLOAT, CL_HALF_FLOAT, CL_R, CL_RGBA, CL_UNORM_INT8};

use super::{Line, Sweep};
use crate::Result;

const SIDE: usize = 1024;

/// Each has its name, its order, its type and the bytes of a pixel.
const FORMATS: [(&str, u32, u32, usize); 7] = [
    ("RGBA bytes", CL_RGBA, CL_UNORM_INT8, 4),
    ("BGRA bytes", CL_BGRA, CL_UNORM_INT8, 4),
    ("RGBA halves", CL_RGBA, CL_HALF_FLOAT, 8),
    ("RGBA floats", CL_RGBA, CL_FLOAT, 16),
    ("R bytes", CL_R, CL_UNORM_INT8, 1),
    ("R halves", CL_R, CL_HALF_FLOAT, 2),
    ("R floats", CL_R, CL_FLOAT, 4),
];

const READ: &str = "
kernel void k(global float *out, read_only image2d_t image) {
    uint id = get_global_id(0);
    float2 start = (float2)(id % 1024, id / 1024 % 1024);
    float4 sum = 0;
    for (int step = 0; step < 32; step++)
        sum += read_imagef(image, CLK_ADDRESS_CLAMP_TO_EDGE | FILTER, start + step * (float2)(0.6f, 0.45f));
    out[id] = dot(sum, (float4)(1, 2, 3, 4));
}";

const WRITE: &str = "
kernel void k(global float *out, write_only image2d_t image) {
    uint id = get_global_id(0);
    for (int step = 0; step < 32; step++)
        write_imagef(image, (int2)(id % 1024, (id / 1024 * 32 + step) % 1024), (float4)(1, 2, 3, 4) * (id + step) * 1e-5f);
}";

const ACCESSES: [(&str, &str, &str); 4] = [
    ("read", READ, "-DFILTER=CLK_FILTER_NEAREST"),
    ("linear filter", READ, "-DFILTER=CLK_FILTER_LINEAR"),
    ("relaxed linear filter", READ, "-DFILTER=CLK_FILTER_LINEAR -cl-fast-relaxed-math"),
    ("write", WRITE, ""),
];

pub fn run(sweep: &Sweep) -> Result<()> {
    for (access, source, options) in ACCESSES {
        for (format, order, data_type, size) in FORMATS {
            let line = Line {
                name: format!("image {access}, {format}"),
                source: source.to_owned(),
                options,
                is_optional: false,
            };
            // In each of the types, this byte makes an ordinary number.
            let make_image =
                || sweep.device.image_of((order, data_type), SIDE, &vec![0x3c; SIDE * SIDE * size]).map(Some);
            sweep.measure_with(&line, make_image)?;
        }
    }
    Ok(())
}
