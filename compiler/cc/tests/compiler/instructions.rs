//! The GPUs' own instructions for sub-groups, dot products and other built-in functions, on the processors that have them.

use ochre_abi::{AMD_PROCESSORS, Target};
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{Form, Input, Job};

const SOURCE: &str = "kernel void k(global int *p) {
    p += get_global_id(0);
    *p = sub_group_reduce_add(*p) + sub_group_shuffle_xor(*p, 3) + dot_4x8packed_su_int(p[0], p[1]);
}";

/// The assembly text, and the size of a sub-group.
fn build(target: &Target) -> (String, u32) {
    build_with(target, SOURCE, "")
}

fn build_with(target: &Target, source: &str, options: &str) -> (String, u32) {
    let options = CompileOptions::parse(options).unwrap();
    let input = Input::Source { text: source.into(), headers: Vec::new(), options };
    let job = Job { listing: Some(Form::Assembly), ..Job::build(input, target) };
    let response = ochre_cc::respond(&job, None);
    let product = response.product.unwrap_or_else(|_| panic!("{target:?}: {}", response.log));
    (response.listing, product.code.unwrap().kernels[0].sub_group_size)
}

#[test]
fn a_sub_group_is_a_warp() {
    for (sm, dot, redux) in [(60, false, false), (61, true, false), (75, true, false), (86, true, true)] {
        let target = Target::Nvidia { sm };
        let (text, lanes) = build(&target);
        let has = ["shfl.sync.bfly", "dp4a.u32.s32", "redux.sync.add"].map(|name| text.contains(name));
        assert_eq!((lanes, has, target.has_dot_products()), (32, [true, dot, redux], dot), "sm_{sm}");
    }
}

#[test]
fn a_sub_group_is_a_wavefront() {
    for processor in AMD_PROCESSORS {
        let target = Target::Amd { processor: (*processor).to_owned() };
        let (text, lanes) = build(&target);
        let wavefront = text.lines().find_map(|line| line.trim().strip_prefix(".wavefront_size:"));
        assert_eq!(wavefront.unwrap().trim(), lanes.to_string(), "{processor}");
        assert_eq!(text.contains("v_dot4"), target.has_dot_products(), "{processor}");
    }
}

#[test]
fn built_in_functions_use_the_instruction_that_there_is() {
    let (nvidia, amd) = (Target::Nvidia { sm: 80 }, Target::Amd { processor: "gfx1030".into() });
    for (target, options, statement, wanted, unwanted) in [
        (&nvidia, "", "vstore_half_rte(x, 0, h)", "cvt.rn.f16.f32", "setp.lt"),
        (&nvidia, "", "vstore_half_rtz((double)x * x, 0, h)", "cvt.rz.f16.f64", "setp.lt"),
        (&nvidia, "", "*p = convert_int_sat_rtn(x)", "cvt.rmi.s32.f32", "selp"),
        (&nvidia, "", "*p = p[(uchar)x]", "cvt.rzi.u32.f32", "cvt.rzi.u16"),
        (&nvidia, "", "*p = convert_float_rtp(as_long((double)x))", "cvt.rp.f32.s64", "selp"),
        (&nvidia, "", "*p = shuffle(vload4(1, p), (uint4)x).x", "selp", "st.local"),
        (
            &nvidia,
            "",
            "*(global half2 *)h = fmax(*(global half2 *)h, *(global half2 *)p)",
            "max.f16x2",
            "cvt.f32.f16",
        ),
        (&nvidia, "", "*p = read_imagef(image, LINEAR, (float2)x).x", "tex.1d.v4.f32.s32", "st.local"),
        (&nvidia, "", "*p = sin(x)", "fma.rn.f32", "sin.approx"),
        (&nvidia, "-cl-fast-relaxed-math", "*p = sin((float2)x).y", "sin.approx", "fma.rn.f32"),
        (&amd, "", "vstore_half_rtz(x, 0, h)", "v_cvt_pkrtz_f16_f32", "v_cmp"),
        (&amd, "", "*p = convert_int_sat(x)", "v_cvt_i32_f32", "v_cmp"),
        (&amd, "", "*(global half2 *)h *= *(global half2 *)p", "v_pk_mul_f16", "v_cvt_f32_f16"),
    ] {
        let source = format!(
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
             #define LINEAR CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE
             kernel void k(global float *p, global half *h, image2d_t image, float x) {{ {statement}; }}"
        );
        let (text, _) = build_with(target, &source, options);
        assert!(text.contains(wanted) && !text.contains(unwanted), "{statement}:\n{text}");
    }
}
