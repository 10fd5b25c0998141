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
    HALVES_2(JOIN(T, 2), JOIN(U, 2), name, lo, hi) \
    HALVES_2(JOIN(T, 3), JOIN(U, 3), name, xy, z) \
    HALVES_2(JOIN(T, 4), JOIN(U, 4), name, lo, hi) \
    HALVES_2(JOIN(T, 8), JOIN(U, 8), name, lo, hi) \
    HALVES_2(JOIN(T, 16), JOIN(U, 16), name, lo, hi)

// Expands a macro for each number of components, where none means a scalar.
#define EVERY_WIDTH(define) define() define(2) define(3) define(4) define(8) define(16)

// Declares libclc's own form of a function that is replaced here.
#define ORIGINAL(symbol) __asm("libclc." symbol) CONST __attribute__((overloadable))

#define ABS __builtin_elementwise_abs
#define COPYSIGN __builtin_elementwise_copysign
#define ROOT __builtin_elementwise_sqrt

#define RARELY(condition) __builtin_expect(condition, 0)

// The polynomial with these coefficients, lowest first. They are minimax fits.
// On the CPU a long one is split into its even and its odd terms, which are independent chains.
#define POLYNOMIAL(x, ...) \
    ({ \
        const __typeof__(x) terms[] = {__VA_ARGS__}; \
        const int last = sizeof terms / sizeof x - 1; \
        last > 5 && !__ochre_has_approximations() \
            ? FMA(HORNER(x * x, 1, 2), x, HORNER(x * x, 0, 2)) : HORNER(x, 0, 1); \
    })

#define HORNER(x, first, step) \
    ({ \
        const int top = last - (last - first) % step; \
        __auto_type sum = terms[top]; \
        _Pragma("unroll") for (int k = top - step; k >= 0; k -= step) sum = FMA(sum, x, terms[k]); \
        sum; \
    })

// Within 2 ulp, for numbers far from both ends of the range.
HELPER float reciprocal(float x) { return __ochre_has_approximations() ? __ochre_reciprocal(x) : 1 / x; }
HELPER double reciprocal(double x) { return 1 / x; }

// A quotient that is nearly always correctly rounded, for divisors far from both ends of the range.
HELPER double quotient(double a, double b) { return a / b; }

HELPER float quotient(float a, float b) {
    float inverse = reciprocal(b), unscaled = a * inverse;
    return __ochre_has_approximations() ? FMA(FMA(-unscaled, b, a), inverse, unscaled) : a / b;
}

#define REAL float
#define SIGNED int
#define BITS uint
#define FRACTION 23
#define BIAS 127
#define LN2 ((float2)(0x1.62e430p-1f, -0x1.05c610p-29f))
#define LG2 ((float2)(0x1.344136p-2f, -0x1.ec10c0p-27f))
#define HALF_PI ((float3)(0x1.921fb6p0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f))
#define NEAR_ANGLE 0x1p16f
#define LETTER "f"
#define EXP_TAIL 0.500000006f, 0.16666543f, 0.0416662829f, 0.00836658735f, 0.00139463846f
#define LOG_TAIL 0.666667764f, 0.399775377f, 0.298718149f
#define POW_TAIL 0.400001523f, 0.28547127f, 0.234187156f
#define SIN_TAIL -0.166666542f, 0.00833213126f, -0.000195108139f
#define COS_TAIL -0.499999997f, 0.0416666207f, -0.00138866777f, 2.43822279e-05f
#define ATAN_TAIL \
    -0.333331524f, 0.199937647f, -0.14210987f, 0.106657308f, -0.0755162333f, 0.0432048264f, -0.016363578f, 0.00291960091f
#define ASIN_TAIL 0.166667539f, 0.0749524201f, 0.0454770498f, 0.0241478964f, 0.042218013f
#include "elementary.h"

