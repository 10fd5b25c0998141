// The gamma function and its logarithm.

// What Stirling's formula lacks of ln gamma(a), from 3.5 on.
HELPER REAL stirling_correction(REAL a) {
    REAL inverse = reciprocal(at_most(a, (REAL)0x1p60));
    return stirling_tail(inverse * inverse) * inverse;
}

#define ROOT_OF_2_PI (REAL)0x1.40d931ff62706p1
#define LN_ROOT_OF_2_PI (REAL)0x1.d67f1c864beb5p-1

// Stirling's formula, and for a negative `x` Euler's reflection.
RARE REAL far_gamma(REAL x) {
    REAL a = at_most(ABS(x), BY_PRECISION(45.0f, 200.0));
    PAIR ln = precise_log(a);
    REAL t = a - (REAL)0.5, product = t * ln.x, exponent = product - a;
    REAL rest = FMA(t, ln.y, FMA(t, ln.x, -product)) + (product - exponent - a);
    // gamma(a) may overflow where its reflection is still above 0, so it is kept as root * root * factor.
    REAL root = exp_of_sum(exponent / 2, rest / 2, 0);
    REAL factor = FMA(small_expm1(stirling_correction(a)), ROOT_OF_2_PI, ROOT_OF_2_PI);
    REAL reflected = -PI.x / (x * sinpi(x) * factor * root) / root;
    return x > 0 ? root * factor * root : x == FLOOR(x) ? NAN : reflected;
}

// gamma(x + 1) is x gamma(x), which leads from `x` to 1 + r, with |r| up to 1/2. Small factorials are exact.
BUILTIN REAL tgamma(REAL x) {
    if (RARELY(!(ABS(x) < 12)))
        return far_gamma(x);
    REAL n = x + ROUNDER - ROUNDER, r = x - n, inverse = FMA(gamma_tail(r), r, (REAL)1);
    bool descends = n > 0;
    REAL product = descends ? 1 : r, end = descends ? x : r;
    for (REAL factor = descends ? r + 1 : x; factor < end; factor++)
        product *= factor;
    REAL gamma = (descends ? product : 1) / (descends ? inverse : product * inverse);
    return (n < 0) & (r == 0) ? NAN : gamma;
}

// ln |gamma(x)| for a negative `x`, from ln gamma(-x).
RARE REAL reflected_lgamma(REAL x, REAL mirrored) {
    REAL reflected = log(PI.x / ABS(x * sinpi(x))) - mirrored;
    return x == FLOOR(x) ? INFINITY : x > -POWER_OF_2(-FRACTION - 2) ? mirrored : reflected;
}

BUILTIN REAL lgamma(REAL x) {
    // Below 3.5, the factors of the recurrence lead to 2 + r. Both ways need one logarithm.
    REAL a = ABS(x), n = a + ROUNDER - ROUNDER, r = a - n;
    bool is_near = a < (REAL)3.5;
    REAL factors = n == 0 ? FMA(a, a, a) : n == 1 ? a : n == 2 ? 1 : a - 1, ln = log(is_near ? factors : a);
    REAL result = is_near
                      ? FMA(lgamma_slope(r), r, n < 2 ? -ln : ln)
                      : FMA(a - (REAL)0.5, ln - 1, stirling_correction(a) + (LN_ROOT_OF_2_PI - (REAL)0.5));
    if (RARELY(x < 0))
        result = reflected_lgamma(x, result);
    return result;
}

BUILTIN REAL lgamma_r(REAL x, private int *sign) {
    REAL below = FLOOR(x);
    *sign = x > 0 ? 1 : x == below ? 0 : FLOOR(below / 2) == below / 2 ? 1 : -1;
    return lgamma(x);
}
