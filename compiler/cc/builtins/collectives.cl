// The work-group collective functions. They meet in local memory, where each work-item has a slot.

#include "target.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// The slots that one work-item scans. It is odd, so that neighbours use different memory banks.
#define RUN 33

static inline uint group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

#define ADD(a, b) (a + b)

// Gives the total of the first `count` work-items' values. Each run of slots is scanned by itself,
// and then the runs' last slots are scanned, which leaves any total in at most two parts.
#define SCANS(T, name, combine, identity) \
    BUILTIN static T total_##name(T x, uint count) { \
        local T *slots = __ochre_group_slots(); \
        uint me = get_local_linear_id(), size = group_size(); \
        slots[me] = x; \
        __ochre_barrier(); \
        for (uint i = me * RUN + 1; i < size && i < (me + 1) * RUN; i++) \
            slots[i] = combine(slots[i - 1], slots[i]); \
        __ochre_barrier(); \
        for (uint i = 2 * RUN - 1; me == 0 && i < size; i += RUN) \
            slots[i] = combine(slots[i - RUN], slots[i]); \
        __ochre_barrier(); \
        T total = count ? slots[count - 1] : identity; \
        if (count > RUN && count % RUN) \
            total = combine(slots[count - count % RUN - 1], total); \
        __ochre_barrier(); \
        return total; \
    } \
    BUILTIN T work_group_reduce_##name(T x) { return total_##name(x, group_size()); } \
    BUILTIN T work_group_scan_exclusive_##name(T x) { return total_##name(x, get_local_linear_id()); } \
    BUILTIN T work_group_scan_inclusive_##name(T x) { return total_##name(x, get_local_linear_id() + 1); }

#define COLLECTIVES(T, lesser, greater, lowest, highest) \
    SCANS(T, add, ADD, 0) \
    SCANS(T, min, lesser, highest) \
    SCANS(T, max, greater, lowest) \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y, size_t z) { \
        local T *slot = __ochre_group_slots(); \
        if (get_local_id(0) == x && get_local_id(1) == y && get_local_id(2) == z) \
            *slot = value; \
        __ochre_barrier(); \
        value = *slot; \
        __ochre_barrier(); \
        return value; \
    } \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y) { return work_group_broadcast(value, x, y, 0); } \
    BUILTIN T work_group_broadcast(T value, size_t x) { return work_group_broadcast(value, x, 0, 0); }

#define INTEGER(T, lowest, highest) \
    COLLECTIVES(T, __builtin_elementwise_min, __builtin_elementwise_max, lowest, highest)
#define REAL(T) COLLECTIVES(T, __builtin_elementwise_minnum, __builtin_elementwise_maxnum, -INFINITY, INFINITY)

INTEGER(int, INT_MIN, INT_MAX)
INTEGER(uint, 0, UINT_MAX)
INTEGER(long, LONG_MIN, LONG_MAX)
INTEGER(ulong, 0, ULONG_MAX)
REAL(half)
REAL(float)
REAL(double)

BUILTIN int work_group_all(int predicate) { return work_group_reduce_min(predicate != 0); }
BUILTIN int work_group_any(int predicate) { return work_group_reduce_max(predicate != 0); }
