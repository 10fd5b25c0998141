// Maths functions that take the place of libclc's, where those are wrong for denormals or slow.
//
// The common ones use no tables and no branches on their usual way, so they run well in vector lanes.

#include "target.h"

#define FMA __builtin_fmaf

// Each defines the vector forms of a function from its scalar form.
#define VECTORS_1(T, name) \
    BUILTIN T##2 name(T##2 x) { return (T##2)(name(x.lo), name(x.hi)); } \
    BUILTIN T##3 name(T##3 x) { return (T##3)(name(x.xy), name(x.z)); } \
    BUILTIN T##4 name(T##4 x) { return (T##4)(name(x.lo), name(x.hi)); } \
    BUILTIN T##8 name(T##8 x) { return (T##8)(name(x.lo), name(x.hi)); } \
    BUILTIN T##16 name(T##16 x) { return (T##16)(name(x.lo), name(x.hi)); }

#define VECTORS_2(T, U, name) \
    BUILTIN T##2 name(T##2 x, U##2 y) { return (T##2)(name(x.lo, y.lo), name(x.hi, y.hi)); } \
    BUILTIN T##3 name(T##3 x, U##3 y) { return (T##3)(name(x.xy, y.xy), name(x.z, y.z)); } \
    BUILTIN T##4 name(T##4 x, U##4 y) { return (T##4)(name(x.lo, y.lo), name(x.hi, y.hi)); } \
    BUILTIN T##8 name(T##8 x, U##8 y) { return (T##8)(name(x.lo, y.lo), name(x.hi, y.hi)); } \
    BUILTIN T##16 name(T##16 x, U##16 y) { return (T##16)(name(x.lo, y.lo), name(x.hi, y.hi)); }

// Expands a macro for each number of components, where none means a scalar.
#define EVERY_WIDTH(define) define() define(2) define(3) define(4) define(8) define(16)

// Exponentials.

// ln 2 and log10 2, each as a float and what that leaves.
#define LN2_HIGH 0x1.62e430p-1f
#define LN2_LOW -0x1.05c610p-29f
#define LG2_HIGH 0x1.344136p-2f
#define LG2_LOW -0x1.ec10c0p-27f

