// One kernel for each feature that a target must lower in its own way.

kernel void places(global ulong *out) {
    out += 8 * get_global_linear_id();
    for (uint d = 0; d < 4; d++) {
        out[d] = get_global_id(d) + 1000 * get_local_id(d) + 1000000 * get_group_id(d);
        out[4 + d] = get_global_size(d) + 1000 * get_local_size(d) + 1000000 * get_num_groups(d);
    }
}

typedef struct {
    char tag;
    double weight;
    int table[3];
} Record;

kernel void arguments(char c, global double *out, float3 v, Record record, short s, constant int *k, long16 wide) {
    record.table[get_global_id(0)] += 1;
    out[0] = c, out[1] = v.z, out[2] = record.weight, out[3] = record.table[k[0]], out[4] = s, out[5] = wide.sf;
}

int sum_of_group(local int *restrict scratch, int value) {
    size_t id = get_local_id(0);
    scratch[id] = value;
    for (size_t step = 1; step < get_local_size(0); step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id % (2 * step) == 0 && id + step < get_local_size(0))
            scratch[id] += scratch[id + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return scratch[0];
}

kernel void reduce(global int *data, local int *first, local int *second) {
    local int third[1024];
    int own = data[get_global_id(0)], history[5];
    for (int i = 0; i < 5; i++)
        history[i] = own * i;
    int total = sum_of_group(first, own) + sum_of_group(second, 2 * own) + sum_of_group(third, 1);
    data[get_global_id(0)] = total + history[own % 5];
}

kernel void transpose_tiles(global int *data) {
    local int tile[16][16];
    size_t x = get_local_id(0), y = get_local_id(1), at = get_global_linear_id();
    tile[y][x] = data[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[at] = tile[x][y];
}

kernel void leave_early(global int *data, int count) {
    local int shared[64];
    int id = get_local_id(0);
    if (id >= count)
        return;
    shared[id] = id;
    barrier(CLK_LOCAL_MEM_FENCE);
    data[id] = shared[count - 1 - id];
}

kernel void atomics(global int *counts, global long *wide) {
    local int seen;
    int id = get_global_id(0);
    seen = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&seen);
    atomic_max(&counts[1], id);
    atom_add(wide, 1L << 33);
    atomic_fetch_sub_explicit((global atomic_int *)&counts[2], 2, memory_order_relaxed, memory_scope_work_group);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        atomic_add(&counts[0], seen);
}

kernel void lock(volatile global int *state) {
    while (atomic_cmpxchg(&state[0], 0, 1) != 0) {
    }
    state[1]++;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(&state[0], 0);
}

constant int odd[] = {1, 3, 5}, even[] = {0, 2, 4};
constant int *constant tables[] = {even, odd};

kernel void constants(global int *out, constant Record *records) {
    size_t id = get_global_id(0);
    Record copy = records[0];
    out[id] = tables[id & 1][id / 2] + copy.table[id % 3];
}

kernel void local_pointers(global int *out) {
    local int a[2], b[2];
    struct {
        local int *pointer;
        int index;
    } views[2] = {{a, 0}, {b, 1}};
    a[0] = 7, b[1] = 9;
    out[0] = views[out[0]].pointer[views[out[0]].index];
}

kernel void print(void) {
    int id = get_global_id(0);
    printf("%d %s %.2f %v2hld %lx%%\n", id, id ? "one" : "zero", 0.5f, (int2)(1, -2), 1UL << 40);
}

kernel void divide(global int4 *n, global long *wide) {
    n[0] = n[0] / n[1] + n[0] % n[1];
    wide[0] = wide[0] / wide[1];
}

kernel void short_products(global int2 *n) { n[0] = mad24(n[1], n[2], mul24(n[3], n[4])); }

kernel void copy_async(global float4 *data, local float4 *staging) {
    size_t size = get_local_size(0);
    event_t done = async_work_group_copy(staging, data, size, 0);
    wait_group_events(1, &done);
    data[get_local_id(0)] = 2 * staging[size - 1 - get_local_id(0)];
}

kernel void maths(global float *f, global double *d, global half *h) {
    float x = f[0];
    f[1] = sin(x) + native_exp(x) + pow(x, 2.5f) + native_log(x) + native_cos(x) + floor(x) + fma(x, x, x);
    d[1] = cosh(d[0]) + sqrt(d[0]) + round(d[0]) + rsqrt(d[0]);
    vstore_half(vload_half(0, h) * d[0], 1, h);
}
