// The functions that work on a number's exponent and its bits. All are exact.

BUILTIN REAL ldexp(REAL x, int n) {
    if (__ochre_has_ldexp())
        return __builtin_elementwise_ldexp(x, n);
    if (RARELY((n > BIAS) | (n < 1 - BIAS))) {
#pragma unroll
        for (int round = 0; round < 2; round++) {
            // A step down leaves all the bits, unless the result will be 0 anyway. So there is one rounding.
            int step = n > BIAS ? BIAS : n < 1 - BIAS ? 2 - BIAS + FRACTION : 0;
            x *= POWER_OF_2(step);
            n -= step;
        }
        n = MIN(MAX(n, 1 - BIAS), BIAS);
    }
    return x * POWER_OF_2(n);
}

#define EXPONENT_BITS TO_BITS(INFINITY)

BUILTIN REAL frexp(REAL x, private int *exponent) {
    int offset = BIAS - 1;
    if (RARELY(!is_between(ABS(x), LEAST_NORMAL, (REAL)INFINITY))) {
        if (!((ABS(x) < INFINITY) & (x != 0))) {
            *exponent = 0;
            return x;
        }
        x *= POWER_OF_2(FRACTION);
        offset += FRACTION;
    }
    *exponent = (int)(TO_BITS(ABS(x)) >> FRACTION) - offset;
    return FROM_BITS((TO_BITS(x) & ~EXPONENT_BITS) | TO_BITS(0.5));
}

BUILTIN REAL nextafter(REAL x, REAL y) {
    // A zero takes the sign of `y`, and then moves away from zero as any other number would.
    REAL start = x == 0 ? COPYSIGN(x, y) : x;
    REAL next = FROM_BITS(TO_BITS(start) + (times_sign_of(y, start) > ABS(x) ? 1 : -1));
    return (x < y) | (x > y) ? next : x == x ? y : x;
}

BUILTIN REAL logb(REAL x) {
    int exponent;
    frexp(x, &exponent);
    return x == 0 ? -INFINITY : ABS(x) < INFINITY ? exponent - 1 : ABS(x);
}
