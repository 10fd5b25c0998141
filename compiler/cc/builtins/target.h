// What each target provides to the built-in library.
//
// `nvidia.ll` and `amd.ll` define these, and on the CPU the work-group passes replace their calls.

#define CONST __attribute__((const))
#define BUILTIN __attribute__((overloadable, always_inline))

// `ochre_abi::Implicit`.
typedef struct {
    ulong global_offset[3];
    ulong global_size[3];
    ulong num_groups[3];
    ulong first_group[3];
    uint enqueued_local_size[3];
    uint work_dim;
    global uint *printf_buffer;
    global uint *guard;
} Implicit;

CONST const Implicit *__ochre_implicit(void);

CONST uint __ochre_local_id_x(void), __ochre_local_id_y(void), __ochre_local_id_z(void);
CONST uint __ochre_local_size_x(void), __ochre_local_size_y(void), __ochre_local_size_z(void);

// The group's place in this dispatch, which may be one part of the range.
CONST uint __ochre_group_x(void), __ochre_group_y(void), __ochre_group_z(void);

// A work-item's place in this dispatch: `group_x * local_size_x + local_id_x`.
CONST ulong __ochre_item_x(void);

void __ochre_barrier(void);

// Local memory for the collective functions: 8 bytes for each work-item of the largest group.
CONST local void *__ochre_group_slots(void);

// Where a generic pointer points.
CONST bool __ochre_is_local(const void *), __ochre_is_private(const void *);

// These order memory accesses for the work-item's own group, and for the whole device.
void __ochre_group_fence(void), __ochre_device_fence(void);

static inline void fence_for(memory_scope scope) {
    scope <= memory_scope_work_group ? __ochre_group_fence() : __ochre_device_fence();
}

// Whether multiplying 24 bits is faster than multiplying 32.
CONST bool __ochre_has_mul24(void);

// Whether the four approximations below are instructions.
CONST bool __ochre_has_approximations(void);
CONST float __ochre_sin(float), __ochre_cos(float), __ochre_exp2(float), __ochre_log2(float);
