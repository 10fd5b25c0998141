// Exponentials, logarithms and powers. This is a part of `elementary.h`.

// e^r - 1, for |r| up to ln 2 / 2.
HELPER REAL small_expm1(REAL r) { return FMA(POLYNOMIAL(r, EXP_TAIL), r * r, r); }

// e^r * 2^n, for the same range of r. `rounded` is `n + ROUNDER`.
HELPER REAL scaled_exp(REAL r, REAL rounded) {
    // Scaling in two steps reaches both the denormals and the largest numbers.
    BITS n = TO_BITS(rounded) - TO_BITS(ROUNDER), first = (SIGNED)n >> 1;
    REAL power = FROM_BITS((first + BIAS) << FRACTION);
    return FMA(small_expm1(r), power, power) * FROM_BITS((n - first + BIAS) << FRACTION);
}

// Beyond this power of 2, every result is 0 or infinite.
#define LAST_POWER (BIAS + FRACTION + 2)

// e^(x + small)
HELPER REAL exp_of_sum(REAL x, REAL small) {
    x = within(x, (REAL)(LAST_POWER * M_LN2));
    REAL rounded = FMA(x, (REAL)M_LOG2E, ROUNDER), n = rounded - ROUNDER;
    return scaled_exp(FMA(n, -LN2.y, FMA(n, -LN2.x, x)) + small, rounded);
}

BUILTIN REAL exp(REAL x) { return exp_of_sum(x, (REAL)-0.0); }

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

// (e^x - 1) * 2^-halvings, where 2^x is far from both ends of the range.
HELPER REAL halved_expm1(REAL x, int halvings) {
    REAL rounded = FMA(x, (REAL)M_LOG2E, ROUNDER), n = rounded - ROUNDER;
    REAL r = FMA(n, -LN2.y, FMA(n, -LN2.x, x)),
         power = FROM_BITS((TO_BITS(rounded) + BIAS - halvings) << FRACTION);
    return FMA(small_expm1(r), power, power - (REAL)1 / (1 << halvings));
}

HELPER REAL near_expm1(REAL x) { return halved_expm1(x, 0); }

// Beyond this, e^-x vanishes beside 1.
#define FADED (REAL)((FRACTION + 3) * M_LN2)

BUILTIN REAL expm1(REAL x) {
    REAL last = (BIAS + 1.25) * M_LN2, limited = x < -FADED ? -FADED : x > last ? last : x;
    return ABS(x) < FROM_BITS((BITS)(BIAS - FRACTION - 2) << FRACTION) ? x : 2 * halved_expm1(limited, 1);
}

BUILTIN REAL tanh(REAL x) {
    REAL grown = near_expm1(within(2 * ABS(x), FADED));
    return COPYSIGN(quotient(grown, grown + 2), x);
}

// Splits `x` into 2^n * (1 + f) with f near 0, and gives f. If `x` has no finite logarithm, `special` is
// that infinity or NaN. Otherwise adding `special` changes nothing.
HELPER REAL split(REAL x, REAL *n, REAL *special) {
    BITS one = (BITS)1 << FRACTION;
    REAL offset = ROUNDER + BIAS;
    *special = -0.0;
    if (RARELY(!((x >= FROM_BITS(one)) & (x < INFINITY)))) {
        *special = x > 0 ? x < INFINITY ? -0.0f : x : x == 0 ? -INFINITY : NAN;
        x *= one;
        offset += FRACTION;
    }
    BITS bits = TO_BITS(x) + (TO_BITS(1) - TO_BITS(M_SQRT1_2));
    *n = FROM_BITS(bits >> FRACTION | TO_BITS(ROUNDER)) - offset;
    return FROM_BITS((bits & (one - 1)) + TO_BITS(M_SQRT1_2)) - 1;
}

// ln(1 + f) is 2 atanh s, where s is f / (2 + f).
HELPER REAL near_log(REAL f) {
    REAL s = __ochre_has_approximations() && sizeof(REAL) == 4 ? f * reciprocal(2 + f) : f / (2 + f);
    REAL z = s * s, half_square = f * f / 2;
    return f + FMA(s, FMA(POLYNOMIAL(z, LOG_TAIL), z, half_square), -half_square);
}

#define LOGARITHM(name, combined) \
    BUILTIN REAL name(REAL x) { \
        REAL n, special, ln = near_log(split(x, &n, &special)); \
        return combined + special; \
    }

LOGARITHM(log, FMA(n, LN2.x, FMA(n, LN2.y, ln)))
LOGARITHM(log2, FMA(ln, (REAL)M_LOG2E, n))
LOGARITHM(log10, FMA(n, LG2.x, FMA(ln, (REAL)M_LOG10E, n *LG2.y)))

// e^(y ln x), for an `x` that is not negative. The logarithm is kept in two parts, since the error of
// the exponent becomes that of the result.
HELPER REAL power(REAL x, REAL y) {
    REAL n, special, f = split(x, &n, &special), inverse = reciprocal(2 + f), s = f * inverse;
    REAL s_rest = FMA(-s, f, FMA((REAL)-2, s, f)) * inverse, z = s * s, cube = z * s;
    REAL third = 2.0 / 3, next = third * cube, rest = 2 * FMA(s_rest, z, s_rest);
    rest = FMA(cube * z, POLYNOMIAL(z, POW_TAIL), rest);
    if (sizeof(REAL) == 8) {
        REAL cube_rest = FMA(FMA(s, s, -z), s, FMA(z, s, -cube));
        rest += FMA(third, cube_rest, FMA(cube, (REAL)(0x1p-53 / 3), FMA(third, cube, -next)));
    }
    // Each sum takes the larger term first, so its rounding error can be computed exactly.
    REAL near = FMA((REAL)2, s, next), whole = n * LN2.x, high = whole + near;
    rest += FMA((REAL)2, s, -near) + next + (whole - high + near) + FMA(n, LN2.y, FMA(n, LN2.x, -whole));
    REAL ln = high + rest;
    rest += high - ln;
    REAL exponent = y * (ln + special);
    return exp_of_sum(exponent, ABS(exponent) < 1000 ? FMA(y, rest, FMA(y, ln, -exponent)) : 0);
}

BUILTIN REAL powr(REAL x, REAL y) { return power(x, y); }

BUILTIN REAL pow(REAL x, REAL y) {
    if (__builtin_constant_p(y) && y == 2)
        return x * x;
    REAL size = power(ABS(x), y);
    if (__builtin_expect((x > 0) & (x < INFINITY) & (ABS(y) < INFINITY), 1))
        return size;
    bool whole = __builtin_elementwise_trunc(y) == y,
         odd = whole & (__builtin_elementwise_trunc(y / 2) != y / 2);
    size = ((y == 0) | (x == 1) | ((x == -1) & whole)) ? 1 : size;
    return odd ? COPYSIGN(size, x) : ((x < 0) & (x > -INFINITY) & !whole) ? NAN : size;
}

VECTORS_1(REAL, exp)
VECTORS_1(REAL, exp2)
VECTORS_1(REAL, exp10)
VECTORS_1(REAL, expm1)
VECTORS_1(REAL, tanh)
VECTORS_1(REAL, log)
VECTORS_1(REAL, log2)
VECTORS_1(REAL, log10)
VECTORS_2(REAL, REAL, pow)
VECTORS_2(REAL, REAL, powr)
