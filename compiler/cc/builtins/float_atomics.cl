// The functions of cl_ext_float_atomics.

#include "atomics.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// Adding this much or more gives the same sum whether denormals are flushed or not.
#define DWARFS_DENORMALS 0x1p-101f

#define DOUBLE_ADD(space) \
    BUILTIN static double add(space double *p, double value) { return __atomic_fetch_add(p, value, RELAXED); }

// The NaN that an x86 addition gives: a NaN operand made quiet, or the default NaN for opposite infinities.
BUILTIN static ushort nan_of_sum(half a, half b) {
    return a != a ? as_ushort(a) | 0x200 : b != b ? as_ushort(b) | 0x200 : 0xfe00;
}

// Any NaN would meet the specification, but with halves the CTS demands the host's bits.
#define HALF_ADD(space) \
    BUILTIN static half add(space half *p, half value) { \
        ushort found = __ochre_has_own_nans() ? __atomic_load_n((space ushort *)p, RELAXED) : 0; \
        while (__ochre_has_own_nans() && __builtin_isnan(as_half(found) + value)) { \
            ushort sum = nan_of_sum(as_half(found), value); \
            if (__atomic_compare_exchange_n((space ushort *)p, &found, sum, false, RELAXED, RELAXED)) \
                return as_half(found); \
        } \
        return __atomic_fetch_add(p, value, RELAXED); \
    }

#define FLOAT_ADD(space) \
    BUILTIN static float add(space float *p, float value) { \
        if (!__ochre_atomic_add_flushes() || __builtin_fabsf(value) >= DWARFS_DENORMALS) \
            return __atomic_fetch_add(p, value, RELAXED); \
        uint found = __atomic_load_n((space uint *)p, RELAXED), sum; \
        do \
            sum = as_uint(as_float(found) + value); \
        while (sum != found && !__atomic_compare_exchange_n((space uint *)p, &found, sum, false, RELAXED, RELAXED)); \
        return as_float(found); \
    }

#define ARITHMETIC(space, T) \
    FORMS(T, atomic_fetch_add, (volatile space atomic_##T *p, T value), (p, value)) { \
        ORDERED(T, add((space T *)p, value)) \
    } \
    FORMS(T, atomic_fetch_sub, (volatile space atomic_##T *p, T value), (p, value)) { \
        ORDERED(T, add((space T *)p, -value)) \
    } \
    FETCH(space, T, T, min) \
    FETCH(space, T, T, max)

#define REALS(space) \
    HALF_ADD(space) FLOAT_ADD(space) DOUBLE_ADD(space) \
    ARITHMETIC(space, half) ARITHMETIC(space, float) ARITHMETIC(space, double) \
    ACCESSES(space, half, ushort)

REALS(global)
REALS(local)
REALS(generic)

// Clang declares the stores of halves with an atomic type for their value too.
#define STORE(space, name, parameters, order, scope) \
    BUILTIN void name(volatile space atomic_half *p, atomic_half value LIST parameters) { \
        store_bits((space ushort *)p, *(private ushort *)&value, order, scope); \
    }

#define STORES(space) \
    BUILTIN static void store_bits(space ushort *p, ushort bits, memory_order order, memory_scope scope) { \
        release_by(order, scope); \
        __atomic_store_n(p, bits, RELAXED); \
        acquire_by(order, scope); \
    } \
    STORE(space, atomic_store, (), memory_order_seq_cst, memory_scope_device) \
    STORE(space, atomic_store_explicit, (, memory_order order), order, memory_scope_device) \
    STORE(space, atomic_store_explicit, (, memory_order order, memory_scope scope), order, scope)

STORES(global)
STORES(local)
STORES(generic)
