// Work-item queries, barriers, fences, clocks, address spaces and the writing of printf records.

#include "target.h"

#define BY_DIMENSION(name, d, beyond) \
    (d == 0 ? name##_x() : d == 1 ? name##_y() : d == 2 ? name##_z() : beyond)

#define FIELD(name, d, beyond) (d < 3 ? __ochre_implicit()->name[d] : beyond)

BUILTIN uint get_work_dim(void) { return __ochre_implicit()->work_dim; }
BUILTIN size_t get_global_size(uint d) { return FIELD(global_size, d, 1); }
BUILTIN size_t get_num_groups(uint d) { return FIELD(num_groups, d, 1); }
BUILTIN size_t get_enqueued_local_size(uint d) { return FIELD(enqueued_local_size, d, 1); }
BUILTIN size_t get_local_size(uint d) { return BY_DIMENSION(__ochre_local_size, d, 1); }
BUILTIN size_t get_local_id(uint d) { return BY_DIMENSION(__ochre_local_id, d, 0); }
BUILTIN size_t get_group_id(uint d) { return FIELD(first_group, d, 0) + BY_DIMENSION(__ochre_group, d, 0); }

BUILTIN size_t get_global_offset(uint d) {
    return FIELD(first_item, d, 0) - FIELD(first_group, d, 0) * get_enqueued_local_size(d);
}

BUILTIN size_t get_global_id(uint d) { return FIELD(first_item, d, 0) + BY_DIMENSION(__ochre_item, d, 0); }

BUILTIN size_t get_local_linear_id(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

BUILTIN size_t get_global_linear_id(void) {
    size_t z = get_global_id(2) - get_global_offset(2);
    size_t y = get_global_id(1) - get_global_offset(1);
    return (z * get_global_size(1) + y) * get_global_size(0) + get_global_id(0) - get_global_offset(0);
}

BUILTIN void barrier(cl_mem_fence_flags flags) { __ochre_barrier(); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { __ochre_barrier(); }

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    if (leaves_group(scope))
        __ochre_device_fence();
    __ochre_barrier();
}

// OpenCL asks only for the group, but kernels use a global fence to pass results between groups.
BUILTIN void mem_fence(cl_mem_fence_flags flags) {
    fence_for(flags & CLK_GLOBAL_MEM_FENCE ? memory_scope_device : memory_scope_work_group);
}

BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
    if (order != memory_order_relaxed)
        fence_for(scope);
}

#define CLOCK(scope, primitive) \
    BUILTIN ulong clock_read_##scope(void) { return primitive(); } \
    BUILTIN uint2 clock_read_hilo_##scope(void) { return as_uint2(primitive()); }

CLOCK(device, __ochre_device_clock)
CLOCK(work_group, __ochre_group_clock)
CLOCK(sub_group, __ochre_group_clock)

// Clang turns `to_global`, `to_local` and `to_private` into calls of these.
local void *__to_local(void *p) { return __ochre_is_local(p) ? (local void *)p : NULL; }
__private void *__to_private(void *p) { return __ochre_is_private(p) ? (private void *)p : NULL; }
global void *__to_global(void *p) {
    return __ochre_is_local(p) || __ochre_is_private(p) ? NULL : (global void *)p;
}

BUILTIN cl_mem_fence_flags get_fence(const void *p) {
    return __ochre_is_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

BUILTIN cl_mem_fence_flags get_fence(void *p) { return get_fence((const void *)p); }

// Takes `size` bytes of the buffer that an `ochre_abi::PrintfHeader` starts. Returns null if it is full.
static global uint *reserve_record(uint size) {
    global uint *buffer = __ochre_implicit()->printf_buffer;
    uint capacity = buffer[1];
    // Stop counting once the buffer is full, so that the count never wraps.
    if (__atomic_load_n(buffer, __ATOMIC_RELAXED) >= capacity)
        return NULL;
    uint start = __atomic_fetch_add(buffer, size, __ATOMIC_RELAXED);
    global uint *words = buffer + 2 + start / 4;
    if ((ulong)start + size <= capacity)
        return words;
    if ((ulong)start + 4 <= capacity)
        words[0] = 0;
    return NULL;
}

// Appends a record, whose first word is its size.
int __ochre_print(const uint *record) {
    uint size = record[0];
    global uint *words = reserve_record(size);
    if (!words)
        return -1;
    for (uint i = 0; i < size / 4; i++)
        words[i] = record[i];
    return 0;
}

// The longest string that is copied. The rest of a longer one is left out.
#define LONGEST_TEXT 65536

// Appends a record with up to `limit` bytes of a string. Returns their offset, or one that no record has.
#define PRINT_TEXT(number, space) \
    ulong __ochre_print_text_##number(const space char *text, uint limit) { \
        if (!text) \
            return ULONG_MAX; \
        uint length = 0; \
        while (length < limit && length < LONGEST_TEXT && text[length]) \
            length++; \
        uint size = 8 + (length + 4) / 4 * 4; \
        global uint *words = reserve_record(size); \
        if (!words) \
            return ULONG_MAX; \
        words[0] = size; \
        words[1] = UINT_MAX; \
        global char *copy = (global char *)(words + 2); \
        for (uint i = 0; i < length; i++) \
            copy[i] = text[i]; \
        copy[length] = 0; \
        return copy - (global char *)(__ochre_implicit()->printf_buffer + 2); \
    }

PRINT_TEXT(0, generic)
PRINT_TEXT(1, global)
PRINT_TEXT(3, local)
PRINT_TEXT(4, constant)
