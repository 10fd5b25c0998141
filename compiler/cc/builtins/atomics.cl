// The atomic functions of OpenCL C 1.x and 3.0. Each is atomic for the whole device.

#include "atomics.h"

#define OLD_FETCH(prefix, space, T, operation) \
    BUILTIN T prefix##operation(volatile space T *p, T value) { \
        return __atomic_fetch_##operation((space T *)p, value, RELAXED); \
    }

#define OLD(prefix, space, T) \
    OLD_FETCH(prefix, space, T, add) \
    OLD_FETCH(prefix, space, T, sub) \
    OLD_FETCH(prefix, space, T, min) \
    OLD_FETCH(prefix, space, T, max) \
    OLD_FETCH(prefix, space, T, and) \
    OLD_FETCH(prefix, space, T, or) \
    OLD_FETCH(prefix, space, T, xor) \
    BUILTIN T prefix##inc(volatile space T *p) { return prefix##add(p, (T)1); } \
    BUILTIN T prefix##dec(volatile space T *p) { return prefix##sub(p, (T)1); } \
    BUILTIN T prefix##xchg(volatile space T *p, T value) { \
        return __atomic_exchange_n((space T *)p, value, RELAXED); \
    } \
    BUILTIN T prefix##cmpxchg(volatile space T *p, T expected, T value) { \
        __atomic_compare_exchange_n((space T *)p, &expected, value, false, RELAXED, RELAXED); \
        return expected; \
    }

#define OLD_TYPES(space) \
    OLD(atomic_, space, int) \
    OLD(atomic_, space, uint) \
    OLD(atom_, space, int) \
    OLD(atom_, space, uint) \
    OLD(atom_, space, long) \
    OLD(atom_, space, ulong) \
    BUILTIN float atomic_xchg(volatile space float *p, float value) { \
        return as_float(atomic_xchg((space uint *)p, as_uint(value))); \
    }

OLD_TYPES(global)
OLD_TYPES(local)

#define COMPARE_EXCHANGE(name, space, home, T, Bits) \
    BUILTIN bool name##_explicit(volatile space atomic_##T *p, home T *expected, T value, \
            memory_order success, memory_order failure, memory_scope scope) { \
        Bits found = as_##Bits(*expected); \
        release_by(success, scope); \
        bool done = __atomic_compare_exchange_n((space Bits *)p, &found, as_##Bits(value), false, RELAXED, RELAXED); \
        acquire_by(done ? success : failure, scope); \
        if (!done) \
            *expected = as_##T(found); \
        return done; \
    } \
    BUILTIN bool name##_explicit(volatile space atomic_##T *p, home T *expected, T value, \
            memory_order success, memory_order failure) { \
        return name##_explicit(p, expected, value, success, failure, memory_scope_device); \
    } \
    BUILTIN bool name(volatile space atomic_##T *p, home T *expected, T value) { \
        return name##_explicit(p, expected, value, memory_order_seq_cst, memory_order_seq_cst); \
    }

#define COMPARE_EXCHANGES(space, home, T, Bits) \
    COMPARE_EXCHANGE(atomic_compare_exchange_strong, space, home, T, Bits) \
    COMPARE_EXCHANGE(atomic_compare_exchange_weak, space, home, T, Bits)

// The places where the expected value may be, for an object in each address space.
#define HOMES_generic(space, T, Bits) COMPARE_EXCHANGES(space, generic, T, Bits)
#define HOMES_local HOMES_global
#define HOMES_global(space, T, Bits) \
    COMPARE_EXCHANGES(space, global, T, Bits) \
    COMPARE_EXCHANGES(space, local, T, Bits) \
    COMPARE_EXCHANGES(space, private, T, Bits)

#define ANY_TYPE(space, T, Bits) \
    BUILTIN void atomic_init(volatile space atomic_##T *p, T value) { *(space T *)p = value; } \
    ACCESSES(space, T, Bits) \
    HOMES_##space(space, T, Bits)

#define INTEGER(space, T) \
    ANY_TYPE(space, T, T) \
    FETCH(space, T, T, add) \
    FETCH(space, T, T, sub) \
    FETCH(space, T, T, min) \
    FETCH(space, T, T, max) \
    FETCH(space, T, T, and) \
    FETCH(space, T, T, or) \
    FETCH(space, T, T, xor)

#define C11(space) \
    INTEGER(space, int) \
    INTEGER(space, uint) \
    INTEGER(space, long) \
    INTEGER(space, ulong) \
    FETCH(space, ulong, long, add) \
    FETCH(space, ulong, long, sub) \
    ANY_TYPE(space, float, uint) \
    ANY_TYPE(space, double, ulong) \
    FORMS(bool, atomic_flag_test_and_set, (volatile space atomic_flag *p), (p)) { \
        return atomic_exchange_explicit((space atomic_int *)p, 1, order, scope); \
    } \
    FORMS(void, atomic_flag_clear, (volatile space atomic_flag *p), (p)) { \
        atomic_store_explicit((space atomic_int *)p, 0, order, scope); \
    }

C11(global)
C11(local)
C11(generic)
