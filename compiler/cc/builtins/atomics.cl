// The atomic functions of OpenCL C 1.x and 3.0. Each is atomic for the whole device.

#include "target.h"

#define RELAXED __ATOMIC_RELAXED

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

// An order stronger than relaxed is made of fences around a relaxed operation.
static inline void order_by(memory_order order, memory_scope scope) {
    if (order != memory_order_relaxed)
        fence_for(scope);
}

#define ORDERED(T, operation) \
    order_by(order, scope); \
    T result = operation; \
    order_by(order, scope); \
    return result;

#define HOW memory_order order, memory_scope scope

#define FETCH(space, T, U, operation) \
    BUILTIN T atomic_fetch_##operation##_explicit(volatile space atomic_##T *p, U value, HOW) { \
        ORDERED(T, __atomic_fetch_##operation((space T *)p, value, RELAXED)) \
    }

#define COMPARE_EXCHANGE(strength, space, home, T, Bits) \
    BUILTIN bool atomic_compare_exchange_##strength##_explicit(volatile space atomic_##T *p, \
            home T *expected, T value, memory_order order, memory_order failure, memory_scope scope) { \
        Bits wanted = as_##Bits(*expected); \
        order_by(order, scope); \
        Bits found = atom_cmpxchg((space Bits *)p, wanted, as_##Bits(value)); \
        order_by(order, scope); \
        if (found != wanted) \
            *expected = as_##T(found); \
        return found == wanted; \
    }

#define COMPARE_EXCHANGES(space, home, T, Bits) \
    COMPARE_EXCHANGE(strong, space, home, T, Bits) \
    COMPARE_EXCHANGE(weak, space, home, T, Bits)

#define ANY_TYPE(space, T, Bits) \
    BUILTIN void atomic_init(volatile space atomic_##T *p, T value) { *(space T *)p = value; } \
    BUILTIN T atomic_load_explicit(volatile space atomic_##T *p, HOW) { \
        ORDERED(T, as_##T(__atomic_load_n((space Bits *)p, RELAXED))) \
    } \
    BUILTIN void atomic_store_explicit(volatile space atomic_##T *p, T value, HOW) { \
        order_by(order, scope); \
        __atomic_store_n((space Bits *)p, as_##Bits(value), RELAXED); \
        order_by(order, scope); \
    } \
    BUILTIN T atomic_exchange_explicit(volatile space atomic_##T *p, T value, HOW) { \
        ORDERED(T, as_##T(atom_xchg((space Bits *)p, as_##Bits(value)))) \
    } \
    COMPARE_EXCHANGES(space, global, T, Bits) \
    COMPARE_EXCHANGES(space, local, T, Bits) \
    COMPARE_EXCHANGES(space, private, T, Bits)

#define INTEGER(space, T) \
    ANY_TYPE(space, T, T) \
    FETCH(space, T, T, add) \
    FETCH(space, T, T, sub) \
    FETCH(space, T, T, min) \
    FETCH(space, T, T, max) \
    FETCH(space, T, T, and) \
    FETCH(space, T, T, or) \
    FETCH(space, T, T, xor)

#define SPACE(space) \
    OLD(atomic_, space, int) \
    OLD(atomic_, space, uint) \
    OLD(atom_, space, int) \
    OLD(atom_, space, uint) \
    OLD(atom_, space, long) \
    OLD(atom_, space, ulong) \
    BUILTIN float atomic_xchg(volatile space float *p, float value) { \
        return as_float(atomic_xchg((space uint *)p, as_uint(value))); \
    } \
    INTEGER(space, int) \
    INTEGER(space, uint) \
    INTEGER(space, long) \
    INTEGER(space, ulong) \
    FETCH(space, ulong, long, add) \
    FETCH(space, ulong, long, sub) \
    ANY_TYPE(space, float, uint) \
    ANY_TYPE(space, double, ulong) \
    BUILTIN bool atomic_flag_test_and_set_explicit(volatile space atomic_flag *p, HOW) { \
        return atomic_exchange_explicit((space atomic_int *)p, 1, order, scope); \
    } \
    BUILTIN void atomic_flag_clear_explicit(volatile space atomic_flag *p, HOW) { \
        atomic_store_explicit((space atomic_int *)p, 0, order, scope); \
    }

SPACE(global)
SPACE(local)
