// Child launches, and events on the device. A kernel only writes requests, and the host reads them once the
// kernel has ended. `ochre_abi` describes the structures, which have the same names there.

#include "target.h"

#define HELPER static __attribute__((always_inline))
#define ADD(counter, n) __atomic_fetch_add(&(counter), n, __ATOMIC_RELAXED)

#define MAX_DEVICE_EVENTS (1 << 14)
#define MARKER UINT_MAX
#define LOCAL_ALIGN 128

typedef struct {
    uint max_group_size, local_memory, group_size, group_multiple, sub_group_sizes[2];
} BlockLimits;

typedef struct {
    ulong used, capacity;
} QueueHeader;

typedef struct {
    uint size, block;
    ulong parent;
    uint event, waits, locals, dimensions;
    ulong offset[3], items[3], group[3];
} RequestHeader;

typedef struct {
    int references, status;
    global ulong *capture;
    ulong times[2];
} DeviceEvent;

typedef struct {
    ulong taken;
    uint recycled_count, unused, recycled[MAX_DEVICE_EVENTS];
    DeviceEvent events[MAX_DEVICE_EVENTS];
} EventTable;

typedef struct {
    ulong default_queue;
    global EventTable *events;
    const global BlockLimits *blocks;
    ulong launch;
} ParentBlock;

CONST const ParentBlock *__ochre_parent(void);

// Events.

#define HANDLE(event) __builtin_astype(event, ulong)

HELPER bool is_handle(ulong handle) { return handle - 1 < MAX_DEVICE_EVENTS; }
HELPER global DeviceEvent *event_of(ulong handle) { return &__ochre_parent()->events->events[handle - 1]; }

// Gives the handle of a new event, or 0 if there are too many.
HELPER uint new_event(int status) {
    global EventTable *table = __ochre_parent()->events;
    ulong turn = ADD(table->taken, 1), recycled = table->recycled_count;
    ulong handle =
        1 + (turn < recycled ? table->recycled[recycled - 1 - turn] : table->unused + turn - recycled);
    if (!is_handle(handle))
        return 0;
    event_of(handle)->references = 1;
    event_of(handle)->status = status;
    event_of(handle)->capture = NULL;
    return handle;
}

BUILTIN clk_event_t create_user_event(void) {
    ulong handle = new_event(CL_SUBMITTED);
    return handle ? __builtin_astype(handle, clk_event_t) : CLK_NULL_EVENT;
}

BUILTIN bool is_valid_event(clk_event_t event) { return is_handle(HANDLE(event)); }

BUILTIN void retain_event(clk_event_t event) {
    if (is_valid_event(event))
        ADD(event_of(HANDLE(event))->references, 1);
}

BUILTIN void release_event(clk_event_t event) {
    if (is_valid_event(event))
        ADD(event_of(HANDLE(event))->references, -1);
}

BUILTIN void set_user_event_status(clk_event_t event, int status) {
    if (is_valid_event(event) && status <= CL_COMPLETE && event_of(HANDLE(event))->status == CL_SUBMITTED)
        event_of(HANDLE(event))->status = status;
}

BUILTIN void capture_event_profiling_info(clk_event_t event, clk_profiling_info name, global void *value) {
    if (!is_valid_event(event))
        return;
    global DeviceEvent *own = event_of(HANDLE(event));
    global ulong *times = value;
    if (own->status == CL_COMPLETE)
        times[0] = own->times[0], times[1] = own->times[1];
    else
        own->capture = times;
}

// Ranges. A group of zeros leaves its size to the runtime.

HELPER ndrange_t range_of(uint dimensions, const size_t *offset, const size_t *size, const size_t *group) {
    ndrange_t range = {dimensions};
#pragma unroll
    for (uint d = 0; d < 3; d++) {
        range.globalWorkOffset[d] = offset && d < dimensions ? offset[d] : 0;
        range.globalWorkSize[d] = d < dimensions ? size[d] : 1;
        range.localWorkSize[d] = !group ? 0 : d < dimensions ? group[d] : 1;
    }
    return range;
}

#define RANGES(n, T, address) \
    BUILTIN ndrange_t ndrange_##n##D(T size) { return range_of(n, NULL, address size, NULL); } \
    BUILTIN ndrange_t ndrange_##n##D(T size, T group) { return range_of(n, NULL, address size, address group); } \
    BUILTIN ndrange_t ndrange_##n##D(T offset, T size, T group) { \
        return range_of(n, address offset, address size, address group); \
    }

RANGES(1, size_t, &)
RANGES(2, const size_t *, )
RANGES(3, const size_t *, )

// Blocks. `program/blocks.rs` has replaced each block's kernel with a number. Its lower half is the block's
// index, and its upper half the size of the block's literal.

HELPER const global BlockLimits *limits_of(void *block) {
    return &__ochre_parent()->blocks[(uint)(ulong)block];
}

HELPER ulong3 group_of(const ndrange_t *range) {
    const size_t *group = range->localWorkSize;
    return (ulong3)(group[0], range->workDimension > 1 ? group[1] : 1,
                    range->workDimension > 2 ? group[2] : 1);
}

EXPORTED uint __get_kernel_work_group_size_impl(void *block, void *literal) {
    return limits_of(block)->group_size;
}

EXPORTED uint __get_kernel_preferred_work_group_size_multiple_impl(void *block, void *literal) {
    return limits_of(block)->group_multiple;
}

EXPORTED uint __get_kernel_max_sub_group_size_for_ndrange_impl(const ndrange_t *range, void *block,
                                                               void *literal) {
    const global uint *sizes = limits_of(block)->sub_group_sizes;
    ulong3 group = group_of(range);
    return sizes[group.y * group.z > 1 && group.x % sizes[0] != 0];
}

