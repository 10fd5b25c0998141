//! Images, and a model of where their bytes lie.

use super::*;

pub const RGBA8: cl_image_format = format(CL_RGBA, CL_UNSIGNED_INT8);

/// Each type of image that needs no buffer, with a small extent.
pub const SHAPES: [(cl_mem_object_type, [usize; 3]); 5] = [
    (CL_MEM_OBJECT_IMAGE1D, [37, 1, 1]),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, [13, 6, 1]),
    (CL_MEM_OBJECT_IMAGE2D, [21, 9, 1]),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, [7, 5, 4]),
    (CL_MEM_OBJECT_IMAGE3D, [9, 4, 5]),
];

pub const fn format(order: cl_channel_order, data_type: cl_channel_type) -> cl_image_format {
    cl_image_format { image_channel_order: order, image_channel_data_type: data_type }
}

/// A description whose last used extent counts the layers of an array.
pub fn description(kind: cl_mem_object_type, [width, height, depth]: [usize; 3]) -> cl_image_desc {
    cl_image_desc {
        image_type: kind,
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { height } else { depth },
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    }
}

pub fn flat(width: usize, height: usize) -> cl_image_desc {
    description(CL_MEM_OBJECT_IMAGE2D, [width, height, 1])
}

impl Rig {
    /// An image with a copy of `contents`, unless those are empty or `flags` lend them.
    #[track_caller]
    pub fn image<T>(
        &self,
        flags: cl_mem_flags,
        format: cl_image_format,
        shape: cl_image_desc,
        contents: &[T],
    ) -> Owned {
        let copied = !contents.is_empty() && flags & CL_MEM_USE_HOST_PTR == 0;
        let flags = flags | if copied { CL_MEM_COPY_HOST_PTR } else { 0 };
        let host = if contents.is_empty() { null_mut() } else { input(contents) };
        new!(clCreateImage(*self.context, flags, &format, &shape, host), clReleaseMemObject)
    }
}

/// An image's pixels, with no gaps.
#[track_caller]
pub fn pixels<T: bytemuck::Pod>(queue: &Owned, image: &Owned, extent: [usize; 3]) -> Vec<T> {
    let size: usize = ask!(clGetImageInfo(**image, CL_IMAGE_ELEMENT_SIZE)).get();
    let mut all = vec![T::zeroed(); extent.iter().product::<usize>() * size / size_of::<T>()];
    enqueue!(clEnqueueReadImage(
        **queue,
        **image,
        CL_TRUE,
        [0; 3].as_ptr(),
        extent.as_ptr(),
        0,
        0,
        output(&mut all)
    ));
    all
}

/// The index of each pixel of a region, given the pixels from row to row and from slice to slice.
pub fn places(origin: [usize; 3], region: [usize; 3], [row, slice]: [usize; 2]) -> Vec<usize> {
    let [xs, ys, zs] = [0, 1, 2].map(|axis| origin[axis]..origin[axis] + region[axis]);
    let rows = zs.flat_map(|z| ys.clone().map(move |y| z * slice + y * row));
    rows.flat_map(|start| xs.clone().map(move |x| start + x)).collect()
}
