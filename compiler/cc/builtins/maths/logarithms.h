// The logarithms. Each splits its argument into 2^n * (1 + f), with f near 0.

// The bits of `x`, raised so that their exponent is the `n` of that split.
HELPER BITS raised_bits(REAL x) { return TO_BITS(x) + (TO_BITS(1) - TO_BITS(M_SQRT1_2)); }

// The exponent field of `bits`, less `offset`.
HELPER REAL exponent_of(BITS bits, REAL offset) {
    return FROM_BITS(bits >> FRACTION | TO_BITS(ROUNDER)) - (ROUNDER + offset);
}

// Gives f. If `x` has no finite logarithm, `n` is that infinity or NaN.
HELPER REAL split(REAL x, REAL *n) {
    BITS one = (BITS)1 << FRACTION;
    REAL offset = BIAS;
    if (RARELY(!is_between(x, LEAST_NORMAL, (REAL)INFINITY))) {
        offset = x > 0 ? x < INFINITY ? BIAS + FRACTION : -x : x == 0 ? INFINITY : NAN;
        x *= one;
    }
    *n = exponent_of(raised_bits(x), offset);
    return FROM_BITS((raised_bits(x) & (one - 1)) + TO_BITS(M_SQRT1_2)) - 1;
}

// ln(1 + f) is 2 atanh s, where s is f / (2 + f).
HELPER REAL near_log(REAL f) {
    REAL s = rough_quotient(f, 2 + f), half_square = f / 2 * f;
    return f + FMA(s, FMA(log_tail(s * s), s * s, half_square), -half_square);
}

// ln + n ln 2. The float that is nearest to ln 2 is so near that it needs no second part.
HELPER REAL plus_doublings(REAL ln, REAL n) { return FMA(n, LN2.x, IS_FLOAT ? ln : FMA(n, LN2.y, ln)); }

BUILTIN REAL log(REAL x) {
    REAL n, ln = near_log(split(x, &n));
    return plus_doublings(ln, n);
}

BUILTIN REAL log2(REAL x) {
    REAL n, ln = near_log(split(x, &n));
    return FMA(ln, LOG2_E.x, n);
}

BUILTIN REAL log10(REAL x) {
    REAL n, ln = near_log(split(x, &n));
    return FMA(n, LG2.x, FMA(ln, (REAL)M_LOG10E, n * LG2.y));
}

// ln(1 + x) + doublings * ln 2, for a finite `x` above -1.
HELPER REAL plain_log1p(REAL x, REAL doublings) {
    BITS raised = raised_bits(1 + x), shift = (raised & EXPONENT_BITS) - TO_BITS(1);
    // (1 + x) / 2^n - 1, without the rounding of 1 + x. The factor 4 keeps 2^-n normal.
    REAL f = FROM_BITS(TO_BITS(x) - shift) + FMA(FROM_BITS(TO_BITS(4) - shift), (REAL)0.25, (REAL)-1);
    return plus_doublings(near_log(f), exponent_of(raised, BIAS - doublings));
}

BUILTIN REAL log1p(REAL x) {
    REAL ln = COPYSIGN(plain_log1p(x, (REAL)0), x);
    if (RARELY(!is_between(1 + x, LEAST_NORMAL, (REAL)INFINITY)))
        ln = x > 0 ? x : x == -1 ? -INFINITY : NAN;
    return ln;
}

// ln x as the sum of two parts, which has about 7 bits more than `REAL`. Only the first is right if it is not
// finite.
HELPER PAIR precise_log(REAL x) {
    REAL n, f = split(x, &n), inverse = reciprocal(2 + f), s = f * inverse;
    REAL s_rest = FMA(-s, f, FMA((REAL)-2, s, f)) * inverse, z = s * s, cube = z * s;
    // Each sum takes the larger term first, so its rounding error can be computed exactly.
    REAL tail = FMA(precise_log_tail(z), z, TWO_THIRDS.x), near = FMA(cube, tail, s + s);
    REAL rest = FMA(s_rest, FMA(z, (REAL)2, (REAL)2), FMA(cube, tail, s + s - near));
    if (!IS_FLOAT) {
        // A double's powers have eight times the range, so the cube's own errors count too.
        rest = FMA(FMA(FMA(s, s, -z), s, FMA(z, s, -cube)), tail, FMA(cube, TWO_THIRDS.y, rest));
    }
    REAL ln = FMA(n, SHORT_LN2.x, near);
    return (PAIR)(ln, FMA(n, SHORT_LN2.y, rest + (FMA(n, SHORT_LN2.x, -ln) + near)));
}
