// The sine, the cosine and the tangent.
//
// An angle is first reduced to a pair: a remainder of at most about pi/4, and the bits of the number of
// quarter turns that were taken away. Only the lowest two of those bits count.

// The largest angle that the three parts of `HALF_PI` reduce exactly enough.
#define NEAR_ANGLE BY_PRECISION(0x1p20f, 0x1p45)

HELPER BITS high_product(BITS a, BITS b) {
    if (IS_FLOAT)
        return (ulong)a * b >> 32;
    ulong a_high = (ulong)a >> 32, b_high = (ulong)b >> 32, a_low = (uint)a, b_low = (uint)b;
    ulong middle = a_high * b_low + (a_low * b_low >> 32);
    return a_high * b_high + (middle >> 32) + ((a_low * b_high + (uint)middle) >> 32);
}

// Payne and Hanek's reduction. It multiplies the fraction of `x` by three words of 2/pi. Earlier bits would
// only add whole turns, and later ones are too small to matter.
RARE PAIR reduce_far(REAL x) {
    uint first_bit = MAX((int)(TO_BITS(ABS(x)) >> FRACTION) - BIAS - FRACTION + WIDTH - 2, 0);
    constant BITS *words = BY_PRECISION(two_over_pi_float, two_over_pi_double) + first_bit / WIDTH;
    BITS window[3], shift = first_bit % WIDTH, one = (BITS)1 << FRACTION;
#pragma unroll
    for (int k = 0; k < 3; k++)
        window[k] = words[k] << shift | words[k + 1] >> 1 >> (WIDTH - 1 - shift);

    // The product has two bits before the binary point.
    BITS fraction = (TO_BITS(x) & (one - 1)) | one, part = fraction * window[1];
    BITS low = part + high_product(fraction, window[2]);
    BITS high = fraction * window[0] + high_product(fraction, window[1]) + (low < part);

    // From one half on, the next quarter turn is nearer, and the complement is the distance to it.
    BITS rounds_up = high >> (WIDTH - 3) & 1, quarters = (high >> (WIDTH - 2)) + rounds_up;
    BITS top = (high << 2 | low >> (WIDTH - 2)) ^ -rounds_up, bottom = low << 2 ^ -rounds_up;
    BITS spare = ((BITS)1 << (WIDTH - FRACTION - 1)) - 1;
    REAL unit = POWER_OF_2(-WIDTH), head = top & ~spare, tail = FMA((REAL)bottom, unit, (REAL)(top & spare));
    REAL size = FMA(head, HALF_PI.x, FMA(head, HALF_PI.y, tail * (PI.x / 2))) * unit;
    // `x - x` makes a NaN of an infinite angle.
    return (PAIR)(times_sign_of(rounds_up ? -size : size, x) + (x - x),
                  FROM_BITS(x < 0 ? -quarters : quarters));
}

HELPER PAIR reduce(REAL x) {
    REAL rounded = FMA(x, (REAL)M_2_PI, ROUNDER), n = rounded - ROUNDER;
    PAIR near = (PAIR)(FMA(n, -HALF_PI.z, FMA(n, -HALF_PI.y, FMA(n, -HALF_PI.x, x))), rounded);
    return RARELY_ELSE(ABS(x) > NEAR_ANGLE, reduce_far(x), near);
}

HELPER REAL near_sin(REAL r) {
    // Adding 0 to the cube keeps the sign of a zero in the result.
    return FMA(sin_tail(r * r), FMA(r * r, r, (REAL)0), r);
}

HELPER REAL near_cos(REAL r) { return FMA(cos_tail(r * r), r * r, (REAL)1); }

// The sine of a reduced angle and some more quarter turns.
HELPER REAL sine(PAIR reduced, int more) {
    BITS quarters = TO_BITS(reduced.y) + more;
    REAL s = near_sin(reduced.x), c = near_cos(reduced.x);
    return times_sign_of(quarters & 1 ? c : s, FROM_BITS(quarters << (WIDTH - 2)));
}

BUILTIN REAL sin(REAL x) { return sine(reduce(x), 0); }
BUILTIN REAL cos(REAL x) { return sine(reduce(x), 1); }

BUILTIN REAL sincos(REAL x, private REAL *cosine) {
    PAIR reduced = reduce(x);
    *cosine = sine(reduced, 1);
    return sine(reduced, 0);
}

BUILTIN REAL tan(REAL x) {
    PAIR reduced = reduce(x);
    REAL s = near_sin(reduced.x), c = near_cos(reduced.x);
    bool odd = TO_BITS(reduced.y) & 1;
    return quotient(odd ? -c : s, odd ? s : c);
}

// sin(pi r), for an `r` from 0 to 1/2. It is never above 1, and is exactly 1 at the end.
HELPER REAL near_sinpi(REAL r) { return at_most(sinpi_slope(r * r) * r, (REAL)1); }

// `x` less the nearest even number, which leaves at most 1.
HELPER REAL less_whole_turns(REAL x) { return FMA(NEAREST(x / 2), (REAL)-2, x); }

BUILTIN REAL sinpi(REAL x) {
    REAL rest = less_whole_turns(x), mirrored = 1 - ABS(rest);
    REAL size = near_sinpi(mirrored < ABS(rest) ? mirrored : ABS(rest));
    return COPYSIGN(size, size == 0 ? x : rest);
}

BUILTIN REAL cospi(REAL x) {
    REAL from_zero = (REAL)0.5 - ABS(less_whole_turns(x));
    return COPYSIGN(near_sinpi(ABS(from_zero)), from_zero);
}

BUILTIN REAL tanpi(REAL x) { return sinpi(x) / cospi(x); }
