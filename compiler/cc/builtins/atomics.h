// What the atomic functions of every type share: their orders, scopes and forms.

#include "target.h"

#define RELAXED __ATOMIC_RELAXED

// An order stronger than relaxed is made of fences around a relaxed operation.
static inline void release_by(memory_order order, memory_scope scope) {
    if (order != memory_order_relaxed && order != memory_order_acquire)
        fence_for(scope);
}

static inline void acquire_by(memory_order order, memory_scope scope) {
    if (order != memory_order_relaxed && order != memory_order_release)
        fence_for(scope);
}

#define ORDERED(T, operation) \
    release_by(order, scope); \
    T result = operation; \
    acquire_by(order, scope); \
    return result;

#define LIST(...) __VA_ARGS__

// Defines the forms with no scope and with no order, and starts the one that has both.
#define FORMS(T, name, parameters, arguments) \
    BUILTIN T name##_explicit(LIST parameters, memory_order order, memory_scope scope); \
    BUILTIN T name##_explicit(LIST parameters, memory_order order) { \
        return name##_explicit(LIST arguments, order, memory_scope_device); \
    } \
    BUILTIN T name(LIST parameters) { return name##_explicit(LIST arguments, memory_order_seq_cst); } \
    BUILTIN T name##_explicit(LIST parameters, memory_order order, memory_scope scope)

#define FETCH(space, T, U, operation) \
    FORMS(T, atomic_fetch_##operation, (volatile space atomic_##T *p, U value), (p, value)) { \
        ORDERED(T, __atomic_fetch_##operation((space T *)p, value, RELAXED)) \
    }

#define ACCESSES(space, T, Bits) \
    FORMS(T, atomic_load, (volatile space atomic_##T *p), (p)) { \
        ORDERED(T, as_##T(__atomic_load_n((space Bits *)p, RELAXED))) \
    } \
    FORMS(void, atomic_store, (volatile space atomic_##T *p, T value), (p, value)) { \
        release_by(order, scope); \
        __atomic_store_n((space Bits *)p, as_##Bits(value), RELAXED); \
        acquire_by(order, scope); \
    } \
    FORMS(T, atomic_exchange, (volatile space atomic_##T *p, T value), (p, value)) { \
        ORDERED(T, as_##T(__atomic_exchange_n((space Bits *)p, as_##Bits(value), RELAXED))) \
    }
