//! What `restrict` does to the memory accesses in PTX.

use ochre_abi::Target;

/// The accesses to global memory, the barriers and the fences of the kernel `k`, in the order of its text.
fn accesses(source: &str) -> String {
    let code = ochre_cc::compile_source(source, "-cl-std=CL3.0", &Target::Nvidia { sm: 60 }).unwrap();
    let text = String::from_utf8(code.image).unwrap();
    let entry = text.split(".entry ").find(|entry| entry.starts_with("ochre_k(")).unwrap();
    let kinds = [
        ("ld.global.nc", "ld.nc"),
        ("ld.global", "ld"),
        ("st.global", "st"),
        ("atom.", "atom"),
        ("bar", "bar"),
        ("membar", "fence"),
    ];
    let kind_of = |line: &str| kinds.iter().find(|(start, _)| line.trim().starts_with(start));
    entry.lines().filter_map(kind_of).map(|(_, kind)| *kind).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_written_pointer_keeps_its_accesses_around_every_kind_of_synchronisation() {
    for (synchronise, instructions) in [
        ("barrier(CLK_GLOBAL_MEM_FENCE)", "bar"),
        ("sub_group_barrier(CLK_GLOBAL_MEM_FENCE)", "bar"),
        ("mem_fence(CLK_GLOBAL_MEM_FENCE)", "fence"),
        ("atomic_fetch_add(flag, 1)", "fence atom fence"),
        ("wait_group_events(0, (event_t *)0)", "bar"),
    ] {
        let body = format!(
            "size_t i = get_local_id(0); t[i] = 1; {synchronise}; int x = t[i]; {synchronise}; t[i] = x + 1;"
        );
        let parameters = "global int *restrict t, global atomic_int *flag";
        for source in [
            format!("kernel void k({parameters}) {{ {body} }}"),
            format!("void f({parameters}) {{ {body} }} kernel void k({parameters}) {{ f(t, flag); }}"),
        ] {
            assert_eq!(accesses(&source), format!("st {instructions} ld {instructions} st"), "{source}");
        }
    }
}

#[test]
fn a_function_that_only_reads_sees_what_its_callers_write() {
    let source = "int twice(global const int *restrict t) {
            int before = t[1];
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            return before + t[1];
        }
        kernel void k(global int *t) { t[get_local_id(0)] = twice(t); }";
    assert_eq!(accesses(source), "ld fence ld st");
}

#[test]
fn an_input_uses_the_read_only_cache_across_a_barrier() {
    let source = "kernel void k(global const float *restrict in, global float *restrict out) {
        out[get_local_id(0)] = vload2(0, in).x;
        barrier(CLK_GLOBAL_MEM_FENCE);
        out[0] = out[1];
    }";
    assert_eq!(accesses(source), "ld.nc st bar ld st");
}

#[test]
fn a_barrier_in_another_kernel_costs_nothing() {
    let alone = "kernel void k(global const int *restrict in, global int *restrict out) {
        out[0] = in[0], out[9] = in[0], out[0] = 1;
    }";
    let other = "kernel void other(global int *restrict p) { barrier(CLK_GLOBAL_MEM_FENCE); *p = 1; }";
    assert_eq!([accesses(alone), accesses(&format!("{alone} {other}"))], ["ld.nc st st"; 2]);
}
