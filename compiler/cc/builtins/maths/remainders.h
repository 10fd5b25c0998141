// Exact remainders. The helpers give a pair: a remainder, and the bits of a quotient that is right modulo
// 128.

// The bits of a quotient that one step finds.
#define STEP_BITS (FRACTION - 4)

// Leaves from 0 up to `b`, where `ratio` is about `a / b`. The remainder is exact because it is smaller than
// `b`, and has no lower bit than `a` or `b`.
HELPER PAIR modulo_step(REAL a, REAL b, REAL ratio) {
    // Rounding a little downwards keeps a small `a` from losing bits to a subtraction of `b`.
    REAL rounded = ratio - (REAL)0.25 + ROUNDER, rest = FMA(ROUNDER - rounded, b, a);
    return (PAIR)(rest < 0 ? rest + b : rest, FROM_BITS(TO_BITS(rounded) - (rest < 0)));
}

// Long division of the two fractions, for any operands that are not negative.
RARE PAIR long_modulo(REAL a, REAL b) {
    int a_exponent, b_exponent;
    REAL rest = frexp(a, &a_exponent), divisor = frexp(b, &b_exponent), inverse = reciprocal(divisor);
    uint quotient = 0;
    int left = MAX(a_exponent - b_exponent, 0);
    do {
        int bits = MIN(left, STEP_BITS - 1);
        rest *= POWER_OF_2(bits);
        PAIR step = modulo_step(rest, divisor, rest * inverse);
        rest = step.x;
        quotient = (quotient << MIN(bits, 7)) + (uint)TO_BITS(step.y);
        left -= bits;
    } while (left > 0);
    bool is_defined = (a < INFINITY) & (b > 0);
    rest = a < b ? a : ldexp(rest, b_exponent);
    return (PAIR)(is_defined ? rest : NAN, FROM_BITS(is_defined & (a >= b) ? quotient : 0));
}

// The same, with the quotient rounded to nearest, and to even in a tie.
RARE PAIR long_remainder(REAL a, REAL b) {
    PAIR below = long_modulo(a, b);
    REAL gap = b - below.x;
    bool rounds_up = (below.x > gap) | ((below.x == gap) & (TO_BITS(below.y) & 1));
    return (PAIR)(rounds_up ? -gap : below.x, FROM_BITS(TO_BITS(below.y) + rounds_up));
}

HELPER bool takes_one_step(REAL b, REAL ratio) {
    return is_between(b, LEAST_NORMAL, POWER_OF_2(BIAS - 2)) & (ratio < POWER_OF_2(STEP_BITS));
}

BUILTIN REAL fmod(REAL x, REAL y) {
    REAL a = ABS(x), b = ABS(y), ratio = rough_quotient(a, b);
    return COPYSIGN(RARELY_ELSE(!takes_one_step(b, ratio), long_modulo(a, b), modulo_step(a, b, ratio)).x, x);
}

BUILTIN REAL remquo(REAL x, REAL y, private int *quotient) {
    REAL a = ABS(x), b = ABS(y), ratio = rough_quotient(a, b), rounded = ratio + ROUNDER;
    // If less than half of the divisor is left, the quotient was the nearest.
    REAL rest = FMA(ROUNDER - rounded, b, a);
    bool is_right = takes_one_step(b, ratio) & (2 * ABS(rest) < b);
    PAIR result = RARELY_ELSE(!is_right, long_remainder(a, b), ((PAIR)(rest, rounded)));
    int low_bits = TO_BITS(result.y) & 127;
    *quotient = (TO_BITS(x) ^ TO_BITS(y)) & SIGN_BIT ? -low_bits : low_bits;
    return times_sign_of(result.x, x);
}

BUILTIN REAL remainder(REAL x, REAL y) {
    int unused;
    return remquo(x, y, &unused);
}
