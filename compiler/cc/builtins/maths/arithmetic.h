// Division, roots and other plain arithmetic. A GPU's correctly rounded divisions and roots are long, so the
// library has quicker ones for its own use.

// Limits `x`, and lets a NaN through.
HELPER REAL at_most(REAL x, REAL limit) { return limit < x ? limit : x; }
HELPER REAL within(REAL x, REAL limit) { return at_most(-limit > x ? -limit : x, limit); }

// Whether `low <= x < high`, for positive bounds. It takes one comparison.
HELPER bool is_between(REAL x, REAL low, REAL high) {
    return TO_BITS(x) - TO_BITS(low) < TO_BITS(high) - TO_BITS(low);
}

// `x`, negated if `sign` is negative.
HELPER REAL times_sign_of(REAL x, REAL sign) { return FROM_BITS(TO_BITS(x) ^ (TO_BITS(sign) & SIGN_BIT)); }

// Within 2 ulp, for a normal `x`. A result that would be denormal may be 0.
HELPER REAL reciprocal(REAL x) {
    if (!__ochre_has_approximations())
        return 1 / x;
    if (IS_FLOAT)
        return __ochre_reciprocal(x);
    REAL estimate = __ochre_double_reciprocal(x), error = FMA(-x, estimate, (REAL)1);
    return FMA(FMA(error, error, error), estimate, estimate);
}

// Within 3 ulp, for a divisor that is far from both ends of the range.
HELPER REAL rough_quotient(REAL a, REAL b) {
    return __ochre_has_approximations() ? a * reciprocal(b) : a / b;
}

// Nearly always correctly rounded, for the same divisors.
HELPER REAL quotient(REAL a, REAL b) {
    REAL rough = rough_quotient(a, b);
    return __ochre_has_approximations() ? FMA(-FMA(rough, b, -a), reciprocal(b), rough) : rough;
}

// As exact as the hardware's reciprocal of a float, for any divisor. Scaling keeps that reciprocal normal.
HELPER REAL estimated_quotient(REAL a, REAL b) {
    REAL scale = ABS(b) < 0x1p-64f ? 0x1p32f : ABS(b) > 0x1p64f ? 0x1p-32f : 1;
    return a * scale * __ochre_reciprocal(b * scale);
}

// Within 2 ulp, for a normal `x`.
HELPER REAL inverse_root(REAL x) {
    if (!(IS_FLOAT ? __ochre_has_approximations() : __ochre_has_double_rsqrt()))
        return 1 / ROOT(x);
    if (IS_FLOAT)
        return __ochre_rsqrt(x);
    REAL estimate = __ochre_double_rsqrt(x), error = FMA(-x * estimate, estimate, (REAL)1);
    return FMA(FMA(error, (REAL)0.375, (REAL)0.5), error * estimate, estimate);
}

// Nearly always correctly rounded, for 0 and for an `x` that is far from both ends of the range.
HELPER REAL root(REAL x) {
    if (!__ochre_has_approximations())
        return ROOT(x);
    REAL inverse = inverse_root(x + LEAST_NORMAL), rough = x * inverse;
    return FMA(FMA(-rough, rough, x), inverse / 2, rough);
}

// libclc allows its square root an error, but Ochre's is correctly rounded.
#define SQRT(n) BUILTIN VECTOR(REAL, n) sqrt(VECTOR(REAL, n) x) { return ROOT(x); }

SQRT()
SQRT(2)
SQRT(3)
SQRT(4)
SQRT(8)
SQRT(16)

BUILTIN REAL rsqrt(REAL x) {
    if (USES_APPROXIMATIONS)
        return __ochre_full_rsqrt(x);
    if (!IS_FLOAT && __ochre_has_double_rsqrt() && RARELY(!is_between(x, LEAST_NORMAL, (REAL)INFINITY)))
        return 1 / ROOT(x);
    return inverse_root(x);
}

// Adding the number just below one half carries exactly those fractions that are at least one half.
BUILTIN REAL round(REAL x) {
    return __builtin_elementwise_trunc(x + COPYSIGN(FROM_BITS(TO_BITS(0.5) - 1), x));
}

BUILTIN REAL fdim(REAL x, REAL y) { return x <= y ? 0 : x - y; }

BUILTIN REAL smoothstep(REAL low, REAL high, REAL x) {
    REAL share = USES_APPROXIMATIONS ? estimated_quotient(x - low, high - low) : (x - low) / (high - low);
    share = at_most(share > 0 ? share : 0, (REAL)1);
    return share * share * FMA(share, (REAL)-2, (REAL)3);
}
