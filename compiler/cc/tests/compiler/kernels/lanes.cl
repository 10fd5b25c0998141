// Kernels whose work-items part ways. Each reads `in` and writes its own elements of `out`.

#define KERNEL(name) kernel void name(global const uint *in, global uint *out, int n)
#define ID get_global_id(0)

KERNEL(branches) {
    uint x = in[ID];
    if (x & 1) {
        if (x & 2)
            out[ID] = 1000 / (x & 12);
        else if (n > 5)
            out[ID] = in[x % n];
    } else {
        switch (x >> 4 & 7) {
        case 0:
            return;
        case 1:
            x *= 3;
        case 2:
            out[ID + 1024] = x;
            break;
        default:
            x = in[ID + 1];
        }
        out[ID] = x;
    }
}

KERNEL(loops) {
    uint x = in[ID] % 1000 + 1, steps = 0, sum = 0;
    for (; x != 1; steps++) {
        x = x & 1 ? 3 * x + 1 : x / 2;
        if (x % 7 == 0)
            continue;
        for (uint i = 0; i < x % 5; i++) {
            sum += in[i + steps];
            if (sum % 97 == 0)
                goto done;
        }
    }
    sum++;
done:
    out[ID] = sum * 1000 + steps;
}

KERNEL(irreducible) {
    uint x = in[ID] & 63, y = 0;
    if (x & 1)
        goto middle;
    while (x < 200) {
        y += in[x];
    middle:
        x += 7 + (y & 3);
    }
    out[ID] = y;
}

KERNEL(strides) {
    int i = ID;
    uint before = (uint)i - 1, sum = in[3 * i + 1] + in[2000 - i] + in[(uchar)(i + 250)] + in[(i + 5) & 31];
    if (i > 0)
        sum += in[before];
    for (int k = i; k < n * 20; k += get_global_size(0))
        sum += in[k];
    out[2 * i + 1] = sum + ((global const uchar *)in)[i] + ((global const ushort *)in)[5 * i];
}

KERNEL(wrapping) {
    uint low = ID + 0xfffffff8u;
    int high = ID + 0x7ffffff5u;
    size_t base = (size_t)in;
    uint a = *(global const uint *)(base + 4 * (ulong)low - (low > 1000 ? 4 * 0xfffffff8UL : 0));
    out[ID] = a + (uint)((long)high >> 32) + in[(low + 3 * n) & 63];
}

KERNEL(vectors) {
    uint4 v = vload4(ID, in);
    uint3 w = vload3(in[ID] % 100, in);
    float4 f = convert_float4(v & 255);
    v = select(v.wzyx, v + (uint4)(w, n), v > 0x80000000u);
    if (any(f > 200.0f))
        v[w.x & 3] = dot(f, f.yxwz) + v[w.y & 3];
    vstore4(v ^ as_uint4(as_uchar16(v).sfedcba9876543210), ID, out);
}

KERNEL(wide_vectors) {
    uint8 v = ((global const uint8 *)in)[ID];
    for (uint i = 0; i < (in[ID] & 7); i++)
        v = rotate(v * 5 + n, (uint8)7) ^ v >> 3;
    if (in[ID] & 8)
        ((global uint8 *)out)[ID] = v / (v >> 28);
}

KERNEL(private_arrays) {
    uint counts[9] = {0};
    struct {
        uchar bytes[5];
        ulong sum;
    } parts[2] = {{{1, 2, 3, 4, 5}, 6}};
    for (int i = 0; i < n; i++)
        counts[in[ID + i] % 9]++;
    parts[in[ID] & 1] = parts[0];
    parts[1].bytes[counts[n % 9] % 5] += counts[in[ID] % 9];
    out[ID] = parts[1].bytes[in[ID] % 5] + parts[1].sum;
}

KERNEL(private_vectors) {
    uint4 rows[6];
    for (int i = 0; i < 6; i++)
        rows[i] = vload4(ID + i, in);
    uint sum = 0;
    for (int round = 0; round < (in[ID] & 3); round++) {
        ushort marks[8] = {0};
        marks[rows[(n + round) % 6].y & 7] = round + 1;
        sum += marks[in[ID + round] >> 29] + rows[in[ID] % 6].w;
    }
    out[ID] = sum;
}

KERNEL(divided_indices) {
    int x = ID % 37, y = ID / 37;
    uint sum = in[y * 50 + clamp(x - 1, 0, 35)] + in[9 * ID] + vload3(x, in).z;
    if (x != 5)
        out[y * 40 + x] = sum;
}

KERNEL(functions) {
    float x = (in[ID] & 0xffff) / 64.0f, cosine;
    float sine = sincos(x, &cosine);
    int exponent;
    out[ID] = as_uint(sine) ^ as_uint(cosine) ^ as_uint(frexp(exp(x / 16), &exponent)) ^ exponent ^
              clz(in[ID]) ^ mul_hi(in[ID], 77u) ^ convert_ushort_sat(x) ^ as_uint(fmod(x, 7.0f));
}

KERNEL(counters) {
    if (in[ID] & 3)
        atomic_add(&out[in[ID] >> 29], in[ID]);
    atomic_inc(&out[8]);
}

KERNEL(histogram) {
    local uint bins[8];
    bins[ID & 7] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[in[ID] >> 29]);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = bins[ID & 7];
}

KERNEL(scan) {
    local uint sums[2][64];
    uint id = get_local_id(0), own = in[ID], from = 0;
    bool odd = own & 1;
    sums[0][id] = own;
    for (uint step = 1; step < get_local_size(0); step *= 2, from ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[from ^ 1][id] = sums[from][id] + (id >= step ? sums[from][id - step] : 0);
        if (odd)
            own += atomic_or(&out[2000], 0) + step;
    }
    out[ID] = sums[from][id] + own;
}

// The clamps take effect in inactive lanes, in active ones, and after an unsigned index has wrapped.
KERNEL(tile_edges) {
    local uint tile[64];
    int id = get_local_id(0), last = get_local_size(0) - 1;
    int left = max(id - 1, 0), right = min(id + 1, last), near = min(id + 2, n + 20);
    uint wrapped = min((uint)id - 1, (uint)last), sum = 1;
    tile[id] = in[ID];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id > 0 && id < last && get_group_id(0) != 2)
        sum += tile[left] + 3 * tile[right] + 5 * tile[near] + 7 * tile[wrapped];
    if (in[ID] & 1)
        sum ^= tile[left] - tile[wrapped];
    out[ID] = sum;
}
