// Pipes. Clang turns each of their built-in functions into a call of one of these, and adds the packet's size
// and alignment.
//
// A pipe is a ring of packets with two ends, which work alike. A reservation takes packets from its end's
// `available`, and then takes its place from `reserved`. Reservations are committed in any order. Whenever
// all of them have been, the packets up to there are *published*: they become available to the other end. So
// no work-item waits for another's commit, and a reader may run beside a writer.

#include "target.h"

#define HELPER static __attribute__((always_inline))
#define ADD(counter, n) __atomic_fetch_add(&(counter), n, __ATOMIC_RELAXED)
#define LOAD(counter) __atomic_load_n(&(counter), __ATOMIC_RELAXED)

// All but the first count packets since the pipe was made.
typedef struct {
    long available;
    ulong reserved, committed, published;
} End;

enum { WRITERS, READERS };

// `ochre_abi::PipeHeader`, and the packets.
typedef struct {
    End ends[2];
    ulong max_packets, packet_size, padding[6];
    uchar packets[];
} Pipe;

// A reservation has its number of packets in the upper half, and its first place in the ring in the lower.
#define NO_RESERVATION ULONG_MAX

// A compare-exchange would take time in the square of the work-items. So this subtracts, and adds the count
// back if that was too much. A negative value shows that somebody is about to do so.
HELPER bool take(global End *end, long count) {
    for (;;) {
        long available = LOAD(end->available);
        if (available >= count) {
            if (ADD(end->available, -count) >= count)
                return true;
            ADD(end->available, count);
        } else if (available >= 0) {
            return false;
        }
    }
}

HELPER ulong reserve(global Pipe *p, uint side, uint count, uint size) {
    if (size > p->packet_size || !take(&p->ends[side], count))
        return NO_RESERVATION;
    ulong first = ADD(p->ends[side].reserved, count);
    __ochre_device_fence();
    return upsample(count, (uint)(first % p->max_packets));
}

HELPER void commit(global Pipe *p, uint side, ulong reservation) {
    if (reservation == NO_RESERVATION)
        return;
    global End *end = &p->ends[side];
    __ochre_device_fence();
    ulong committed = ADD(end->committed, reservation >> 32) + (reservation >> 32);
    __ochre_device_fence();
    if (committed == LOAD(end->reserved)) {
        ulong published = __atomic_fetch_max(&end->published, committed, __ATOMIC_RELAXED);
        if (committed > published)
            ADD(p->ends[!side].available, committed - published);
    }
}

HELPER int transfer(global Pipe *p, uint side, ulong reservation, uint index, void *own, uint size,
                    uint align) {
    if (reservation == NO_RESERVATION || index >= reservation >> 32)
        return -1;
    ulong place = (ulong)(uint)reservation + index;
    void *packet = p->packets + (place < p->max_packets ? place : place - p->max_packets) * size;
    void *to = side == WRITERS ? packet : own, *from = side == WRITERS ? own : packet;
    if (align >= 8)
        __builtin_memcpy((ulong *)to, (ulong *)from, size);
    else if (align == 4)
        __builtin_memcpy((uint *)to, (uint *)from, size);
    else
        __builtin_memcpy(to, from, size);
    return 0;
}

// The first work-item of a work-group or a sub-group acts for all of them.
#define GROUP(scope, id, name, side) \
    EXPORTED void *__##scope##_reserve_##name##_pipe(global Pipe *p, uint count, uint size, uint align) { \
        ulong reservation = id() == 0 ? reserve(p, side, count, size) : 0; \
        return (void *)scope##_broadcast(reservation, 0); \
    } \
    EXPORTED void __##scope##_commit_##name##_pipe(global Pipe *p, void *reservation, uint size, uint align) { \
        scope##_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device); \
        if (id() == 0) \
            commit(p, side, (ulong)reservation); \
    }

#define END(name, side, access) \
    EXPORTED void *__reserve_##name##_pipe(global Pipe *p, uint count, uint size, uint align) { \
        return (void *)reserve(p, side, count, size); \
    } \
    EXPORTED void __commit_##name##_pipe(global Pipe *p, void *reservation, uint size, uint align) { \
        commit(p, side, (ulong)reservation); \
    } \
    EXPORTED int __##name##_pipe_4(global Pipe *p, void *reservation, uint index, void *own, uint size, uint align) { \
        return transfer(p, side, (ulong)reservation, index, own, size, align); \
    } \
    EXPORTED int __##name##_pipe_2(global Pipe *p, void *own, uint size, uint align) { \
        ulong reservation = reserve(p, side, 1, size); \
        int outcome = transfer(p, side, reservation, 0, own, size, align); \
        commit(p, side, reservation); \
        return outcome; \
    } \
    EXPORTED uint __get_pipe_num_packets_##access(global Pipe *p, uint size, uint align) { \
        long count = LOAD(p->ends[WRITERS].committed) - LOAD(p->ends[READERS].committed); \
        return clamp(count, 0L, (long)p->max_packets); \
    } \
    EXPORTED uint __get_pipe_max_packets_##access(global Pipe *p, uint size, uint align) { return p->max_packets; } \
    GROUP(work_group, get_local_linear_id, name, side) \
    GROUP(sub_group, get_sub_group_local_id, name, side)

END(write, WRITERS, wo)
END(read, READERS, ro)

BUILTIN bool is_valid_reserve_id(reserve_id_t id) { return __builtin_astype(id, ulong) != NO_RESERVATION; }