EXPORTED uint __get_kernel_sub_group_count_for_ndrange_impl(const ndrange_t *range, void *block,
                                                            void *literal) {
    uint size = __get_kernel_max_sub_group_size_for_ndrange_impl(range, block, literal);
    ulong3 group = group_of(range);
    return max((group.x * group.y * group.z + size - 1) / size, 1ul);
}

// Requests.

HELPER int check_launch(const ndrange_t *range, void *block, uint locals, const size_t *sizes) {
    const global BlockLimits *limits = limits_of(block);
    // With its extents limited, the product cannot wrap.
    ulong3 group = min(group_of(range), (ulong)limits->max_group_size + 1);
    ulong items = group.x * group.y * group.z, local_memory = 0;
    if (range->workDimension - 1 > 2 || (group.x != 0 && (items == 0 || items > limits->max_group_size)))
        return CLK_INVALID_NDRANGE;
    for (uint i = 0; i < locals; i++) {
        if (sizes[i] == 0)
            return CLK_INVALID_ARG_SIZE;
        local_memory = (local_memory + LOCAL_ALIGN - 1 & -LOCAL_ALIGN) + min(sizes[i], (size_t)UINT_MAX);
    }
    return local_memory > limits->local_memory ? CLK_OUT_OF_RESOURCES : CLK_SUCCESS;
}

HELPER bool is_wait_list(uint count, const ulong *handles) {
    if ((count == 0) != (handles == NULL))
        return false;
    for (uint i = 0; i < count; i++)
        if (!is_handle(handles[i]))
            return false;
    return true;
}

// Takes `size` bytes of a queue. Returns null if it is full.
HELPER global RequestHeader *reserve_request(global QueueHeader *queue, ulong size) {
    ulong start = ADD(queue->used, size);
    global RequestHeader *request = (global RequestHeader *)((global uchar *)(queue + 1) + start);
    if (start + size <= queue->capacity)
        return request;
    if (start < queue->capacity)
        request->size = 0;
    return NULL;
}

// Every child starts after its parent has ended, which all three `flags` allow.
EXPORTED int __enqueue_kernel_events_varargs(void *queue, int flags, const ndrange_t *range, uint waits,
                                             const ulong *wait_list, ulong *event, void *block,
                                             const ulong *literal, uint locals, const size_t *sizes) {
    bool is_marker = (uint)(ulong)block == MARKER;
    if (!queue)
        return CLK_INVALID_QUEUE;
    if (!is_wait_list(waits, wait_list) || (is_marker && waits == 0))
        return CLK_INVALID_EVENT_WAIT_LIST;
    int outcome = is_marker ? CLK_SUCCESS : check_launch(range, block, locals, sizes);
    if (outcome != CLK_SUCCESS)
        return outcome;
    uint handle = event ? new_event(CL_QUEUED) : 0;
    if (event && !handle)
        return CLK_EVENT_ALLOCATION_FAILURE;
    ulong literal_size = (ulong)block >> 32, list_words = ((ulong)waits + locals + 1) / 2;
    ulong size = sizeof(RequestHeader) + 8 * (list_words + (literal_size + 7) / 8);
    global RequestHeader *request = reserve_request((global QueueHeader *)(ulong)queue, size);
    if (!request) {
        // Without a reference, a user event is free again.
        if (event)
            event_of(handle)->status = CL_SUBMITTED, event_of(handle)->references = 0;
        return CLK_DEVICE_QUEUE_FULL;
    }
    request->size = size, request->block = (ulong)block, request->parent = __ochre_parent()->launch;
    request->event = handle, request->waits = waits, request->locals = locals;
    request->dimensions = range->workDimension;
#pragma unroll
    for (uint d = 0; d < 3; d++) {
        request->offset[d] = range->globalWorkOffset[d];
        request->items[d] = range->globalWorkSize[d];
        request->group[d] = range->localWorkSize[d];
    }
    global uint *lists = (global uint *)(request + 1);
    for (uint i = 0; i < waits; i++)
        lists[i] = wait_list[i];
    for (uint i = 0; i < locals; i++)
        lists[waits + i] = sizes[i];
    __builtin_memcpy((ulong *)(request + 1) + list_words, literal, literal_size);
    if (event)
        *event = handle;
    return CLK_SUCCESS;
}

EXPORTED int __enqueue_kernel_varargs(void *queue, int flags, const ndrange_t *range, void *block,
                                      const ulong *literal, uint locals, const size_t *sizes) {
    return __enqueue_kernel_events_varargs(queue, flags, range, 0, NULL, NULL, block, literal, locals, sizes);
}

EXPORTED int __enqueue_kernel_basic_events(void *queue, int flags, const ndrange_t *range, uint waits,
                                           const ulong *wait_list, ulong *event, void *block,
                                           const ulong *literal) {
    return __enqueue_kernel_events_varargs(queue, flags, range, waits, wait_list, event, block, literal, 0,
                                           NULL);
}

EXPORTED int __enqueue_kernel_basic(void *queue, int flags, const ndrange_t *range, void *block,
                                    const ulong *literal) {
    return __enqueue_kernel_varargs(queue, flags, range, block, literal, 0, NULL);
}

BUILTIN int enqueue_marker(queue_t queue, uint waits, const clk_event_t *wait_list, clk_event_t *event) {
    ndrange_t range = {0};
    return __enqueue_kernel_basic_events(__builtin_astype(queue, void *), 0, &range, waits,
                                         (const ulong *)wait_list, (ulong *)event, (void *)(ulong)MARKER,
                                         NULL);
}

BUILTIN queue_t get_default_queue(void) { return __builtin_astype(__ochre_parent()->default_queue, queue_t); }
