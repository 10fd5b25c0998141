// Kernels that must give the same from their source as from the SPIR-V that clang makes of it.
// Each work-item has 16 words of `out`.

#define KERNEL(name) kernel void name(global uint *words, global const uint *in)
#define ID get_global_id(0)
#define out (words + 16 * ID)

KERNEL(places) {
    for (uint d = 0; d < 2; d++) {
        out[d] = get_global_id(d) + 100 * get_local_id(d) + 10000 * get_group_id(d);
        out[2 + d] = get_global_size(d) + 100 * get_local_size(d) + 10000 * get_num_groups(d);
    }
    out[4] = get_work_dim() + get_global_offset(0) + get_enqueued_local_size(0);
    out[5] = get_global_linear_id() + 100 * get_local_linear_id();
}

KERNEL(control) {
    uint x = in[ID] % 500 + 1, steps = 0, counts[7] = {0};
    for (; x != 1 && steps < 40; steps++) {
        switch (x % 6) {
        case 0:
        case 2:
            x /= 2;
            break;
        case 3:
            counts[steps % 7] += x;
        default:
            x = x & 1 ? 3 * x + 1 : x >> 1;
        }
    }
    out[0] = x, out[1] = steps, out[2] = counts[in[ID] % 7];
}

KERNEL(integers) {
    uint a = in[ID], b = in[ID + 1];
    int4 v = as_int4(vload4(ID, in));
    out[0] = clz(a) + popcount(b) + rotate(a, b), out[1] = mul_hi(a, b) ^ mul_hi((int)a, (int)b);
    out[2] = add_sat((int)a, (int)b), out[3] = abs((int)a) + max(a, b) + min((int)a, (int)b);
    out[4] = upsample((short)a, (ushort)b), out[5] = (int)a / ((int)b >> 20 | 2) + (long)(int)a % 7;
    out[6] = convert_uchar_sat((int)a >> 22) + 1000 * any(v > 0x70000000) + 2000 * all(v > -0x70000000);
    vstore4(as_uint4(select(v.wzyx, v + 1, v < v.yxwz)), 2, out);
    vstore4(shuffle(as_uint4(v), (uint4)(a, b, 1, 2)), 3, out);
}

KERNEL(reals) {
    float x = (in[ID] & 0xffff) / 64.0f, second;
    float3 v = (float3)(x, 1, -x);
    int exponent;
    out[0] = as_uint(sincos(x, &second)), out[1] = as_uint(second), out[2] = as_uint(frexp(x, &exponent));
    out[3] = exponent, out[4] = as_uint(fmod(x, 7.0f)), out[5] = as_uint(pown(x, 3));
    out[6] = as_uint(clamp(x, 9.0f, 99.0f)), out[7] = convert_int_rtp(x) + 1000 * isnan(sqrt(500 - x));
    out[8] = as_uint(cross(v, v.zxy).y), out[9] = as_uint((float)sqrt((double)x));
    vstore_half2_rtz(v.xz, 10, (global half *)out);
    out[11] = as_uint(vload_half(21, (global half *)out));
}

constant uint odd[] = {1, 3, 5};
global uint start = 7;

__attribute__((noinline)) uint bump(uint *p) {
    return ++*p + 100 * (to_global(p) != NULL) + 200 * (to_local(p) != NULL) + 400 * (to_private(p) != NULL);
}

KERNEL(spaces) {
    local uint shared[32];
    uint own = odd[ID % 3] + start;
    event_t copied = async_work_group_copy(shared, in, 32, 0);
    wait_group_events(1, &copied);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[1] = bump(&own), out[2] = bump(&shared[31 - get_local_id(0)]), out[3] = bump(out);
}

KERNEL(atomics) {
    local uint bins[4];
    bins[ID & 3] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[in[ID] >> 30]);
    atomic_max(&words[1], in[ID]);
    atomic_min((global int *)&words[2], (int)in[ID]);
    atomic_fetch_xor_explicit((global atomic_uint *)&words[3], in[ID], memory_order_acq_rel, memory_scope_device);
    atomic_fetch_add((global atomic_ulong *)&words[4], (ulong)in[ID]);
    out[6] = atomic_cmpxchg(&out[7], ID & 1, 5);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = bins[ID & 3];
}

KERNEL(work_groups) {
    out[0] = work_group_reduce_add(in[ID]), out[1] = work_group_scan_inclusive_min((int)in[ID]);
    out[2] = work_group_scan_exclusive_max(in[ID]), out[3] = work_group_broadcast(in[ID], 5);
    out[4] = work_group_any(ID == 3) + 2 * work_group_all(ID != 3);
}

KERNEL(sub_groups) {
    uint x = in[ID];
    out[0] = get_sub_group_size() + 100 * get_sub_group_local_id() + 10000 * get_sub_group_id();
    out[1] = get_max_sub_group_size() + 100 * get_num_sub_groups();
    out[2] = sub_group_reduce_add(x), out[3] = sub_group_scan_exclusive_max((int)x);
    out[4] = sub_group_broadcast(x, 1), out[5] = sub_group_shuffle_xor(x, 3);
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
    out[6] = sub_group_clustered_reduce_min(x, 4), out[7] = get_sub_group_lt_mask().x;
    if (x & 1) {
        uint4 ballot = sub_group_ballot(x & 2);
        out[8] = ballot.x, out[9] = sub_group_ballot_bit_count(ballot), out[10] = sub_group_elect();
        out[11] = sub_group_non_uniform_scan_inclusive_xor(x), out[12] = sub_group_broadcast_first(x);
    }
}

constant sampler_t mirror = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_NEAREST;

kernel void images(global uint *words, read_only image2d_t from, write_only image2d_t to, sampler_t border) {
    int2 place = (int2)(ID % 8, ID / 8);
    vstore4(read_imageui(from, mirror, convert_float2(place) * 0.3f), 0, out);
    vstore4(read_imageui(from, border, place - 2), 1, out);
    write_imageui(to, place.yx, read_imageui(from, place));
    out[8] = get_image_width(from), out[9] = get_image_height(to);
}
