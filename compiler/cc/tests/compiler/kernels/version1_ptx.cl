// The source of version1_ptx.bin, which Ochre 0.1.0 built for sm_90. That binary has an ARCH section.

kernel void lanes(global uint *data) {
    uint lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
    data[get_global_id(0)] = lane + __nvvm_read_ptx_sreg_warpsize();
}
