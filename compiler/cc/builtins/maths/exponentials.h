// The exponentials. Each splits its result into 2^n and a factor near 1.

// e^r - 1, for |r| up to ln 2 / 2.
HELPER REAL small_expm1(REAL r) { return FMA(exp_tail(r), r * r, r); }

// Beyond this power of 2, every result is 0 or infinite.
#define LAST_POWER (BIAS + FRACTION + 4)

// Prepares an argument for `scaled_exp`, which needs it limited only where `ldexp` is an instruction.
HELPER REAL limited(REAL x, REAL power_of_2) {
    return __ochre_has_ldexp() ? within(x, LAST_POWER * power_of_2) : x;
}

// e^r * 2^(n - halvings), where `rounded` is `n + ROUNDER`.
HELPER REAL scaled_exp(REAL r, REAL rounded, int halvings) {
    REAL factor = FMA(FMA(exp_tail(r), r, (REAL)1), r, (REAL)1), n = rounded - ROUNDER;
    int exponent = (uint)(TO_BITS(rounded) - TO_BITS(ROUNDER)) - halvings;
    if (__ochre_has_ldexp())
        return ldexp(factor, exponent);
    REAL result = FROM_BITS(TO_BITS(factor) + ((TO_BITS(rounded) - halvings) << FRACTION));
    if (RARELY(!(ABS(n) < BIAS - 1 - halvings))) {
        // Scaling in two steps reaches both the denormals and the largest numbers.
        REAL scaled = factor * POWER_OF_2(exponent >> 1) * POWER_OF_2(exponent - (exponent >> 1));
        result = ABS(n) < LAST_POWER ? scaled : n < 0 ? 0 : n + INFINITY;
    }
    return result;
}

// 2^(x * rate + small - halvings) by the hardware, whose instruction also takes what is left of an extreme
// power.
HELPER REAL approximate_exp(REAL x, PAIR rate, REAL small, int halvings) {
    REAL low = (1 - BIAS + halvings) / rate.x, high = (BIAS + halvings) / rate.x;
    REAL rounder = ROUNDER + BIAS - halvings;
    REAL rounded =
        FMA(__builtin_elementwise_minnum(__builtin_elementwise_maxnum(x, low), high), rate.x, rounder);
    REAL rest = FMA(x, rate.y, FMA(x, rate.x, rounder - rounded)) + small;
    return __ochre_normal_exp2(rest) * FROM_BITS(TO_BITS(rounded) << FRACTION);
}

// e^(x + small) / 2^halvings
HELPER REAL exp_of_sum(REAL x, REAL small, int halvings) {
    if (USES_APPROXIMATIONS)
        return approximate_exp(x, LOG2_E, small * LOG2_E.x, halvings);
    x = limited(x, LN2.x);
    REAL rounded = FMA(x, LOG2_E.x, ROUNDER), n = rounded - ROUNDER;
    return scaled_exp(FMA(n, -LN2.y, FMA(n, -LN2.x, x)) + small, rounded, halvings);
}

// Adding this changes no number, so LLVM drops the addition.
#define MINUS_ZERO (REAL)(-0.0)

BUILTIN REAL exp(REAL x) { return exp_of_sum(x, MINUS_ZERO, 0); }

BUILTIN REAL exp2(REAL x) {
    if (USES_APPROXIMATIONS)
        return __ochre_exp2(x);
    x = limited(x, (REAL)1);
    REAL rounded = x + ROUNDER;
    return scaled_exp((x - (rounded - ROUNDER)) * LN2.x, rounded, 0);
}

BUILTIN REAL exp10(REAL x) {
    if (USES_APPROXIMATIONS)
        return approximate_exp(x, LOG2_10, MINUS_ZERO, 0);
    x = limited(x, LG2.x);
    REAL rounded = FMA(x, LOG2_10.x, ROUNDER), n = rounded - ROUNDER;
    return scaled_exp(FMA(n, -LG2.y, FMA(n, -LG2.x, x)) * (REAL)M_LN10, rounded, 0);
}

// (e^x - 1) / 2^halvings, where 2^x is far from both ends of the range.
HELPER REAL halved_expm1(REAL x, int halvings) {
    REAL rounder = ROUNDER + BIAS - halvings, rounded = FMA(x, LOG2_E.x, rounder), n = rounded - rounder;
    REAL r = FMA(n, -LN2.y, FMA(n, -LN2.x, x)), power = FROM_BITS(TO_BITS(rounded) << FRACTION);
    return FMA(small_expm1(r), power, power - POWER_OF_2(-halvings));
}

// Beyond this, e^-x vanishes beside 1.
#define EXP_CUTOFF (REAL)((FRACTION + 3) * M_LN2)

BUILTIN REAL expm1(REAL x) {
    REAL grown =
        2 * halved_expm1(at_most(-EXP_CUTOFF > x ? -EXP_CUTOFF : x, (REAL)((BIAS + 1.25) * M_LN2)), 1);
    return ABS(x) < POWER_OF_2(-FRACTION - 2) ? x : grown;
}
