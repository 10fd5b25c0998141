// The source of version1.bin, which Ochre 0.1.0 built for the CPU.

constant float offsets[] = {10, 20};

kernel void reverse(global float *data, local float *staging, double scale) {
    size_t id = get_local_id(0), size = get_local_size(0);
    staging[id] = sqrt(data[id]);
    barrier(CLK_LOCAL_MEM_FENCE);
    data[id] = staging[size - 1 - id] * scale + offsets[id & 1];
    if (id == 0)
        printf("reversed %d\n", (int)size);
}