// Limits `x`, and lets a NaN through.
static inline float within(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

// Adding this to a small number rounds it, and leaves the integer in the low bits.
#define ROUNDER 0x1.8p23f

// e^r * 2^n, for |r| up to ln 2 / 2. `rounded` is `n + ROUNDER`.
static inline float scaled_exp(float r, float rounded) {
    float p = FMA(FMA(FMA(1.0f / 5040, r, 1.0f / 720), r, 1.0f / 120), r, 1.0f / 24);
    p = FMA(FMA(FMA(FMA(p, r, 1.0f / 6), r, 0.5f), r, 1), r, 1);
    // Two steps reach both the denormals and the largest numbers.
    int n = as_uint(rounded) - as_uint(ROUNDER), first = n >> 1;
    return p * as_float((first + 127u) << 23) * as_float(((uint)n - first + 127u) << 23);
}

BUILTIN float exp(float x) {
    x = within(x, -105, 89);
    float rounded = FMA(x, M_LOG2E_F, ROUNDER), n = rounded - ROUNDER;
    return scaled_exp(FMA(n, -LN2_LOW, FMA(n, -LN2_HIGH, x)), rounded);
}

BUILTIN float exp2(float x) {
    x = within(x, -152, 129);
    float rounded = x + ROUNDER;
    return scaled_exp((x - (rounded - ROUNDER)) * M_LN2_F, rounded);
}

BUILTIN float exp10(float x) {
    x = within(x, -46, 39);
    float rounded = FMA(x, M_LN10_F * M_LOG2E_F, ROUNDER), n = rounded - ROUNDER;
    return scaled_exp(FMA(n, -LG2_LOW, FMA(n, -LG2_HIGH, x)) * M_LN10_F, rounded);
}

VECTORS_1(float, exp)
VECTORS_1(float, exp2)
VECTORS_1(float, exp10)

// Logarithms.

// Splits a positive `x` into 2^n * m with m near 1, and gives n and ln m.
static inline float2 split_log(float x) {
    bool denormal = x < FLT_MIN;
    int bits = as_uint(denormal ? x * 0x1p23f : x) - as_uint(M_SQRT1_2_F);
    float f = as_float((bits & 0x7fffff) + as_int(M_SQRT1_2_F)) - 1;
    // ln(1 + f) = 2 atanh s
    float s = f / (2 + f), z = s * s, half_square = 0.5f * f * f;
    float tail = z * FMA(FMA(FMA(2.0f / 9, z, 2.0f / 7), z, 2.0f / 5), z, 2.0f / 3);
    return (float2)((bits >> 23) - (denormal ? 23 : 0), f + FMA(s, half_square + tail, -half_square));
}

#define LOGARITHM(name, combined) \
    BUILTIN float name(float x) { \
        float2 parts = split_log(x); \
        float n = parts.x, ln = parts.y; \
        return x > 0 ? x < INFINITY ? combined : x : x == 0 ? -INFINITY : NAN; \
    } \
    VECTORS_1(float, name)

LOGARITHM(log, FMA(n, LN2_HIGH, FMA(n, LN2_LOW, ln)))
LOGARITHM(log2, FMA(ln, M_LOG2E_F, n))
LOGARITHM(log10, FMA(n, LG2_HIGH, FMA(ln, M_LOG10E_F, n *LG2_LOW)))

// Sine and cosine.

// Up to here, three floats of pi/2 reduce an angle exactly enough.
#define NEAR_ANGLE 0x1p16f

__attribute__((cold, noinline)) static float far_sine(float x, int quarters) {
    float cosine, sine = sincos(x, &cosine);
    return quarters ? cosine : sine;
}

// sin(x + quarters * pi/2)
static inline float sine(float x, int quarters) {
    if (__builtin_expect(__builtin_fabsf(x) > NEAR_ANGLE, 0))
        return far_sine(x, quarters);
    float rounded = FMA(x, M_2_PI_F, ROUNDER), n = rounded - ROUNDER;
    float r = FMA(n, 0x1.ee59dap-50f, FMA(n, 0x1.777a5cp-25f, FMA(n, -M_PI_2_F, x))), z = r * r;
    float s = FMA(FMA(FMA(FMA(1.0f / 362880, z, -1.0f / 5040), z, 1.0f / 120), z, -1.0f / 6) * z, r, r);
    float c = FMA(FMA(FMA(FMA(-1.0f / 3628800, z, 1.0f / 40320), z, -1.0f / 720), z, 1.0f / 24), z, -0.5f);
    uint quadrant = as_uint(rounded) + quarters;
    return as_float(as_uint(quadrant & 1 ? FMA(c, z, 1) : s) ^ (quadrant & 2) << 30);
}

BUILTIN float sin(float x) { return x == 0 ? x : sine(x, 0); }
BUILTIN float cos(float x) { return sine(x, 1); }

VECTORS_1(float, sin)
VECTORS_1(float, cos)

// Functions that are exact, or exact enough, when done in double precision.

BUILTIN float erfc(float x) { return erfc((double)x); }
BUILTIN float tgamma(float x) { return tgamma((double)x); }
BUILTIN float fmod(float x, float y) { return fmod((double)x, (double)y); }
BUILTIN float remainder(float x, float y) { return remainder((double)x, (double)y); }

BUILTIN float ldexp(float x, int n) {
    return x * as_double((ulong)((n < -300 ? -300 : n > 300 ? 300 : n) + 1023) << 52);
}

VECTORS_1(float, erfc)
VECTORS_1(float, tgamma)
VECTORS_2(float, float, fmod)
VECTORS_2(float, float, remainder)
VECTORS_2(float, int, ldexp)

#define LDEXP_BY_SCALAR(n) BUILTIN float##n ldexp(float##n x, int k) { return ldexp(x, (int##n)k); }

LDEXP_BY_SCALAR(2)
LDEXP_BY_SCALAR(3)
LDEXP_BY_SCALAR(4)
LDEXP_BY_SCALAR(8)
LDEXP_BY_SCALAR(16)

// libclc allows its square root an error, but Ochre's is correctly rounded.
#define SQRT(n) BUILTIN float##n sqrt(float##n x) { return __builtin_elementwise_sqrt(x); }

EVERY_WIDTH(SQRT)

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
