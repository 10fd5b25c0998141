// exp, log, sin and cos in one precision. `maths.cl` includes this once for each, having defined:
//
// REAL, SIGNED, BITS    the type, and the integers of its size
// FRACTION, BIAS        the bits in its fraction, and the bias of its exponent
// LN2, LG2, HALF_PI     ln 2, log10 2 and pi/2, as vectors of ever smaller parts
// EXP_TERMS, LOG_TERMS, SIN_TERMS    how far each series goes
// NEAR_ANGLE            the largest angle that three parts of pi/2 reduce exactly enough
//
// They use no tables and no branches on their usual way, so they run well in vector lanes.

#define FROM_BITS(bits) __builtin_astype((BITS)(bits), REAL)
#define TO_BITS(x) __builtin_astype((REAL)(x), BITS)

// Adding this to a small number rounds it, and leaves the integer in the low bits.
#define ROUNDER (REAL)(3UL << (FRACTION - 1))

// Limits `x`, and lets a NaN through.
HELPER REAL within(REAL x, REAL limit) { return x < -limit ? -limit : x > limit ? limit : x; }

// The sum of x^k / (first + step * k)! for k below `terms`.
HELPER REAL series(REAL x, int first, int step, int terms) {
    REAL sum = 1 / factorials[first + step * (terms - 1)];
#pragma unroll
    for (int k = terms - 2; k >= 0; k--)
        sum = FMA(sum, x, (REAL)(1 / factorials[first + step * k]));
    return sum;
}

// e^r * 2^n, for |r| up to ln 2 / 2. `rounded` is `n + ROUNDER`.
HELPER REAL scaled_exp(REAL r, REAL rounded) {
    // Two steps reach both the denormals and the largest numbers.
    BITS n = TO_BITS(rounded) - TO_BITS(ROUNDER), first = (SIGNED)n >> 1;
    REAL scaled = series(r, 0, 1, EXP_TERMS) * FROM_BITS((first + BIAS) << FRACTION);
    return scaled * FROM_BITS((n - first + BIAS) << FRACTION);
}

// Beyond this power of 2, every result is 0 or infinite.
#define LAST_POWER (BIAS + FRACTION + 2)

BUILTIN REAL exp(REAL x) {
    x = within(x, (REAL)(LAST_POWER * M_LN2));
    REAL rounded = FMA(x, (REAL)M_LOG2E, ROUNDER), n = rounded - ROUNDER;
    return scaled_exp(FMA(n, -LN2.y, FMA(n, -LN2.x, x)), rounded);
}

BUILTIN REAL exp2(REAL x) {
    x = within(x, (REAL)LAST_POWER);
    REAL rounded = x + ROUNDER;
    return scaled_exp((x - (rounded - ROUNDER)) * LN2.x, rounded);
}

BUILTIN REAL exp10(REAL x) {
    x = within(x, (REAL)(LAST_POWER * M_LN2 * M_LOG10E));
    REAL rounded = FMA(x, (REAL)(M_LN10 * M_LOG2E), ROUNDER), n = rounded - ROUNDER;
    return scaled_exp(FMA(n, -LG2.y, FMA(n, -LG2.x, x)) * (REAL)M_LN10, rounded);
}

// Splits a positive `x` into 2^n * m with m near 1, and gives ln m.
HELPER REAL split_log(REAL x, REAL *n) {
    BITS one = (BITS)1 << FRACTION;
    bool denormal = x < FROM_BITS(one);
    SIGNED bits = TO_BITS(denormal ? x * one : x) - TO_BITS(M_SQRT1_2);
    *n = (int)(bits >> FRACTION) - (denormal ? FRACTION : 0);
    REAL f = FROM_BITS((bits & (one - 1)) + TO_BITS(M_SQRT1_2)) - 1;
    // ln(1 + f) = 2 atanh s
    REAL s = f / (2 + f), z = s * s, half_square = f * f / 2, tail = 2.0 / (2 * LOG_TERMS + 1);
#pragma unroll
    for (int k = LOG_TERMS - 1; k > 0; k--)
        tail = FMA(tail, z, (REAL)(2.0 / (2 * k + 1)));
    return f + FMA(s, FMA(tail, z, half_square), -half_square);
}

#define LOGARITHM(name, combined) \
    BUILTIN REAL name(REAL x) { \
        REAL n, ln = split_log(x, &n); \
        return x > 0 ? x < INFINITY ? combined : x : x == 0 ? -INFINITY : NAN; \
    }

LOGARITHM(log, FMA(n, LN2.x, FMA(n, LN2.y, ln)))
LOGARITHM(log2, FMA(ln, (REAL)M_LOG2E, n))
LOGARITHM(log10, FMA(n, LG2.x, FMA(ln, (REAL)M_LOG10E, n *LG2.y)))

__attribute__((overloadable, cold, noinline)) static REAL far_sine(REAL x, int quarters) {
    REAL cosine, sine = sincos(x, &cosine);
    return quarters ? cosine : sine;
}

// sin(x + quarters * pi/2)
HELPER REAL sine(REAL x, int quarters) {
    if (__builtin_expect(__builtin_elementwise_abs(x) > NEAR_ANGLE, 0))
        return far_sine(x, quarters);
    REAL rounded = FMA(x, (REAL)M_2_PI, ROUNDER), n = rounded - ROUNDER;
    REAL r = FMA(n, -HALF_PI.z, FMA(n, -HALF_PI.y, FMA(n, -HALF_PI.x, x))), z = -r * r;
    REAL s = FMA(series(z, 3, 2, SIN_TERMS - 1) * z, r, r), c = series(z, 0, 2, SIN_TERMS + 1);
    BITS quadrant = TO_BITS(rounded) + quarters;
    return FROM_BITS(TO_BITS(quadrant & 1 ? c : s) ^ (quadrant & 2) << (8 * sizeof(BITS) - 2));
}

BUILTIN REAL sin(REAL x) { return x == 0 ? x : sine(x, 0); }
BUILTIN REAL cos(REAL x) { return sine(x, 1); }

VECTORS_1(REAL, exp)
VECTORS_1(REAL, exp2)
VECTORS_1(REAL, exp10)
VECTORS_1(REAL, log)
VECTORS_1(REAL, log2)
VECTORS_1(REAL, log10)
VECTORS_1(REAL, sin)
VECTORS_1(REAL, cos)

#undef REAL
#undef SIGNED
#undef BITS
#undef FRACTION
#undef BIAS
#undef LN2
#undef LG2
#undef HALF_PI
#undef EXP_TERMS
#undef LOG_TERMS
#undef SIN_TERMS
#undef NEAR_ANGLE
