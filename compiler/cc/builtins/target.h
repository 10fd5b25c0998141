// The primitives: what each target provides to the built-in library.
//
// Each target's `.ll` files define them. On the CPU, the passes in `src/host` replace the calls of those that
// depend on the work-item or its lane.

#define CONST __attribute__((const))
#define BUILTIN __attribute__((overloadable, always_inline))

// A function whose calls the compiler emits, by its plain name.
#define EXPORTED __attribute__((always_inline))

// `ochre_abi::Implicit`.
typedef struct {
    ulong first_item[3];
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

// The group's ID within this dispatch, which may be one part of the range.
CONST uint __ochre_group_x(void), __ochre_group_y(void), __ochre_group_z(void);

// A work-item's index within this dispatch: `group * local_size + local_id`.
CONST ulong __ochre_item_x(void), __ochre_item_y(void), __ochre_item_z(void);

void __ochre_barrier(void);

// Local memory for the collective functions: 16 bytes for each sub-group that a group can have.
CONST local void *__ochre_group_slots(void);

// Whether a generic pointer points into local memory, or into private memory.
CONST bool __ochre_is_local(const void *), __ochre_is_private(const void *);

// These order memory accesses for the work-item's own group, and for the whole device.
void __ochre_group_fence(void), __ochre_device_fence(void);

static inline bool leaves_group(memory_scope scope) {
    return scope > memory_scope_work_group && scope != memory_scope_sub_group;
}

static inline void fence_for(memory_scope scope) {
    leaves_group(scope) ? __ochre_device_fence() : __ochre_group_fence();
}

// These count up. All work-items of the device read the same first clock, and those of a group the same
// second.
ulong __ochre_device_clock(void), __ochre_group_clock(void);

// Whether multiplying 24 bits is faster than multiplying 32.
CONST bool __ochre_has_mul24(void);

// Whether `__ochre_distance` is an instruction. It gives the absolute difference.
CONST bool __ochre_has_distance(void);
CONST uint __ochre_distance(uint, uint);

// Whether the approximations below are instructions, as they are on a GPU.
CONST bool __ochre_has_approximations(void);
CONST float __ochre_sin(float), __ochre_cos(float), __ochre_log2(float);

// For code that is only faster on one kind of device.
#define IS_GPU __ochre_has_approximations()

// These are within 2 ulp. Only the last flushes denormals.
CONST float __ochre_exp2(float), __ochre_sqrt(float), __ochre_full_rsqrt(float), __ochre_normal_exp2(float);

// These have 20 right bits, and may flush denormals.
CONST double __ochre_double_reciprocal(double), __ochre_double_rsqrt(double);

// Whether the last is quick, as it also is on some CPUs.
CONST bool __ochre_has_double_rsqrt(void);

// Every target has these, which may flush denormals. They are within 2 ulp on a GPU, and have 11 right bits
// on the CPU.
CONST float __ochre_reciprocal(float), __ochre_rsqrt(float);

// Whether one instruction multiplies by any power of 2.
CONST bool __ochre_has_ldexp(void);

// Whether an atomic addition of floats flushes denormals.
CONST bool __ochre_atomic_add_flushes(void);

// Whether a sum that is a NaN can have other bits than on x86.
CONST bool __ochre_has_own_nans(void);

// Whether the dot products below are instructions. They multiply the bytes of two words: signed ones,
// unsigned ones, or unsigned by signed.
CONST bool __ochre_has_dot_products(void);
CONST uint __ochre_dot_ss(uint, uint), __ochre_dot_uu(uint, uint), __ochre_dot_us(uint, uint);

// Whether images can have textures. `ochre_abi::ImageArgument` describes the two kinds. Both give the
// channels in the order that they have in memory. An index outside the image gives zeros.
CONST bool __ochre_has_textures(void);
CONST float4 __ochre_fetch_floats(uint texture, int index), __ochre_filter(uint texture, float x, float y);
CONST uint4 __ochre_fetch_integers(uint texture, int index);

// Sub-groups. A group's work-items fill lanes in the order of their linear IDs.

// The number of lanes in each sub-group of this group, which is a power of two up to 64, and the caller's
// lane.
CONST uint __ochre_lanes(void), __ochre_lane(void);

// The lanes in a group of the enqueued size. On the CPU, a smaller group at the range's edge may have fewer.
CONST uint __ochre_enqueued_lanes(void);

// A bit for each lane that makes this call.
ulong __ochre_active_mask(void);

// In the calls below, `members` has a bit for each lane that makes the call, and may have more for lanes
// without a work-item. NVIDIA GPUs, whose lanes may diverge, wait for those lanes. The others ignore it.

// A bit for each lane that makes this call with a true `vote`.
ulong __ochre_ballot(ulong members, bool vote);

// The `word` of another lane, whose number is taken modulo the lanes. An absent lane gives any value.
uint __ochre_shuffle(ulong members, uint word, uint lane);
uint __ochre_shuffle_xor(ulong members, uint word, uint mask);

// Waits for the whole sub-group, and orders its memory accesses.
void __ochre_lane_barrier(void);

// Whether one instruction reduces a word from each member.
typedef enum {
    SUM,
    LEAST,
    GREATEST,
    LEAST_UNSIGNED,
    GREATEST_UNSIGNED,
    AND,
    OR,
    XOR,
    NO_REDUCTION
} Reduction;
CONST bool __ochre_has_reductions(void);
uint __ochre_reduce(ulong members, uint word, Reduction);
