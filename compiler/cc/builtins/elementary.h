// The elementary functions in one precision. `maths.cl` includes this once for each, having defined:
//
// REAL, SIGNED, BITS    the type, and the integers of its size
// FRACTION, BIAS        the bits in its fraction, and the bias of its exponent
// LN2, LG2, HALF_PI     ln 2, log10 2 and pi/2, as vectors of ever smaller parts
// NEAR_ANGLE            the largest angle that three parts of pi/2 reduce exactly enough
// LETTER                how a symbol spells the type
// EXP_TAIL and the like   polynomials for what each series has after its first terms
//
// They use no tables and no branches on their common path, so they run well in vector lanes.

#define FROM_BITS(bits) __builtin_astype((BITS)(bits), REAL)
#define TO_BITS(x) __builtin_astype((REAL)(x), BITS)

// Adding this to a small number rounds it, and leaves the integer in the low bits.
#define ROUNDER (REAL)(3UL << (FRACTION - 1))

// Limits `x`, and lets a NaN through.
HELPER REAL within(REAL x, REAL limit) {
    x = -limit > x ? -limit : x;
    return limit < x ? limit : x;
}

#include "angles.h"
#include "powers.h"

#undef REAL
#undef SIGNED
#undef BITS
#undef FRACTION
#undef BIAS
#undef LN2
#undef LG2
#undef HALF_PI
#undef NEAR_ANGLE
#undef LETTER
#undef ATAN_TAIL
#undef ASIN_TAIL
#undef EXP_TAIL
#undef LOG_TAIL
#undef POW_TAIL
#undef SIN_TAIL
#undef COS_TAIL
