// The hyperbolic functions and their inverses.

// (e^|x| + sign * e^-|x|) / 2. A quarter of e^|x| is still finite where the result overflows.
HELPER REAL half_sum_of_exps(REAL x, REAL sign) {
    REAL a = USES_APPROXIMATIONS ? ABS(x) : at_most(ABS(x), (REAL)((BIAS + 2.25) * M_LN2));
    REAL quarter = exp_of_sum(a, MINUS_ZERO, 2);
    return FMA(quarter, (REAL)2, rough_quotient(sign / 8, quarter));
}

BUILTIN REAL cosh(REAL x) { return half_sum_of_exps(x, (REAL)1); }

BUILTIN REAL sinh(REAL x) {
    if (ABS(x) < 1)
        return FMA(sinh_tail(x * x) * (x * x), x, x);
    return COPYSIGN(half_sum_of_exps(x, (REAL)-1), x);
}

BUILTIN REAL tanh(REAL x) {
    REAL a = ABS(x);
    if (!__ochre_has_approximations()) {
        // All lanes would take both of the paths below, and this one is shorter.
        REAL grown = halved_expm1(at_most(2 * a, EXP_CUTOFF), 0);
        return COPYSIGN(grown / (grown + 2), x);
    }
    if (a < (REAL)0.6)
        return COPYSIGN(FMA(tanh_tail(a * a) * (a * a), a, a), x);
    REAL grown = IS_FLOAT ? __ochre_normal_exp2(a * (2 * LOG2_E.x)) : exp(at_most(2 * a, EXP_CUTOFF));
    return COPYSIGN(FMA(reciprocal(grown + 1), (REAL)-2, (REAL)1), x);
}

// Beyond this, 1 vanishes beside x^2, and both asinh x and acosh x are ln x + ln 2.
#define HUGE POWER_OF_2(FRACTION + 3)

BUILTIN REAL asinh(REAL x) {
    REAL a = ABS(x), excess = a + rough_quotient(a * a, 1 + root(FMA(a, a, (REAL)1)));
    REAL ln = plain_log1p(a < HUGE ? excess : a, (REAL)(a < HUGE ? 0 : 1));
    return a < INFINITY ? COPYSIGN(ln, x) : x;
}

BUILTIN REAL acosh(REAL x) {
    REAL t = x - 1, excess = t + root(FMA(t, t, 2 * t));
    REAL ln = plain_log1p(x < HUGE ? excess : x, (REAL)(x < HUGE ? 0 : 1));
    if (RARELY(!is_between(x, (REAL)1, (REAL)INFINITY)))
        ln = x > 1 ? x : NAN;
    return ln;
}

BUILTIN REAL atanh(REAL x) {
    REAL a = ABS(x), ln = plain_log1p(rough_quotient(2 * a, 1 - a), (REAL)0) / 2;
    if (RARELY(!(a < 1)))
        ln = a == 1 ? INFINITY : NAN;
    return COPYSIGN(ln, x);
}
