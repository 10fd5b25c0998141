// Kernels with one mistake each. A comment on the line names the kind of finding that `ochre check` must give there.
// Unless `program.py` says otherwise, both buffers have 64 ints, and 64 work-items run in groups of 32.

#define KERNEL(name) kernel void name(global int *a, global int *b, int n)
#define G get_global_id(0)
#define L get_local_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

typedef struct { int first, second, third; } Triple;
constant int TABLE[4] = {1, 2, 3, 4};

void put(global int *p, int index) {
    p[index] = 1; // out-of-bounds
}

KERNEL(write_past_the_end) {
    a[G + 1] = 7; // out-of-bounds
}
KERNEL(read_before_the_start) {
    b[G] = a[(int)G - 1]; // out-of-bounds
}
KERNEL(overrun_with_an_int) {
    b[(int)G + 1] = 7; // out-of-bounds
}
KERNEL(overrun_with_a_uint) {
    b[G] = a[(uint)G - 1]; // out-of-bounds
}
KERNEL(write_far_away) {
    a[G == 40 ? G << 32 : G] = 7; // out-of-bounds
}
KERNEL(write_in_a_function) { put(a, G + n); }
KERNEL(walk_with_a_pointer) {
    int sum = 0;
    for (global int *p = a; p <= a + n; p++)
        sum += *p; // out-of-bounds
    b[G] = sum;
}
KERNEL(choose_a_buffer) {
    (G & 1 ? a : b)[G + 1] = 1; // out-of-bounds
}
KERNEL(load_a_vector) {
    b[G] = vload4(0, a + G).w; // out-of-bounds
}
KERNEL(store_halves) {
    vstore_half(1.0f, 2 * G + 2, (global half *)a); // out-of-bounds
}
KERNEL(count_atomically) {
    atomic_inc(a + G + 1); // out-of-bounds
}
KERNEL(copy_a_structure) {
    if (G == 0)
        *(global Triple *)b = ((global Triple *)a)[n / 3]; // out-of-bounds
}
KERNEL(copy_asynchronously) {
    local int tile[32];
    event_t copied = async_work_group_copy(tile, a + 40, 32, 0); // out-of-bounds
    wait_group_events(1, &copied);
}
KERNEL(return_through_a_pointer) {
    b[G] = frexp(2.0f, a + G + 1); // out-of-bounds
}
KERNEL(overrun_a_local_array) {
    local int t[32], u[32];
    u[L] = 1;
    t[L + n / 64] = 7; // out-of-bounds
    a[G] = u[L];
}
kernel void overrun_a_local_argument(global int *a, local int *t, int n) {
    t[L * 2] = 7; // out-of-bounds
}
KERNEL(overrun_a_private_array) {
    int t[4] = {0};
    t[G % 5] = 7; // out-of-bounds
    a[G] = t[G % 4];
}
KERNEL(overrun_a_private_array_plainly) {
    int t[4] = {0}, index = 4;
    a[G] = t[index]; // out-of-bounds
}
KERNEL(overrun_a_constant_table) {
    a[G] = TABLE[G % 5]; // out-of-bounds
}
KERNEL(overrun_a_sub_buffer) {
    a[G] = 7; // out-of-bounds
}
KERNEL(overrun_svm) {
    a[G + 1] = 7; // out-of-bounds
}
KERNEL(overrun_usm) {
    b[G] = a[G + 1]; // out-of-bounds
}
KERNEL(overrun_through_a_stored_pointer) {
    ((global int *)*(global ulong *)a)[G + 1] = 7; // out-of-bounds
}
KERNEL(use_freed_svm) {
    a[G] = 7; // freed-memory
}
KERNEL(use_a_null_argument) {
    a[G] = 7; // null-pointer
}
KERNEL(follow_a_stored_null) {
    b[G] = ((global int *)*(global ulong *)a)[G << 12]; // null-pointer
}
KERNEL(load_a_misaligned_int) {
    b[G] = *(global int *)((global char *)a + 2); // misaligned
}
KERNEL(store_a_misaligned_vector) {
    if (G == 0)
        *(global int4 *)(a + 1) = 7; // misaligned
}
KERNEL(write_a_read_only_buffer) {
    a[G] = 7; // read-only
}

// The next mistakes are found only on the CPU.

KERNEL(reduce_without_barriers) {
    local int t[32];
    t[L] = 1;
    BARRIER;
    for (int s = 16; s; s /= 2)
        if (L < s)
            t[L] += t[L + s]; // race
    if (L == 0)
        a[get_group_id(0)] = t[0];
}
KERNEL(overwrite_what_others_read) {
    local int t[32];
    t[L] = L;
    BARRIER;
    int next = t[(L + 1) % 32];
    t[L] = next + 40; // race
}
KERNEL(write_one_word) {
    a[0] = G; // race
}
KERNEL(count_without_atomics) {
    b[G % 4] += 1; // race
}
KERNEL(shift_in_place) {
    int next = a[(G + 32) % 64];
    BARRIER;
    a[G] = next + G + 1; // race
}
KERNEL(clear_while_others_count) {
    if (G == 0)
        a[0] = 5;
    if (G < 32)
        atomic_inc(a); // race
}
KERNEL(write_overlapping_bytes) {
    if (G == 0)
        a[0] = 0x01020304;
    if (G == 1)
        b[0] = ((global char *)a)[1]; // race
}
KERNEL(wait_in_a_branch) {
    if (L < 16)
        BARRIER; // divergent-barrier
}
KERNEL(return_before_a_barrier) {
    if (G >= n - 4)
        return;
    BARRIER; // divergent-barrier
}
KERNEL(wait_in_an_uneven_loop) {
    for (int i = L; i < 40; i += 32)
        BARRIER; // divergent-barrier
}
KERNEL(read_an_unfilled_tile) {
    local int t[32];
    if (L < 30)
        t[L] = 1;
    BARRIER;
    a[G] = t[31 - L]; // uninitialised
}
KERNEL(count_in_an_uncleared_bin) {
    local int bins[4];
    atomic_inc(bins + L % 4); // uninitialised
}

// These are right, although they look like some of the above.

KERNEL(right_reduction) {
    local int t[32];
    t[L] = a[G];
    for (int s = 16; s; s /= 2) {
        BARRIER;
        if (L < s)
            t[L] += t[L + s];
    }
    if (L == 0)
        b[get_group_id(0)] = t[0];
}
KERNEL(right_negative_index) { b[(uint)G] = a[(int)G - 32]; }
KERNEL(right_flag) { a[0] = 1; }
KERNEL(right_pointer_outside) {
    global int *before = a - 1, *end = a + n;
    b[G] = before[G + 1] + end[-1];
}
KERNEL(right_compare_exchange) {
    int old;
    do
        old = *(volatile global int *)a;
    while (atomic_cmpxchg(a, old, old + 1) != old);
}
KERNEL(right_components) {
    local int4 t[32];
    t[L].x = 1;
    t[L].yz = 2;
    a[G] = t[L].y + vload3(20, b + 1).z;
}
KERNEL(right_neighbouring_bytes) { ((global char *)a)[G] = G; }
