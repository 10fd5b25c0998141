// Reductions and scans over a sub-group.
//
// All of them use one butterfly exchange. Before the step of a given width, every lane holds the total of its
// own aligned block of that width, and it then fetches the total of the neighbouring block. If all lanes are
// active, it reads lane `lane ^ width`. Otherwise it reads the highest active lane of that block, so that
// inactive lanes need not pass anything on.

#include "lanes.h"

typedef enum { TOTAL, INCLUSIVE, EXCLUSIVE } Wanted;

// A cluster size that covers any sub-group.
#define WHOLE 64

// Gives the lanes that have a work-item, in a call that they all make.
HELPER ulong populated_lanes(void) { return __ochre_ballot(EVERY_LANE, true); }

#define BUTTERFLY(T, name, combine, identity, reduction) \
    HELPER T butterfly_##name(Wanted wanted, ulong members, bool full, T x, uint cluster) { \
        bool one_word = reduction != NO_REDUCTION && sizeof(T) <= 4; \
        if (one_word && wanted == TOTAL && cluster >= __ochre_lanes() && __ochre_has_reductions()) \
            return __ochre_reduce(members, x, reduction); \
        uint lane = __ochre_lane(); \
        T total = x, prefix = wanted == INCLUSIVE ? x : identity; \
        _Pragma("unroll") for (uint width = 1; width < WHOLE; width *= 2) { \
            if (width >= __ochre_lanes() || width >= cluster) \
                continue; \
            uint block = (lane ^ width) & -width, present = members >> block & first_lanes(width); \
            T other = full ? swapped(members, total, width) \
                           : shuffled(members, total, block + 31 - __builtin_clz(present | 1)); \
            total = full || present ? combine(total, other) : total; \
            prefix = (full || present) && lane & width ? combine(other, prefix) : prefix; \
        } \
        return wanted == TOTAL ? total : prefix; \
    } \
    HELPER T name##_among(Wanted wanted, ulong members, T x, uint cluster) { \
        ulong all = first_lanes(__ochre_lanes()); \
        if (__builtin_expect(members == all, true)) \
            return butterfly_##name(wanted, all, true, x, cluster); \
        return butterfly_##name(wanted, members, false, x, cluster); \
    }

#define FORMS(T, name, prefix, members) \
    BUILTIN T prefix##reduce_##name(T x) { return name##_among(TOTAL, members, x, WHOLE); } \
    BUILTIN T prefix##scan_inclusive_##name(T x) { return name##_among(INCLUSIVE, members, x, WHOLE); } \
    BUILTIN T prefix##scan_exclusive_##name(T x) { return name##_among(EXCLUSIVE, members, x, WHOLE); }

#define NON_UNIFORM_FORMS(T, name) \
    FORMS(T, name, sub_group_non_uniform_, __ochre_active_mask()) \
    BUILTIN T sub_group_clustered_reduce_##name(T x, uint cluster) { \
        return name##_among(TOTAL, __ochre_active_mask(), x, cluster); \
    }

// The first macro is for an operation that only the extensions have, the second for one of the core language.
#define EXTRA(T, name, ...) BUTTERFLY(T, name, __VA_ARGS__) NON_UNIFORM_FORMS(T, name)
#define CORE(T, name, ...) EXTRA(T, name, __VA_ARGS__) FORMS(T, name, sub_group_, populated_lanes())

#define PLUS(a, b) (a + b)
#define TIMES(a, b) (a * b)
#define WRAPPING_PLUS(a, b) (__typeof__(a))((ulong)a + (ulong)b)
#define WRAPPING_TIMES(a, b) (__typeof__(a))((ulong)a * (ulong)b)
#define BIT_AND(a, b) (a & b)
#define BIT_OR(a, b) (a | b)
#define BIT_XOR(a, b) (a ^ b)

#define INTEGER(T, lowest, highest, sign) \
    CORE(T, add, WRAPPING_PLUS, 0, SUM) \
    CORE(T, min, __builtin_elementwise_min, highest, LEAST##sign) \
    CORE(T, max, __builtin_elementwise_max, lowest, GREATEST##sign) \
    EXTRA(T, mul, WRAPPING_TIMES, 1, NO_REDUCTION) \
    EXTRA(T, and, BIT_AND, (T)-1, AND) \
    EXTRA(T, or, BIT_OR, 0, OR) \
    EXTRA(T, xor, BIT_XOR, 0, XOR)

#define REAL(T) \
    CORE(T, add, PLUS, 0, NO_REDUCTION) \
    CORE(T, min, __builtin_elementwise_minnum, (T)INFINITY, NO_REDUCTION) \
    CORE(T, max, __builtin_elementwise_maxnum, (T)-INFINITY, NO_REDUCTION) \
    EXTRA(T, mul, TIMES, 1, NO_REDUCTION)

INTEGER(char, CHAR_MIN, CHAR_MAX, )
INTEGER(uchar, 0, UCHAR_MAX, _UNSIGNED)
INTEGER(short, SHRT_MIN, SHRT_MAX, )
INTEGER(ushort, 0, USHRT_MAX, _UNSIGNED)
INTEGER(int, INT_MIN, INT_MAX, )
INTEGER(uint, 0, UINT_MAX, _UNSIGNED)
INTEGER(long, LONG_MIN, LONG_MAX, )
INTEGER(ulong, 0, ULONG_MAX, _UNSIGNED)
REAL(half)
REAL(float)
REAL(double)

// The logical operations need only a ballot.

HELPER ulong votes(Wanted wanted, ulong members, bool vote, uint cluster) {
    ulong own_cluster =
        cluster >= __ochre_lanes() ? EVERY_LANE : first_lanes(cluster) << (__ochre_lane() & -cluster);
    ulong counted = wanted == TOTAL ? own_cluster : wanted == INCLUSIVE ? lanes_so_far() : lanes_before();
    return __ochre_ballot(members, vote) & counted;
}

#define LOGICAL(name, vote, outcome) \
    HELPER int name##_among(Wanted wanted, ulong members, int x, uint cluster) { \
        return count_of(votes(wanted, members, vote, cluster)) outcome; \
    } \
    NON_UNIFORM_FORMS(int, name)

LOGICAL(logical_and, !x, == 0)
LOGICAL(logical_or, x, != 0)
LOGICAL(logical_xor, x, % 2)
