// What the sub-group functions share: sets of lanes, and values that move between lanes.

#include "target.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define HELPER BUILTIN static

// The members of a call that the whole sub-group must make.
#define EVERY_LANE ULONG_MAX

// The set of the lanes below `count`, which is not 0.
HELPER ulong first_lanes(uint count) { return ULONG_MAX >> (64 - count); }

HELPER ulong lanes_before(void) { return (1ul << __ochre_lane()) - 1; }
HELPER ulong lanes_so_far(void) { return first_lanes(__ochre_lane() + 1); }

HELPER uint count_of(ulong lanes) { return __builtin_popcountg(lanes); }

// Defines a function that does to a value of any size what `primitive` does to a word.
#define BY_WORDS(T, name, primitive) \
    HELPER T name(ulong members, T x, uint where) { \
        union { uint words[(sizeof(T) + 3) / 4]; T value; } parts = {{0}}; \
        parts.value = x; \
        _Pragma("unroll") for (uint i = 0; i < sizeof(parts) / 4; i++) \
            parts.words[i] = primitive(members, parts.words[i], where); \
        return parts.value; \
    }

#define EVERY_SCALAR(define) \
    define(char) define(uchar) define(short) define(ushort) define(int) define(uint) define(long) define(ulong) \
    define(half) define(float) define(double)

#define MOVES(T) BY_WORDS(T, shuffled, __ochre_shuffle) BY_WORDS(T, swapped, __ochre_shuffle_xor)

EVERY_SCALAR(MOVES)