#define REAL double
#define SIGNED long
#define BITS ulong
#define FRACTION 52
#define BIAS 1023
#define LN2 ((double2)(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56))
#define LG2 ((double2)(0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59))
#define HALF_PI ((double3)(0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110))
#define NEAR_ANGLE 0x1p30
#define LETTER "d"
#define EXP_TAIL 0.5000000000000006, 0.16666666666666682, 0.04166666666657314, 0.008333333333316713, 0.001388888893249742, 0.0001984126989833432, 2.4801504330612993e-05, 2.7557232211498905e-06, 2.7626365414522156e-07, 2.5113111295706584e-08
#define LOG_TAIL 0.6666666666666734, 0.3999999999941448, 0.28571428742423766, 0.22222198569950033, 0.1818356447656951, 0.15314047044149892, 0.14795982117504633
#define POW_TAIL 0.40000000000002256, 0.28571428570099217, 0.22222222519957452, 0.18181784366123702, 0.15386757300106202, 0.13256819994234167, 0.13196295637123734
#define SIN_TAIL -0.16666666666666627, 0.00833333333332128, -0.00019841269828867235, 2.7557313355166304e-06, -2.5050703924136307e-08, 1.5893577979518562e-10
#define COS_TAIL -0.5, 0.04166666666666646, -0.0013888888888861296, 2.4801587283637342e-05, -2.755731297775966e-07, 2.087556211859884e-09, -1.135219329677892e-11
#define ATAN_TAIL \
    -0.33333333333331855, 0.19999999999754556, -0.14285714271311994, 0.1111111067816793, -0.09090901226426418, 0.07692212838887548, -0.0666585970692688, 0.058773043538095475, -0.052392197203099775, 0.04673910432544626, -0.040925496322114084, 0.034066269218314967, -0.02582473688137944, 0.01697594234789626, -0.009182970469963315, 0.0038551033946112724, -0.0011637454296855982, 0.0002229477878157247, -2.0250696618342063e-05
#define ASIN_TAIL \
    0.16666666666665383, 0.07500000000343003, 0.04464285682353941, 0.0303819593283354, 0.022371753602054015, 0.01735976983387758, 0.013884611564301944, 0.012173191434176889, 0.006511237299118293, 0.019572852428324662, -0.01629242341694053, 0.03195784049058467
#include "elementary.h"

// The error function of floats. The first polynomial is -ln(erfc x) / x, and the second (x + 2) e^(x x) erfc
// x.

BUILTIN float erf(float x) {
    float a = within(ABS(x), 4.0f);
    float rate = POLYNOMIAL(a, 1.12837921f, 0.636616497f, 0.102814403f, -0.0193216866f, 0.000205660912f,
                            0.00125179778f, -0.000381023256f, 4.07117026e-05f);
    return COPYSIGN(near_expm1(-a * rate), x);
}

BUILTIN float erfc(float x) {
    float a = within(ABS(x), 10.2f), inverse = reciprocal(a + 2), t = (a - 2) * inverse, square = a * a;
    float scaled = POLYNOMIAL(t, 1.02158274f, -0.687160969f, 0.279469608f, -0.0364352778f, -0.0214834405f,
                              0.00643782011f, 0.00297901803f, -0.000755517517f, -0.000461960141f);
    float tail = scaled * inverse * exp_of_sum(-square, FMA(-a, a, square));
    return x < 0 ? 2 - tail : tail;
}

VECTORS_1(float, erf)
VECTORS_1(float, erfc)

#include "repairs.h"

// libclc allows its square root an error, but Ochre's is correctly rounded.
#define SQRT(n) BUILTIN float##n sqrt(float##n x) { return __builtin_elementwise_sqrt(x); }

EVERY_WIDTH(SQRT)

BUILTIN float rsqrt(float x) { return __ochre_has_approximations() ? __ochre_full_rsqrt(x) : 1 / ROOT(x); }

VECTORS_1(float, rsqrt)

// 24-bit multiplication. The result for larger factors is undefined, so they are truncated only if that is
// faster.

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
NATIVE(rsqrt, __ochre_rsqrt(x))
NATIVE(sqrt, __ochre_reciprocal(__ochre_rsqrt(x)))

BUILTIN float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }
BUILTIN float native_recip(float x) { return reciprocal(x); }
BUILTIN float native_divide(float x, float y) {
    return __ochre_has_approximations() ? x * reciprocal(y) : x / y;
}

VECTORS_1(float, native_recip)
VECTORS_2(float, float, native_divide)
VECTORS_2(float, float, native_powr)
