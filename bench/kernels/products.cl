// Products of matrices, and other kernels with long inner loops.

kernel void product_plain(global float *c, global const float *a, global const float *b, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

kernel void product_tiled(global float *c, global const float *a, global const float *b, int n) {
    local float left[16][16], right[16][16];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

kernel void product_float4(global float4 *c, global const float4 *a, global const float4 *b, int n) {
    int x = get_global_id(0), y = 4 * get_global_id(1), width = n / 4;
    float4 sums[4] = {0, 0, 0, 0};
    for (int k = 0; k < width; k++) {
        global const float4 *from = b + 4 * k * width + x;
        float4 b0 = from[0], b1 = from[width], b2 = from[2 * width], b3 = from[3 * width];
        for (int row = 0; row < 4; row++) {
            float4 v = a[(y + row) * width + k];
            sums[row] += v.x * b0 + v.y * b1 + v.z * b2 + v.w * b3;
        }
    }
    for (int row = 0; row < 4; row++)
        c[(y + row) * width + x] = sums[row];
}

kernel void matrix_vector(global float *out, global const float *matrix, global const float *vector, int n) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += matrix[row * n + k] * vector[k];
    out[row] = sum;
}

kernel void n_body(global float4 *pull, global const float4 *bodies, int count) {
    local float4 tile[128];
    float4 own = bodies[get_global_id(0)], sum = 0;
    for (int start = 0; start < count; start += 128) {
        tile[get_local_id(0)] = bodies[start + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 128; k++) {
            float3 towards = tile[k].xyz - own.xyz;
            float near = rsqrt(dot(towards, towards) + 0.01f);
            sum.xyz += towards * (tile[k].w * near * near * near);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    pull[get_global_id(0)] = sum;
}

kernel void nearest_centre(global float *out, global const float *points, global const float *centres, int count,
                           int centre_count, int dimensions) {
    int i = get_global_id(0);
    float best = INFINITY;
    for (int c = 0; c < centre_count; c++) {
        float distance = 0;
        for (int d = 0; d < dimensions; d++) {
            float apart = points[d * count + i] - centres[c * dimensions + d];
            distance += apart * apart;
        }
        if (distance < best)
            best = distance;
    }
    out[i] = best;
}
