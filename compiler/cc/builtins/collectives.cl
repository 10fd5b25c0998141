// The work-group collective functions. Each sub-group combines its own values, and the sub-groups' totals
// are combined in local memory.

#include "target.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define ADD(a, b) (a + b)
#define MULTIPLY(a, b) (a * b)
#define WRAPPING_MULTIPLY(a, b) (__typeof__(a))((ulong)a * (ulong)b)
#define AND(a, b) (a & b)
#define OR(a, b) (a | b)
#define XOR(a, b) (a ^ b)

// `total_of` gives the total of the first `count` sub-groups, from the `own` total in the last lane of each.
// The first sub-group scans those into a second array, so that the next call need not wait for this one's
// readers. `sub_group` is the prefix of the functions that combine within a sub-group.
#define SCANS(T, name, combine, sub_group) \
    BUILTIN static T total_of_##name(T own, uint count) { \
        uint all = get_num_sub_groups(), lane = __ochre_lane(); \
        local T *totals = __ochre_group_slots(), *scanned = (local T *)((local ulong *)totals + all); \
        if (lane == get_sub_group_size() - 1) \
            totals[get_sub_group_id()] = own; \
        __ochre_barrier(); \
        if (get_sub_group_id() == 0) { \
            T carried = 0; \
            _Pragma("nounroll") for (uint first = 0; first < all; first += __ochre_lanes()) { \
                T total = sub_group##_scan_inclusive_##name(first + lane < all ? totals[first + lane] : 0); \
                total = first ? combine(carried, total) : total; \
                if (first + lane < all) \
                    scanned[first + lane] = total; \
                carried = sub_group_broadcast(total, __ochre_lanes() - 1); \
            } \
        } \
        __ochre_barrier(); \
        return count ? scanned[count - 1] : 0; \
    } \
    BUILTIN static T after_earlier_##name(T prefix, T inclusive) { \
        T earlier = total_of_##name(inclusive, get_sub_group_id()); \
        return get_sub_group_id() ? combine(earlier, prefix) : prefix; \
    } \
    BUILTIN T work_group_reduce_##name(T x) { \
        return total_of_##name(sub_group##_reduce_##name(x), get_num_sub_groups()); \
    } \
    BUILTIN T work_group_scan_inclusive_##name(T x) { \
        T prefix = sub_group##_scan_inclusive_##name(x); \
        return after_earlier_##name(prefix, prefix); \
    } \
    BUILTIN T work_group_scan_exclusive_##name(T x) { \
        T prefix = sub_group##_scan_exclusive_##name(x); \
        return after_earlier_##name(prefix, combine(prefix, x)); \
    }

#define COLLECTIVES(T, lesser, greater) \
    SCANS(T, add, ADD, sub_group) \
    SCANS(T, min, lesser, sub_group) \
    SCANS(T, max, greater, sub_group) \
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

#define INTEGER(T) COLLECTIVES(T, __builtin_elementwise_min, __builtin_elementwise_max)
#define REAL(T) COLLECTIVES(T, __builtin_elementwise_minnum, __builtin_elementwise_maxnum)

// Only SPIR-V has these operations, and its integers have no sign.
#define EXTRA(T, name, combine) \
    __attribute__((overloadable)) T sub_group_non_uniform_reduce_##name(T); \
    __attribute__((overloadable)) T sub_group_non_uniform_scan_inclusive_##name(T); \
    __attribute__((overloadable)) T sub_group_non_uniform_scan_exclusive_##name(T); \
    SCANS(T, name, combine, sub_group_non_uniform)
#define BITS(T) \
    EXTRA(T, mul, WRAPPING_MULTIPLY) \
    EXTRA(T, and, AND) \
    EXTRA(T, or, OR) \
    EXTRA(T, xor, XOR)

BITS(int)
BITS(long)
EXTRA(half, mul, MULTIPLY)
EXTRA(float, mul, MULTIPLY)
EXTRA(double, mul, MULTIPLY)

INTEGER(int)
INTEGER(uint)
INTEGER(long)
INTEGER(ulong)
REAL(half)
REAL(float)
REAL(double)

BUILTIN int work_group_all(int predicate) { return work_group_reduce_min(predicate != 0); }
BUILTIN int work_group_any(int predicate) { return work_group_reduce_max(predicate != 0); }
