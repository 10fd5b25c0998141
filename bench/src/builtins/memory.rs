//! The functions that reach memory or other work-items.

use super::{Line, Sweep};
use crate::Result;

/// Each step gets another element, `at`, of arrays that stay in the caches.
const KERNEL: &str = "
kernel void k(global float *out, global const float *in) {
    local float tile[512];
    uint id = get_global_id(0), own = get_local_id(0);
    float sum = tile[own] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 0; step < 32; step++) {
        uint at = id + 64 * step & 4095, near = own + step & 63;
        STATEMENT;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[65536 + id] = sum + tile[own];
}";

const MACROS: &str = "
#define WAIT(copy) event_t event = copy; wait_group_events(1, &event)
#define ADD(space, pointer) \\
    atomic_fetch_add_explicit((space atomic_float *)(pointer), 1.0f, memory_order_relaxed, memory_scope_work_group)";

const IN_EVERY_VERSION: &[(&str, &str)] = &[
    ("vload3", "sum += dot(vload3(at, in), (float3)(1, 2, 3))"),
    ("vload4", "sum += dot(vload4(at, in), (float4)(1, 2, 3, 4))"),
    ("vstore4", "vstore4((float4)(sum + step), at, out)"),
    ("vload_half", "sum += vload_half(at, (global const half *)in)"),
    ("vload_half4", "sum += dot(vload_half4(at, (global const half *)in), (float4)(1, 2, 3, 4))"),
    ("vloada_half4", "sum += dot(vloada_half4(at, (global const half *)in), (float4)(1, 2, 3, 4))"),
    ("vstore_half_rte", "vstore_half_rte(sum + step, at, (global half *)out)"),
    ("vstorea_half4_rtz", "vstorea_half4_rtz((float4)(1, 2, 3, 4) * (sum + step), at, (global half *)out)"),
    (
        "async_work_group_copy",
        "WAIT(async_work_group_copy(tile, in + 64 * step, 256, 0)); sum += tile[near]; barrier(CLK_LOCAL_MEM_FENCE)",
    ),
    (
        "async_work_group_strided_copy",
        "WAIT(async_work_group_strided_copy(tile, in + step, 256, 3, 0)); sum += tile[near]; barrier(CLK_LOCAL_MEM_FENCE)",
    ),
    ("local atomic_add", "atomic_add((local int *)tile + near, step)"),
    ("local atomic_max", "atomic_max((local int *)tile + near, step)"),
    ("local atomic_cmpxchg", "atomic_cmpxchg((local int *)tile + near, step, id)"),
    ("global atomic_add", "atomic_add((global int *)out + at, step)"),
    ("global atomic_max", "atomic_max((global int *)out + at, step)"),
    ("global atomic_cmpxchg", "atomic_cmpxchg((global int *)out + at, step, id)"),
];

const OPTIONAL: &[(&str, &str)] = &[
    ("local atomic_fetch_add of floats", "ADD(local, tile + near)"),
    ("global atomic_fetch_add of floats", "ADD(global, out + at)"),
    ("sub_group_reduce_add", "sum += sub_group_reduce_add(sum + near)"),
    ("sub_group_reduce_max of integers", "sum += sub_group_reduce_max(as_int(sum) ^ (int)near)"),
    ("sub_group_scan_inclusive_add", "sum += sub_group_scan_inclusive_add(sum + near)"),
    ("sub_group_broadcast", "sum += sub_group_broadcast(sum + near, step & 3)"),
    ("sub_group_shuffle_xor", "sum += sub_group_shuffle_xor(sum + near, 1)"),
];

pub fn run(sweep: &Sweep) -> Result<()> {
    for (lines, options) in [(IN_EVERY_VERSION, ""), (OPTIONAL, "-cl-std=CL3.0")] {
        for &(name, statement) in lines {
            let source = format!("#define STATEMENT {statement}{MACROS}{KERNEL}");
            sweep.measure(&Line {
                name: name.to_owned(),
                source,
                options,
                is_optional: !options.is_empty(),
            })?;
        }
    }
    Ok(())
}
