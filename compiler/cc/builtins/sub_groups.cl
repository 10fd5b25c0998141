// The sub-group functions for queries, votes and shuffles. `sub_group_arithmetic.cl` has the rest.

#include "lanes.h"

// Queries of IDs and sizes.

#define ITEMS(size) ((uint)size(0) * (uint)size(1) * (uint)size(2))

HELPER uint sub_groups_of(uint items, uint lanes) { return (items + lanes - 1) / lanes; }

BUILTIN uint get_max_sub_group_size(void) { return __ochre_enqueued_lanes(); }
BUILTIN uint get_sub_group_local_id(void) { return __ochre_lane(); }
BUILTIN uint get_num_sub_groups(void) { return sub_groups_of(ITEMS(get_local_size), __ochre_lanes()); }

BUILTIN uint get_enqueued_num_sub_groups(void) {
    return sub_groups_of(ITEMS(get_enqueued_local_size), __ochre_enqueued_lanes());
}

BUILTIN uint get_sub_group_id(void) { return (uint)get_local_linear_id() / __ochre_lanes(); }

BUILTIN uint get_sub_group_size(void) {
    return __builtin_elementwise_min(__ochre_lanes(),
                                     ITEMS(get_local_size) - get_sub_group_id() * __ochre_lanes());
}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) { __ochre_lane_barrier(); }

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    if (scope != memory_scope_sub_group)
        fence_for(scope);
    __ochre_lane_barrier();
}

// Votes.

BUILTIN int sub_group_any(int predicate) { return __ochre_ballot(EVERY_LANE, predicate) != 0; }
BUILTIN int sub_group_all(int predicate) { return !sub_group_any(!predicate); }
BUILTIN int sub_group_non_uniform_any(int predicate) {
    return __ochre_ballot(__ochre_active_mask(), predicate) != 0;
}
BUILTIN int sub_group_non_uniform_all(int predicate) { return !sub_group_non_uniform_any(!predicate); }
BUILTIN int sub_group_elect(void) { return !(__ochre_active_mask() & lanes_before()); }

// Ballots.

HELPER uint lowest_of(ulong lanes) { return __builtin_ctzg(lanes, 64); }
HELPER ulong possible_lanes(void) { return first_lanes(get_max_sub_group_size()); }
HELPER uint4 ballot_of(ulong lanes) { return (uint4)((uint)lanes, (uint)(lanes >> 32), 0, 0); }
HELPER ulong lanes_in(uint4 ballot) { return ((ulong)ballot.y << 32 | ballot.x) & possible_lanes(); }

BUILTIN uint4 sub_group_ballot(int predicate) {
    return ballot_of(__ochre_ballot(__ochre_active_mask(), predicate));
}
BUILTIN int sub_group_ballot_bit_extract(uint4 ballot, uint lane) { return lanes_in(ballot) >> lane & 1; }
BUILTIN int sub_group_inverse_ballot(uint4 ballot) {
    return sub_group_ballot_bit_extract(ballot, __ochre_lane());
}
BUILTIN uint sub_group_ballot_bit_count(uint4 ballot) { return count_of(lanes_in(ballot)); }
BUILTIN uint sub_group_ballot_inclusive_scan(uint4 ballot) {
    return count_of(lanes_in(ballot) & lanes_so_far());
}
BUILTIN uint sub_group_ballot_exclusive_scan(uint4 ballot) {
    return count_of(lanes_in(ballot) & lanes_before());
}
BUILTIN uint sub_group_ballot_find_lsb(uint4 ballot) { return lowest_of(lanes_in(ballot)); }
BUILTIN uint sub_group_ballot_find_msb(uint4 ballot) { return 63 - __builtin_clzg(lanes_in(ballot), 64); }

BUILTIN uint4 get_sub_group_eq_mask(void) { return ballot_of(1ul << __ochre_lane()); }
BUILTIN uint4 get_sub_group_lt_mask(void) { return ballot_of(lanes_before()); }
BUILTIN uint4 get_sub_group_le_mask(void) { return ballot_of(lanes_so_far()); }
BUILTIN uint4 get_sub_group_ge_mask(void) { return ballot_of(possible_lanes() & ~lanes_before()); }
BUILTIN uint4 get_sub_group_gt_mask(void) { return ballot_of(possible_lanes() & ~lanes_so_far()); }

// Broadcasts, shuffles and rotations.

#define BROADCASTS(T) \
    BUILTIN T sub_group_broadcast(T x, uint lane) { return shuffled(EVERY_LANE, x, lane); } \
    BUILTIN T sub_group_non_uniform_broadcast(T x, uint lane) { return shuffled(__ochre_active_mask(), x, lane); }

#define VECTOR(V) BY_WORDS(V, shuffled, __ochre_shuffle) BROADCASTS(V)

// The padding of a 3-component vector is undefined, and would make a word that it shares undefined too.
#define TRIPLE(V) \
    HELPER V shuffled(ulong members, V x, uint lane) { return shuffled(members, x.xyzz, lane).xyz; } \
    BROADCASTS(V)

#define EXCHANGES(T) \
    BROADCASTS(T) VECTOR(T##2) VECTOR(T##4) TRIPLE(T##3) VECTOR(T##8) VECTOR(T##16) \
    BUILTIN T sub_group_shuffle(T x, uint lane) { return shuffled(__ochre_active_mask(), x, lane); } \
    BUILTIN T sub_group_shuffle_xor(T x, uint mask) { return swapped(__ochre_active_mask(), x, mask); } \
    BUILTIN T sub_group_shuffle_up(T x, uint delta) { return sub_group_shuffle(x, __ochre_lane() - delta); } \
    BUILTIN T sub_group_shuffle_down(T x, uint delta) { return sub_group_shuffle(x, __ochre_lane() + delta); } \
    BUILTIN T sub_group_rotate(T x, int delta) { return sub_group_shuffle(x, __ochre_lane() + delta); } \
    BUILTIN T sub_group_clustered_rotate(T x, int delta, uint cluster) { \
        return sub_group_shuffle(x, (__ochre_lane() & -cluster) | ((__ochre_lane() + delta) & (cluster - 1))); \
    } \
    BUILTIN T sub_group_broadcast_first(T x) { \
        ulong members = __ochre_active_mask(); \
        return shuffled(members, x, lowest_of(members)); \
    } \
    BUILTIN int sub_group_non_uniform_all_equal(T x) { \
        return sub_group_non_uniform_all(x == sub_group_broadcast_first(x)); \
    }

EVERY_SCALAR(EXCHANGES)
