// Kernels that stream through memory. The result is always the first argument.

kernel void saxpy(global float *out, global const float *x, global const float *y, float a) {
    size_t i = get_global_id(0);
    out[i] = a * x[i] + y[i];
}

kernel void stencil_2d(global float *out, global const float *in, int side) {
    int x = get_global_id(0), y = get_global_id(1), at = y * side + x;
    if (x == 0 || y == 0 || x == side - 1 || y == side - 1)
        out[at] = in[at];
    else
        out[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - side] + in[at + side]);
}

kernel void stencil_3d(global float *out, global const float *in, int side, int depth) {
    int x = get_global_id(0), y = get_global_id(1), plane = side * side;
    int left = max(x - 1, 0) - x, right = min(x + 1, side - 1) - x;
    int up = y > 0 ? -side : 0, down = y < side - 1 ? side : 0;
    float below = in[y * side + x], here = below;
    for (int z = 0; z < depth; z++) {
        int at = z * plane + y * side + x;
        float above = z + 1 < depth ? in[at + plane] : here;
        out[at] = here + below + above + in[at + left] + in[at + right] + in[at + up] + in[at + down];
        below = here;
        here = above;
    }
}

kernel void convolution(global float *out, global const float *in, constant float *weights, int side, int radius) {
    int x = get_global_id(0), y = get_global_id(1), k = 0;
    float sum = 0;
    for (int j = -radius; j <= radius; j++)
        for (int i = -radius; i <= radius; i++)
            sum += weights[k++] * in[clamp(y + j, 0, side - 1) * side + clamp(x + i, 0, side - 1)];
    out[y * side + x] = sum;
}

kernel void grey(global uchar *out, global const uchar *rgb, int count) {
    int i = get_global_id(0);
    if (i < count)
        out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

kernel void transpose(global float *out, global const float *in, int side) {
    local float tile[16][17];
    int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    tile[y][x] = in[(top + y) * side + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * side + top + x] = tile[x][y];
}
