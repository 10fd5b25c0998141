// Kernels whose work-items work together.

kernel void reduction(global uint *out, global const uint *in, local uint *sums) {
    uint id = get_local_id(0);
    sums[id] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        if (id < reach)
            sums[id] += sums[id + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (id == 0)
        out[get_group_id(0)] = sums[0];
}

kernel void scan(global uint *out, global const uint *in) {
    local uint sums[256];
    uint id = get_local_id(0), sum = in[get_global_id(0)];
    for (uint reach = 1; reach < 256; reach *= 2) {
        sums[id] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id >= reach)
            sum += sums[id - reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sum;
}

// Sweeps up a tree and down again, with two elements for each work-item.
kernel void scan_tree(global uint *out, global const uint *in) {
    local uint tree[512];
    uint id = get_local_id(0), first = get_group_id(0) * 512 + 2 * id, span = 1;
    tree[2 * id] = in[first];
    tree[2 * id + 1] = in[first + 1];
    for (uint busy = 256; busy > 0; busy /= 2, span *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < busy)
            tree[span * (2 * id + 2) - 1] += tree[span * (2 * id + 1) - 1];
    }
    if (id == 0)
        tree[511] = 0;
    for (uint busy = 1; busy <= 256; busy *= 2) {
        span /= 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < busy) {
            uint left = span * (2 * id + 1) - 1, before = tree[left + span];
            tree[left + span] += tree[left];
            tree[left] = before;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[first] = tree[2 * id];
    out[first + 1] = tree[2 * id + 1];
}

kernel void histogram(global uint *out, global const uint *in, uint count) {
    local uint bins[256];
    bins[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        atomic_inc(&bins[in[i] & 255]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&out[get_local_id(0)], bins[get_local_id(0)]);
}

kernel void bitonic_sort(global uint *out, global const uint *in) {
    local uint keys[256];
    uint id = get_local_id(0);
    keys[id] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint run = 2; run <= 256; run *= 2)
        for (uint apart = run / 2; apart > 0; apart /= 2) {
            uint other = id ^ apart;
            if (other > id) {
                uint a = keys[id], b = keys[other];
                if ((a > b) == ((id & run) == 0)) {
                    keys[id] = b;
                    keys[other] = a;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    out[get_global_id(0)] = keys[id];
}
