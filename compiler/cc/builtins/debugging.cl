// What checked kernels and those built with `-g` call. The structures are those of `ochre_abi`.

#include "target.h"

#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable

#define UNKNOWN_OBJECT UINT_MAX
#define NULL_OBJECT (UINT_MAX - 1)
#define FIRST_ALLOCATION (1 << 30)
#define UNBOUNDED (1ul << 63)
#define MAX_COUNT 10000

// The CPU's vector code calls such a function for one lane at a time.
#define OUT_OF_LINE __attribute__((cold, noinline))

typedef struct {
    uint count, object;
    ulong offset, size, length, item[3];
} Fault;

typedef struct {
    ulong start, readable, writable;
} AllocationBounds;

typedef struct {
    uint item, site, object, is_local;
    ulong address, offset, size, length;
    const void *value;
} WatchedAccess;

typedef struct HostCalls {
    void (*print)(const struct HostCalls *, const uint *record);
    void *(*begin)(const struct HostCalls *, ulong group, uint items);
    void (*access)(const struct HostCalls *, void *group, const WatchedAccess *);
    void (*arrive)(const struct HostCalls *, void *group, uint item, uint site);
} HostCalls;

typedef struct {
    global Fault *faults;
    global const AllocationBounds *allocations;
    ulong allocation_count;
    const HostCalls *host;
} CheckBlock;

CONST const CheckBlock *__ochre_checks(void);

static OUT_OF_LINE void record(global Fault *fault, uint object, ulong offset, ulong size, ulong length,
                               ulong x, ulong y, ulong z) {
    if (__atomic_load_n(&fault->count, __ATOMIC_RELAXED) >= MAX_COUNT ||
        __atomic_fetch_add(&fault->count, 1, __ATOMIC_RELAXED))
        return;
    fault->object = object, fault->offset = offset, fault->size = size, fault->length = length;
    fault->item[0] = x, fault->item[1] = y, fault->item[2] = z;
}

EXPORTED void __ochre_fault(uint site, uint object, ulong offset, ulong size, ulong length) {
    record(__ochre_checks()->faults + site, object, offset, size, length, get_global_id(0), get_global_id(1),
           get_global_id(2));
}

// The number of allocations that start at the address or before it.
static uint count_up_to(global const AllocationBounds *allocations, uint count, ulong address) {
    uint low = 0;
    while (low < count) {
        uint middle = (low + count) / 2;
        if (allocations[middle].start <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

// The object that an address is in or at the end of, the address's offset, and the readable and writable
// bytes.
EXPORTED ulong4 __ochre_look_up(ulong address) {
    if (!address)
        return (ulong4)(NULL_OBJECT, 0, 0, 0);
    global const AllocationBounds *all = __ochre_checks()->allocations;
    uint index = count_up_to(all, __ochre_checks()->allocation_count, address) - 1;
    if (index == UINT_MAX || address - all[index].start > all[index].readable)
        return (ulong4)(UNKNOWN_OBJECT, address, UNBOUNDED, UNBOUNDED);
    ulong3 bounds = (ulong3)(address - all[index].start, all[index].readable, all[index].writable);
    // The start of one allocation may be meant as the end of its neighbour, so it may be used in both.
    if (index && all[index - 1].start + all[index - 1].readable == address)
        bounds += all[index - 1].readable;
    return (ulong4)(FIRST_ALLOCATION + index, bounds);
}

EXPORTED void *__ochre_watch_begin(void) {
    const HostCalls *host = __ochre_checks()->host;
    ulong group =
        (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) + get_group_id(0);
    return host->begin(host, group, get_local_size(0) * get_local_size(1) * get_local_size(2));
}

static __attribute__((noinline)) void tell(const HostCalls *host, void *group, uint item, uint site,
                                           uint object, uint is_local, ulong address, ulong offset,
                                           ulong size, ulong length, const void *value) {
    host->access(host, group,
                 &(WatchedAccess){item, site, object, is_local, address, offset, size, length, value});
}

EXPORTED void __ochre_watch_access(void *group, uint site, uint object, uint is_local, ulong address,
                                   ulong offset, ulong size, ulong length, const void *value) {
    tell(__ochre_checks()->host, group, get_local_linear_id(), site, object, is_local, address, offset, size,
         length, value);
}

EXPORTED void __ochre_watch_arrival(void *group, uint site) {
    const HostCalls *host = __ochre_checks()->host;
    host->arrive(host, group, get_local_linear_id(), site);
}

static OUT_OF_LINE void print_on_host(const HostCalls *host, const uint *record) {
    host->print(host, record);
}

EXPORTED int __ochre_print_at_once(const uint *record) {
    print_on_host(__ochre_checks()->host, record);
    return 0;
}

// One of the IDs that a debugger shows.
EXPORTED ulong __ochre_debug_id(uint which, uint dimension) {
    return which == 0   ? get_global_id(dimension)
           : which == 1 ? get_local_id(dimension)
                        : get_group_id(dimension);
}
