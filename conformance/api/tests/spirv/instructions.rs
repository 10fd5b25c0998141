//! What SPIR-V's instructions compute.

use super::*;

const TWINS: &str = include_str!("modules/twins.cl");

/// The kernels of `twins.cl`, from its source and from its module.
fn twins(rig: &Rig) -> [Owned; 2] {
    [rig.build(rig.source(TWINS), "-cl-std=CL3.0"), built(rig, module!("twins"))]
}

#[test]
fn kernels_give_the_same_from_spirv_as_from_source() {
    let rig = Rig::new();
    let (programs, numbers) = (twins(&rig), rig.buffer(&noise(1024, 9)));
    let names = ask!(clGetProgramInfo(*programs[0], CL_PROGRAM_KERNEL_NAMES)).text();
    for name in names.split(';').filter(|&name| name != "images") {
        let [expected, found] = programs.each_ref().map(|program| {
            rig.run(kernel_named(program, name).set(1, *numbers), &[0_u32; 16 * 64], &[64], &[32])
        });
        assert!(expected.iter().filter(|&&word| word != 0).count() >= 64, "{name} wrote too little");
        let wrong = (0..expected.len()).find(|&at| found[at] != expected[at]);
        assert_eq!(wrong.map(|at| (at / 16, at % 16, found[at], expected[at])), None, "in {name}");
    }

    let border =
        new!(clCreateSampler(*rig.context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST), clReleaseSampler);
    let [expected, found] = programs.each_ref().map(|program| {
        let [from, to] = [1, 2].map(|seed| rig.image(0, RGBA8, flat(8, 8), &noise(256, seed)));
        let kernel = kernel_named(program, "images");
        let words =
            rig.run(kernel.set(1, *from).set(2, *to).set(3, *border), &[0_u32; 16 * 64], &[64], &[32]);
        [words, pixels(&rig.queue, &to, [8, 8, 1])].concat()
    });
    assert_eq!(expected[8..10], [8, 8]);
    same(&found, &expected);
}

#[test]
fn instructions_that_opencl_c_lacks_are_right() {
    let rig = Rig::new();
    let kernel = kernel_of(&built(&rig, module!("arithmetic")));
    let run = |a: i32, b: i32| rig.run(&kernel, &[[a, b].as_slice(), &[0; 13]].concat(), &[1], &[]);
    let bits = |real: f32| real.to_bits() as i32;
    assert_eq!(run(-7, 3), [2, 0, 0, 2, -1, 0, bits(2.0), -2, -56, 9, 3, -7, 5, 1, 62]);
    assert_eq!(run(7, -3), [-2, 1, 1, 6, -1, 7, bits(-2.0), -2, 56, 9, -3, 7, 5, 2, 3]);
    assert_eq!(run(1, -1), [0, 1, 1, 0, -1, 1, bits(-0.0), -1, 8, 9, -1, 1, 5, 1, 1]);
}

#[test]
fn instructions_of_extensions_are_right() {
    let rig = Rig::new();
    let kernel = kernel_of(&built(&rig, module!("extensions")));
    let (a, b, real) = (0x0102_03e4_u32, 0x0001_ff02, f32::to_bits);
    let found = rig.run(
        &kernel,
        &[[a, b, real(0.5), real(9.0), real(-1.0)].as_slice(), &[0; 9]].concat(),
        &[64],
        &[64],
    );
    assert_eq!(found[2..5], [2016.5, 0.0, 63.0].map(real));
    assert_eq!(found[5..8], [0x0102_0024, -2_i32 as u32, a.reverse_bits()]);
    let dots = [0xe4 * 2 + 3 * 0xff + 2, -28 * 2 + 3 * 0xff + 2, i32::MAX, 2 * 2 + 3 * 3];
    assert_eq!(found[8..12], dots.map(|dot| dot as u32));
    assert_eq!(found[12], 3 % found[13]);
}

#[test]
fn the_shuffles_that_sycl_compilers_use_are_right() {
    let rig = Rig::new();
    let found = rig.run(&kernel_of(&built(&rig, module!("shuffles"))), &[0_u32; 64 * 8], &[64], &[64]);
    let size = found[0];
    for (item, found) in (0..).zip(found.chunks(8)) {
        let (lane, first) = (item % size, item - item % size);
        let down = if lane + 3 < size { item + 3 } else { 100 + item + 3 - size };
        let up = if lane >= 2 { item - 2 } else { 100 + item + size - 2 };
        assert_eq!(found[..6], [size, first + 3, item ^ 1, 100 + (item ^ 1), down, up], "item {item}");
    }
}

#[test]
fn a_group_multiplies_and_combines_bits_in_any_width() {
    let rig = Rig::new();
    let found =
        rig.run(&kernel_of(&built(&rig, module!("uniform_groups"))), &[0_u32; 100 * 8], &[100], &[100]);
    let odd = |items: u32| (0..items).map(|item| 2 * item + 1);
    let product = |items| odd(items).fold(1, u32::wrapping_mul);
    for (item, found) in (0..).zip(found.chunks(8)) {
        let (sign, xor) = ((-1_f32).powi(item as i32 + 1).to_bits(), odd(item + 1).fold(0, |a, b| a ^ b));
        let least = odd(item).map(|value| value as i8).min().unwrap_or(i8::MAX) as u32;
        let expected =
            [product(100), product(item), sign, xor, (item > 5).into(), product(100) & 255, least, 7];
        assert_eq!(found, expected, "item {item}");
    }
}

#[test]
fn a_child_reads_what_its_parent_has_written_to_a_pipe() {
    let rig = Rig::new();
    let (kernel, _default) =
        (kernel_of(&built(&rig, module!("children"))), rig.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT, 4096));
    let pipe = new!(clCreatePipe(*rig.context, 0, 4, 5, null()), clReleaseMemObject);
    assert_eq!(rig.run(kernel.set(1, *pipe).set(2, *pipe), &[30, -1, -1], &[1], &[]), [30, 35, 0]);
}
