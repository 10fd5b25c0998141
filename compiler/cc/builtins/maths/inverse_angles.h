// The inverse trigonometric functions. Each finds a small angle and a number of quarter turns, and gives
// their sum in radians or in half turns.

HELPER REAL turned(REAL angle, REAL quarters, bool in_half_turns) {
    if (in_half_turns)
        return FMA(angle, (REAL)M_1_PI, quarters / 2);
    return FMA(quarters, PI.x / 2, FMA(quarters, PI.y / 2, angle));
}

HELPER REAL unturned(REAL angle, bool in_half_turns) { return in_half_turns ? angle * (REAL)M_1_PI : angle; }

// The arc tangent, for arguments up to 1.
HELPER REAL near_atan(REAL x) { return FMA(atan_tail(x * x) * (x * x), x, x); }

HELPER REAL arc_tangent(REAL x, bool in_half_turns) {
    REAL a = ABS(x);
    if (IS_FLOAT || __ochre_has_approximations()) {
        REAL inverse = reciprocal(IS_FLOAT ? a : at_most(a, (REAL)0x1p60)),
             angle = near_atan(a > 1 ? inverse : a);
        return COPYSIGN(a > 1 ? turned(-angle, (REAL)1, in_half_turns) : unturned(angle, in_half_turns), x);
    }
    // Turning by an eighth too, with the same one division, halves a double's polynomial. A GPU would lose
    // more to the selects than it gained.
    bool is_flat = a<(REAL)(M_SQRT2 - 1), is_steep = a>(REAL)(M_SQRT2 + 1);
    REAL above = is_flat ? a : is_steep ? -1 : a - 1, below = is_flat ? 1 : is_steep ? a : a + 1;
    REAL t = above / below, angle = FMA(short_atan_tail(t * t) * (t * t), t, t);
    return COPYSIGN(turned(angle, (REAL)(is_flat ? 0 : is_steep ? 1 : 0.5), in_half_turns), x);
}

HELPER REAL direction(REAL y, REAL x, bool in_half_turns) {
    bool steep = ABS(y) > ABS(x), behind = TO_BITS(x) & SIGN_BIT;
    REAL low = steep ? ABS(x) : ABS(y), high = steep ? ABS(y) : ABS(x), angle = near_atan(low / high);
    REAL quarters = steep ? 1 : behind ? 2 : 0;
    // Two zeros and two infinities have no quotient.
    if (RARELY(low == high)) {
        angle = 0;
        quarters = low == 0 ? quarters : behind ? 1.5f : 0.5f;
    }
    return COPYSIGN(turned(steep != behind ? -angle : angle, quarters, in_half_turns), y);
}

// The arc sine of |x| up to 1/2, and beyond that half its arc cosine.
HELPER REAL folded_asin(REAL x) {
    bool steep = ABS(x) > (REAL)0.5;
    REAL folded = FMA(ABS(x), (REAL)-0.5, (REAL)0.5), folded_root = root(folded);
    REAL z = steep ? folded : x * x, s = steep ? folded_root : ABS(x);
    return FMA(asin_tail(z) * z, s, s);
}

HELPER REAL arc_sine(REAL x, bool in_half_turns) {
    REAL angle = folded_asin(x), far = turned(-2 * angle, (REAL)1, in_half_turns);
    return COPYSIGN(ABS(x) > (REAL)0.5 ? far : unturned(angle, in_half_turns), x);
}

HELPER REAL arc_cosine(REAL x, bool in_half_turns) {
    bool steep = ABS(x) > (REAL)0.5;
    REAL angle = COPYSIGN(folded_asin(x), x);
    return turned(steep ? 2 * angle : -angle, (REAL)(steep ? (x < 0 ? 2 : 0) : 1), in_half_turns);
}

BUILTIN REAL asin(REAL x) { return arc_sine(x, false); }
BUILTIN REAL acos(REAL x) { return arc_cosine(x, false); }
BUILTIN REAL atan(REAL x) { return arc_tangent(x, false); }
BUILTIN REAL atan2(REAL y, REAL x) { return direction(y, x, false); }
BUILTIN REAL asinpi(REAL x) { return arc_sine(x, true); }
BUILTIN REAL acospi(REAL x) { return arc_cosine(x, true); }
BUILTIN REAL atanpi(REAL x) { return arc_tangent(x, true); }
BUILTIN REAL atan2pi(REAL y, REAL x) { return direction(y, x, true); }
