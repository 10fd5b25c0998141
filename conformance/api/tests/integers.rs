//! Integer arithmetic, and the functions of OpenCL C 3.1 that older versions have as extensions.

use crate::support::*;

#[test]
fn dot_products_take_each_mix_of_signs_and_saturate() {
    let rig = Rig::new();
    let source = "kernel void k(global uint *p) {
        p += 8 * get_global_id(0);
        uint a = p[0], b = p[1], sum = p[2];
        p[0] = dot(as_uchar4(a), as_uchar4(b));
        p[1] = dot_4x8packed_ss_int(a, b);
        p[2] = dot(as_uchar4(a), as_char4(b));
        p[3] = dot_4x8packed_su_int(a, b);
        p[4] = dot_acc_sat_4x8packed_uu_uint(a, b, sum);
        p[5] = dot_acc_sat(as_char4(a), as_char4(b), (int)sum);
        p[6] = dot_acc_sat_4x8packed_us_int(a, b, sum);
        p[7] = dot_acc_sat(as_char4(a), as_uchar4(b), (int)sum);
    }";
    let mut random = fastrand::Rng::with_seed(1);
    let sums = [0, u32::MAX - 9, i32::MAX as u32 - 9, i32::MIN as u32 + 9];
    let mut word =
        |item: usize| [0x8080_8080, u32::MAX, 0x7f7f_7f7f].get(item).copied().unwrap_or(random.u32(..));
    let rows: Vec<_> =
        (0..100).map(|item| [word(item % 10), word(item / 10), sums[item % 4], 0, 0, 0, 0, 0]).collect();
    let expected = rows.iter().map(|&[a, b, sum, ..]| {
        let bytes = |word: u32, signed| {
            word.to_le_bytes().map(|n| if signed { i32::from(n as i8) } else { n.into() })
        };
        let [uu, ss, us, su] = [(false, false), (true, true), (false, true), (true, false)]
            .map(|(p, q)| bytes(a, p).iter().zip(bytes(b, q)).map(|(a, b)| a * b).sum::<i32>());
        let plus = |product: i32| product.saturating_add(sum as i32);
        [uu, ss, us, su, sum.saturating_add(uu as u32) as i32, plus(ss), plus(us), plus(su)].map(|n| n as u32)
    });
    same(&rig.run(&rig.kernel(source), &rows, &[100], &[]), &expected.collect::<Vec<_>>());
}

#[test]
fn bit_fields_may_be_empty_or_whole() {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c95;
    let rig = Rig::new();
    let source = "kernel void k(global ulong *p) {
        p += 4 * get_global_id(0);
        T base = (T)(PART)p[0];
        uint offset = p[1], count = p[2];
        p[0] = bitfield_insert(base, (T)~base, offset, count)LAST;
        p[1] = bitfield_extract_signed(base, offset, count)LAST;
        p[2] = bitfield_extract_unsigned(base, offset, count)LAST;
        p[3] = bit_reverse(base)LAST;
    }";
    for (part, width, last, bits) in
        [("uchar", "", "", 8), ("ushort", "3", ".z", 16), ("uint", "", "", 32), ("ulong", "2", ".y", 64)]
    {
        let options = format!("-cl-std=CL3.0 -DT={part}{width} -DPART={part} -DLAST={last}");
        let kernel = kernel_of(&rig.build(rig.source(source), &options));
        let ones = |count: u64| ((1_u128 << count) - 1) as u64;
        let base = BASE & ones(bits);
        let rows: Vec<_> =
            (0..=bits).flat_map(|at| (0..=bits - at).map(move |count| [base, at, count, 0])).collect();
        let expected = rows.iter().map(|&[_, offset, count, _]| {
            let field = base.unbounded_shr(offset as u32) & ones(count);
            let sign = if count > 0 && field >> (count - 1) == 1 { !ones(count) } else { 0 };
            [
                base ^ (field ^ !base & ones(count)).unbounded_shl(offset as u32),
                field | sign,
                field,
                base.reverse_bits() >> (64 - bits),
            ]
        });
        same(&rig.run(&kernel, &rows, &[rows.len()], &[]), &expected.collect::<Vec<_>>());
    }
}

