// The `reduction` of `groups.cl`, with the same result.

kernel void reduction_by_sub_groups(global uint *out, global const uint *in, local uint *sums) {
    uint sum = sub_group_reduce_add(in[get_global_id(0)]), lane = get_sub_group_local_id();
    if (lane == 0)
        sums[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_id() == 0) {
        sum = 0;
        for (uint i = lane; i < get_num_sub_groups(); i += get_sub_group_size())
            sum += sums[i];
        sum = sub_group_reduce_add(sum);
        if (lane == 0)
            out[get_group_id(0)] = sum;
    }
}
