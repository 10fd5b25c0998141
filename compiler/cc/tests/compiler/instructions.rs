//! The GPUs' own instructions for sub-groups and dot products, on the processors that have them.

use ochre_abi::{AMD_PROCESSORS, Target};
use ochre_compiler::options::CompileOptions;
use ochre_compiler::protocol::{Form, Input, Job};

const SOURCE: &str = "kernel void k(global int *p) {
    p += get_global_id(0);
    *p = sub_group_reduce_add(*p) + sub_group_shuffle_xor(*p, 3) + dot_4x8packed_su_int(p[0], p[1]);
}";

/// The assembly text, and the size of a sub-group.
fn build(target: &Target) -> (String, u32) {
    let input =
        Input::Source { text: SOURCE.into(), headers: Vec::new(), options: CompileOptions::default() };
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
