// The functions of floats that trade accuracy for speed. docs/built-ins.md gives their errors.
//
// A GPU has an instruction for most. x86 has only estimates of reciprocals and of inverse roots, so there the
// others are short polynomials, which are about as exact as a GPU's instructions.

#define REAL float
#define BITS uint

// The `native_` functions.

HELPER float turns(float x) {
    float t = x * (M_1_PI_F / 2);
    return t - NEAREST(t);
}

BUILTIN float native_sin(float x) {
    return __ochre_has_approximations() ? __ochre_sin(x) : sin_of_turns(turns(x) * turns(x)) * turns(x);
}

BUILTIN float native_cos(float x) {
    float square = turns(x) * turns(x);
    return __ochre_has_approximations() ? __ochre_cos(x) : FMA(cos_tail_of_turns(square), square, 1.0f);
}

BUILTIN float native_exp2(float x) {
    if (__ochre_has_approximations())
        return __ochre_exp2(x);
    // An exponent field of all zeros or all ones makes the power 0 or infinite.
    x = at_most(-127 > x ? -127 : x, 128.0f);
    float n = FLOOR(x), f = x - n;
    return FMA(exp2_slope(f), f, 1.0f) * FROM_BITS(TO_BITS(n + (ROUNDER + BIAS)) << FRACTION);
}

BUILTIN float native_log2(float x) {
    if (__ochre_has_approximations())
        return __ochre_log2(x);
    float n, f = split(x, &n);
    return FMA(log2_slope(f), f, n);
}

BUILTIN float native_rsqrt(float x) {
    float estimate = __ochre_rsqrt(x);
    if (__ochre_has_approximations())
        return estimate;
    // One step of Newton's, which an estimate of 0 or infinity must not take.
    float error = FMA(-x * estimate, estimate, 1.0f);
    return error > -1 ? FMA(estimate / 2, error, estimate) : estimate;
}

BUILTIN float native_sqrt(float x) { return __ochre_has_approximations() ? __ochre_sqrt(x) : ROOT(x); }
BUILTIN float native_recip(float x) { return reciprocal(x); }
BUILTIN float native_divide(float x, float y) { return rough_quotient(x, y); }
BUILTIN float native_tan(float x) { return native_divide(native_sin(x), native_cos(x)); }
BUILTIN float native_exp(float x) { return native_exp2(x * LOG2_E.x); }
BUILTIN float native_exp10(float x) { return native_exp2(x * LOG2_10.x); }
BUILTIN float native_log(float x) { return native_log2(x) * M_LN2_F; }
BUILTIN float native_log10(float x) { return native_log2(x) * (float)(M_LN2 * M_LOG10E); }
BUILTIN float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }

// The `half_` functions. Their error is small beside the result everywhere, also near its zeros.

// Beyond their domain, the trigonometric ones must still give a number, and a NaN for an infinity.
HELPER float in_domain(float x) { return ABS(x) > 0x1p16f ? x * 0 : x; }

// The sine of `x` less `n` half turns, where that is at most about a quarter turn.
HELPER float rough_sine(float x, float n, uint flips) {
    float r = FMA(n, -2 * HALF_PI.z, FMA(n, -2 * HALF_PI.y, FMA(n, -2 * HALF_PI.x, x)));
    return FROM_BITS(TO_BITS(FMA(rough_sin_tail(r * r) * r, r, 1.0f) * r) ^ flips << 31);
}

BUILTIN float half_sin(float x) {
    x = in_domain(x);
    float rounded = FMA(x, M_1_PI_F, ROUNDER);
    return rough_sine(x, rounded - ROUNDER, TO_BITS(rounded));
}

BUILTIN float half_cos(float x) {
    x = in_domain(x);
    float rounded = FMA(x, M_1_PI_F, 0.5f) + ROUNDER;
    return rough_sine(x, rounded - ROUNDER - 0.5f, TO_BITS(rounded));
}

BUILTIN float half_tan(float x) {
    x = in_domain(x);
    float rounded = FMA(x, M_2_PI_F, ROUNDER), n = rounded - ROUNDER;
    float r = FMA(n, -HALF_PI.z, FMA(n, -HALF_PI.y, FMA(n, -HALF_PI.x, x)));
    // The continued fraction of the tangent, cut after three terms.
    float above = FMA(r * r, -1.0f / 15, 1.0f) * r, below = FMA(r * r, -0.4f, 1.0f);
    bool odd = TO_BITS(rounded) & 1;
    return rough_quotient(odd ? -below : above, odd ? above : below);
}

BUILTIN float half_log2(float x) {
    // The error of a GPU's logarithm does not shrink with the result.
    float f = x - 1, near = FMA(f, -M_LOG2E_F / 2, M_LOG2E_F) * f, far = native_log2(x);
    return __ochre_has_approximations() & (ABS(f) < 0x1p-6f) ? near : far;
}

BUILTIN float half_log(float x) { return half_log2(x) * M_LN2_F; }
BUILTIN float half_log10(float x) { return half_log2(x) * (float)(M_LN2 * M_LOG10E); }
BUILTIN float half_exp(float x) { return native_exp(x); }
BUILTIN float half_exp2(float x) { return native_exp2(x); }
BUILTIN float half_exp10(float x) { return native_exp10(x); }
BUILTIN float half_divide(float x, float y) { return estimated_quotient(x, y); }
BUILTIN float half_recip(float x) { return __ochre_has_approximations() ? reciprocal(x) : half_divide(1, x); }
BUILTIN float half_rsqrt(float x) { return __ochre_rsqrt(x); }
BUILTIN float half_sqrt(float x) { return native_sqrt(x); }

BUILTIN float half_powr(float x, float y) {
    float n, f = split(x, &n);
    return native_exp2(y * FMA(log2_slope(f), f, n));
}

// The `fast_` functions.

#define FAST_LENGTHS(n, in, out) \
    BUILTIN float fast_length(float##n p) { return half_sqrt(sum_of_squares(p.in, n)); } \
    BUILTIN float fast_distance(float##n p, float##n q) { return fast_length(p - q); } \
    BUILTIN float##n fast_normalize(float##n p) { \
        float sum = sum_of_squares(p.in, n), inverse = native_rsqrt(sum); \
        return p * (sum < FLT_MIN ? 1 : inverse); \
    }

GEOMETRIC_VECTORS(FAST_LENGTHS)

// What `src/program/library/relaxed.rs` calls in place of the functions with the same names, under the
// relaxed-maths options. These must still give denormals, which the CPU's `native_exp2` does not.

#define RELAXED(name, on_cpu) \
    BUILTIN float __relaxed_##name(float x) { return __ochre_has_approximations() ? native_##name(x) : on_cpu(x); }

RELAXED(sin, native_sin)
RELAXED(cos, native_cos)
RELAXED(tan, native_tan)
RELAXED(exp, exp)
RELAXED(exp10, exp10)
RELAXED(log, log)
RELAXED(log2, log2)
RELAXED(log10, log10)
RELAXED(sqrt, sqrt)

BUILTIN float __relaxed_sincos(float x, private float *cosine) {
    *cosine = native_cos(x);
    return native_sin(x);
}

BUILTIN float __relaxed_powr(float x, float y) { return exp2(y * native_log2(x)); }

BUILTIN float __relaxed_pow(float x, float y) {
    if (__builtin_constant_p(y) && y == 2)
        return x * x;
    return signed_power(__relaxed_powr(ABS(x), y), x, y);
}

#undef REAL
#undef BITS
