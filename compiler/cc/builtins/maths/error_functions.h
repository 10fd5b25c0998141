// The error function and its complement.

BUILTIN REAL erf(REAL x) {
    REAL a = at_most(ABS(x), BY_PRECISION(4.0f, 6.0));
    return COPYSIGN(halved_expm1(-a * erf_rate(a), 0), x);
}

BUILTIN REAL erfc(REAL x) {
    REAL a = at_most(ABS(x), BY_PRECISION(10.2f, 27.3)), inverse = reciprocal(a + 3), square = a * a;
    REAL tail = scaled_erfc((a - 3) * inverse) * inverse * exp_of_sum(-square, FMA(-a, a, square), 0);
    return x < 0 ? 2 - tail : tail;
}
