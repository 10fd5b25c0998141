// Maths functions that take the place of libclc's, where those are wrong or slow.

#include "target.h"

#define FMA __builtin_elementwise_fma
#define HELPER BUILTIN static

#define JOIN(T, n) T##n

// Each defines the vector forms of a function from its scalar form.
#define HALVES_1(V, name, low, high) BUILTIN V name(V x) { return (V)(name(x.low), name(x.high)); }
#define HALVES_2(V, W, name, low, high) \
    BUILTIN V name(V x, W y) { return (V)(name(x.low, y.low), name(x.high, y.high)); }

#define VECTORS_1(T, name) \
    HALVES_1(JOIN(T, 2), name, lo, hi) \
    HALVES_1(JOIN(T, 3), name, xy, z) \
    HALVES_1(JOIN(T, 4), name, lo, hi) \
    HALVES_1(JOIN(T, 8), name, lo, hi) \
    HALVES_1(JOIN(T, 16), name, lo, hi)

#define VECTORS_2(T, U, name) \
    HALVES_2(T##2, U##2, name, lo, hi) \
    HALVES_2(T##3, U##3, name, xy, z) \
    HALVES_2(T##4, U##4, name, lo, hi) \
    HALVES_2(T##8, U##8, name, lo, hi) \
    HALVES_2(T##16, U##16, name, lo, hi)

// Expands a macro for each number of components, where none means a scalar.
#define EVERY_WIDTH(define) define() define(2) define(3) define(4) define(8) define(16)

static constant double factorials[] = {
    1,
    1,
    2,
    6,
    24,
    120,
    720,
    5040,
    40320,
    362880,
    3628800,
    39916800,
    479001600,
    6227020800,
    87178291200,
    1307674368000,
    20922789888000,
    355687428096000,
    6402373705728000,
};

#define REAL float
#define SIGNED int
#define BITS uint
#define FRACTION 23
#define BIAS 127
#define LN2 ((float2)(0x1.62e430p-1f, -0x1.05c610p-29f))
#define LG2 ((float2)(0x1.344136p-2f, -0x1.ec10c0p-27f))
#define HALF_PI ((float3)(0x1.921fb6p0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f))
#define EXP_TERMS 8
#define LOG_TERMS 4
#define SIN_TERMS 5
#define NEAR_ANGLE 0x1p16f
#include "elementary.h"

#define REAL double
#define SIGNED long
#define BITS ulong
#define FRACTION 52
#define BIAS 1023
#define LN2 ((double2)(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56))
#define LG2 ((double2)(0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59))
#define HALF_PI ((double3)(0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110))
#define EXP_TERMS 14
#define LOG_TERMS 10
#define SIN_TERMS 8
#define NEAR_ANGLE 0x1p30
#include "elementary.h"

#include "repairs.h"

// libclc allows its square root an error, but Ochre's is correctly rounded.
#define SQRT(n) BUILTIN float##n sqrt(float##n x) { return __builtin_elementwise_sqrt(x); }

EVERY_WIDTH(SQRT)

// 24-bit multiplication. Larger factors may give anything, so they are cut only where that is faster.

#define MUL24_OF(T, n) \
    HELPER uint##n factor(T##n x) { \
        return as_uint##n(__ochre_has_mul24() ? as_##T##n(as_uint##n(x) << 8) >> 8 : x); \
    } \
    BUILTIN T##n mul24(T##n x, T##n y) { return as_##T##n(factor(x) * factor(y)); } \
    BUILTIN T##n mad24(T##n x, T##n y, T##n z) { return as_##T##n(factor(x) * factor(y) + as_uint##n(z)); }
#define MUL24(n) MUL24_OF(int, n) MUL24_OF(uint, n)

EVERY_WIDTH(MUL24)

// The native functions.

#define NATIVE(name, approximation) \
    BUILTIN float native_##name(float x) { return __ochre_has_approximations() ? approximation : name(x); } \
    VECTORS_1(float, native_##name)

NATIVE(sin, __ochre_sin(x))
NATIVE(cos, __ochre_cos(x))
NATIVE(tan, __ochre_sin(x) / __ochre_cos(x))
NATIVE(exp2, __ochre_exp2(x))
NATIVE(exp, __ochre_exp2(x *M_LOG2E_F))
NATIVE(exp10, __ochre_exp2(x *(M_LN10_F *M_LOG2E_F)))
NATIVE(log2, __ochre_log2(x))
NATIVE(log, __ochre_log2(x) * M_LN2_F)
NATIVE(log10, __ochre_log2(x) * (M_LN2_F * M_LOG10E_F))

BUILTIN float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }

VECTORS_2(float, float, native_powr)
