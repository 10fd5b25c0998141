// The source of version1_spirv.bin, which Ochre 0.1.0 built for the CPU from the SPIR-V that clang 22 made of it.

global int calls;

kernel void tally(global int *data, local int *sum) {
    size_t id = get_local_id(0);
    if (id == 0)
        *sum = ++calls;
    barrier(CLK_LOCAL_MEM_FENCE);
    int part = sub_group_reduce_add(data[id]);
    if (get_sub_group_local_id() == 0)
        atomic_add(sum, part);
    barrier(CLK_LOCAL_MEM_FENCE);
    data[id] = *sum + (int)sqrt((float)data[id] + 0.5f);
}