#[test]
fn an_older_program_keeps_its_own_use_of_an_added_name() {
    let rig = Rig::new();
    for own in [
        "constant int bit_reverse[] = {0, 2, 1, 3};\n#define VALUE bit_reverse[1]",
        "int bit_reverse(uint x) { return x >> 1 | (x & 1) << 1; }\n#define VALUE bit_reverse(1)",
        "uint bit_reverse(uint x) { return x >> 1 | (x & 1) << 1; }\n#define VALUE bit_reverse(1)",
        "size_t get_sub_group_size(void) { return 2; }\n#define VALUE get_sub_group_size()",
    ] {
        for options in ["", "-cl-std=CL3.0"] {
            let source = format!("{own}\nkernel void k(global int *p) {{ *p = VALUE; }}");
            assert_eq!(rig.result(&rig.build(rig.source(&source), options)), 2, "{own}");
        }
    }
}

#[test]
fn a_saturated_conversion_makes_nan_zero() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
         kernel void k(global int *p) {
             float x = as_float(*p);
             *p = convert_char_sat(x) | convert_int_sat_rte(x) | convert_ushort2_sat((float2)x).y
                 | (convert_long_sat((double)x) != 0) | (convert_ulong_sat(x) != 0) | convert_short_sat((half)x);
         }",
    );
    assert_eq!(rig.run(&kernel, &[f32::NAN.to_bits()], &[1], &[]), [0]);
}

#[test]
fn a_chain_of_multiply_adds_is_right() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global uint *p) {
             uint a = p[0], b = p[1];
             for (int i = 0; i < 4; i++) { a = a * b + b; b = a * b + a; }
             p[0] = a, p[1] = b;
         }",
    );
    let step = |[a, b]: [u32; 2], _| [b, a.wrapping_mul(b).wrapping_add(b)];
    assert_eq!(rig.run(&kernel, &[6_u32, 10], &[1], &[]), (0..8).fold([6, 10], step));
}

#[test]
fn longs_divide_and_saturate_at_every_size() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void k(global ulong *p) {
             p += 6 * get_global_id(0);
             ulong a = p[0], b = p[1];
             p[0] = a / b, p[1] = a % b, p[2] = (long)a / (long)b, p[3] = (long)a % (long)b;
             p[4] = upsample(mad_sat((uint)a, (uint)b, 9u), mad_sat((int)a, (int)b, -9));
             p[5] = mul_hi((uint)a, (uint)b) != 0;
         }",
    );
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || (random.u64(..) >> random.u32(..64) << random.u32(..8)).wrapping_sub(random.u64(..2));
    // Many dividends are a multiple of the divisor, or one less.
    let row = |n: u64| {
        let (a, b) = (word(), word().clamp(1, u64::MAX - 1));
        [if n.is_multiple_of(2) { a } else { (a - a % b).wrapping_sub(n / 2 % 2) }, b, 0, 0, 0, 0]
    };
    let rows: Vec<_> = (0..4000).map(row).collect();
    let expected = rows.iter().map(|&[a, b, ..]| {
        let product = u64::from(a as u32) * u64::from(b as u32);
        let signed = (i64::from(a as i32) * i64::from(b as i32) - 9).clamp(i32::MIN.into(), i32::MAX.into());
        let saturated = (product + 9).min(u32::MAX.into()) << 32 | u64::from(signed as u32);
        let [p, q] = [a, b].map(|word| word as i64);
        [a / b, a % b, (p / q) as u64, (p % q) as u64, saturated, (product >> 32 != 0).into()]
    });
    same(&rig.run(&kernel, &rows, &[rows.len()], &[]), &expected.collect::<Vec<_>>());
}

#[test]
fn the_low_bits_of_a_float_result_are_stored_as_bits() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
         kernel void k(global uint *p) {
             uint n = p[0];
             p[0] = as_ulong(n / 3.0);
             *(global ushort *)(p + 1) = as_uint(n * 0.1f);
             *(global uchar *)(p + 2) = as_uint(n + 0x1p23f);
             *(global uchar *)(p + 3) = as_ushort((half)n + (half)1024);
         }",
    );
    let expected = [(7.0_f64 / 3.0).to_bits() as u32, (7.0_f32 * 0.1).to_bits() & 0xffff, 7, 7];
    assert_eq!(rig.run(&kernel, &[7_u32, 0, 0, 0], &[1], &[]), expected);
}
