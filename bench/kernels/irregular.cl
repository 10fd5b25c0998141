// Kernels whose work-items diverge, or gather from scattered addresses.

kernel void collatz(global uint *out) {
    ulong n = get_global_id(0) + 1;
    uint steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    out[get_global_id(0)] = steps;
}

kernel void mandelbrot(global uint *out, int side) {
#pragma OPENCL FP_CONTRACT OFF
    int x = get_global_id(0), y = get_global_id(1), steps = 0;
    float scale = 1.0f / side, cr = (3 * x - 2 * side) * scale, ci = (2 * y - side) * scale, r = 0, i = 0;
    while (steps < 256 && r * r + i * i < 4) {
        float next = r * r - i * i + cr;
        i = 2 * r * i + ci;
        r = next;
        steps++;
    }
    out[y * side + x] = steps;
}

kernel void gather(global float *out, global const float *table, global const uint *indices) {
    size_t i = get_global_id(0);
    out[i] = table[indices[i]];
}

kernel void sparse_product(global float *out, global const uint *starts, global const uint *columns,
                           global const float *values, global const float *vector) {
    uint row = get_global_id(0);
    float sum = 0;
    for (uint k = starts[row]; k < starts[row + 1]; k++)
        sum += values[k] * vector[columns[k]];
    out[row] = sum;
}

kernel void binary_search(global uint *out, global const uint *sorted, global const uint *keys, uint count) {
    uint key = keys[get_global_id(0)], low = 0, high = count;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    out[get_global_id(0)] = low;
}
