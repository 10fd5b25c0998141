//! What the GPU targets make of their makers' dialects. The API tests run such kernels where there is a GPU.

use ochre_abi::{DeviceCode, Target};

const NVIDIA: Target = Target::Nvidia { sm: 90 };

fn build(source: &str, options: &str, target: &Target) -> DeviceCode {
    ochre_cc::compile_source(source, options, target).unwrap_or_else(|log| panic!("{target:?}: {log}"))
}

fn ptx(code: &DeviceCode) -> &str {
    str::from_utf8(&code.image).unwrap()
}

#[test]
fn each_target_takes_only_its_own_assembly_and_built_in_functions() {
    let targets = [Target::Host, NVIDIA, Target::Amd { processor: "gfx1030".into() }];
    let bodies = [
        (0, r#"asm("bswapl %0" : "+r"(x));"#),
        (1, r#"asm("prmt.b32 %0, %0, 0, 0x0123;" : "+r"(x));"#),
        (1, "x = __nvvm_read_ptx_sreg_laneid();"),
        (2, r#"asm("v_bfrev_b32 %0, %0" : "+v"(x));"#),
        (2, "x = __builtin_amdgcn_readfirstlane(x);"),
    ];
    for (owner, body) in bodies {
        let source = format!("kernel void k(global uint *p) {{ uint x = *p; {body} *p = x; }}");
        assert!(build(&source, "", &targets[owner]).has_vendor_code, "{body}");
        // Only the driver reads PTX, so the compiler cannot tell it from other assembly with the same constraints.
        let is_checked = |other: usize| other != owner && (owner, other) != (0, 1);
        for other in (0..3).filter(|&other| is_checked(other)) {
            assert!(ochre_cc::compile_source(&source, "", &targets[other]).is_err(), "{body} on {other}");
        }
    }
}

#[test]
fn local_variables_beyond_48_kib_become_dynamic_shared_memory() {
    let source = "kernel void k(global int *p) {
        local int all[WORDS];
        all[p[0]] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        p[1] = all[p[2]];
    }";
    for (bytes, dynamic) in [(48 << 10, 0), (100 << 10, 100 << 10)] {
        let code = build(source, &format!("-DWORDS={}", bytes / 4), &NVIDIA);
        assert_eq!((code.kernels[0].static_local, code.kernels[0].extra_dynamic_local), (bytes, dynamic));
        assert_eq!(ptx(&code).contains(&format!("[{bytes}]")), dynamic == 0);
    }
}

#[test]
fn a_large_function_that_takes_a_private_array_is_inlined_unless_it_says_otherwise() {
    let rounds = (0..400).map(|n| format!("s[{}] += rotate(s[{}], {}u) ^ {n};", n % 4, (n + 1) % 4, n % 31));
    let source = format!(
        "ATTRIBUTE void mix_all(uint *s) {{ {} }}
         kernel void k(global uint4 *p) {{
             uint s[4] = {{p->x, p->y, p->z, p->w}};
             mix_all(s), mix_all(s), mix_all(s);
             *p = (uint4)(s[0], s[1], s[2], s[3]);
         }}",
        String::from_iter(rounds)
    );
    for (attribute, private_size) in [("", 0), ("__attribute__((noinline))", 16)] {
        let code = build(&source, &format!("-DATTRIBUTE={attribute}"), &NVIDIA);
        assert_eq!(code.kernels[0].private_size, private_size);
        assert_eq!(ptx(&code).contains("call.uni"), private_size > 0);
    }
}

#[test]
fn nvidias_options_limit_the_registers() {
    let source = "kernel void k(global int *p) { *p = 1; }";
    assert!(ptx(&build(source, "-cl-nv-maxrregcount=40", &NVIDIA)).contains(".maxnreg 40"));
}
