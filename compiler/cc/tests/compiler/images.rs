//! Images in each number of vector lanes, and in GPU code. The API tests cover formats and samplers.

use ochre_abi::{ImageArgument, Target};

use crate::launch::{Program, Range, value};

/// Adds to each pixel the `n` pixels from it rightwards, where `CONDITION` holds.
const SUM: &str = "
    __attribute__((noinline)) uint4 at(image2d_t from, int2 p) { return read_imageui(from, p); }
    kernel void k(image2d_t from, write_only image2d_t to, int n) {
        int2 p = (int2)(get_global_id(0), get_global_id(1));
        uint4 sum = 0;
        for (int i = 0; i < n; i++) sum += at(from, p + (int2)(i, 0));
        if (CONDITION) write_imageui(to, p, sum);
    }";

/// `CL_RGBA` of `CL_UNSIGNED_INT32`, in 48 by 2 pixels, from the second byte of `bytes` on.
fn image(bytes: &mut [u8]) -> ImageArgument {
    let address = bytes[1..].as_mut_ptr() as u64;
    ImageArgument {
        address,
        width: 48,
        row_pixels: 48,
        height: 2,
        depth: 1,
        slice_rows: 2,
        order: 5,
        data_type: 12,
        ..ImageArgument::default()
    }
}

#[test]
fn images_at_odd_addresses_work_in_any_number_of_lanes() {
    let odd = |words: Vec<u32>| [&[0], bytemuck::cast_slice::<_, u8>(&words)].concat();
    let sum = |at: u32| (0..3).filter(|i| at / 4 % 48 + i < 48).map(|i| at + 4 * i).sum();
    let expected = odd((0..384).map(|at| if at / 4 % 3 == 1 { 0 } else { sum(at) }).collect());
    // A kernel that asks for its local IDs is also made for tiles of 8 by 8.
    for (target, condition, width) in [
        (Target::Host, "p.x%3!=1", 48),
        (Target::Host, "p.x%3!=1+get_local_id(1)*get_local_id(0)", 8),
        (Target::HostBaseline, "p.x%3!=1", 48),
    ] {
        let program = Program::build_for(&target, SUM, &format!("-DCONDITION={condition}"));
        let (mut from, mut to) = (odd((0..384).collect()), odd(vec![0; 384]));
        let range = Range { groups: [48 / width, 2, 1], local: [width, 1, 1], offset: [0; 3] };
        program.run("k", range, &mut [value(&image(&mut from)), value(&image(&mut to)), value(&3)]);
        assert_eq!(to, expected, "{target:?}, {condition}");
    }
}

#[test]
fn a_gpu_reads_an_image_argument_where_it_lies() {
    for target in [Target::Nvidia { sm: 90 }, Target::Amd { processor: "gfx900".into() }] {
        let code = ochre_cc::compile_source(SUM, "-DCONDITION=1", &target).unwrap();
        assert_eq!(code.kernels[0].private_size, 0);
        assert!(!String::from_utf8_lossy(&code.image).contains("cvta"));
    }
}
