// The trigonometric functions and their inverses. This is a part of `elementary.h`.

REAL original_sin(REAL) ORIGINAL("_Z3sin" LETTER);
REAL original_cos(REAL) ORIGINAL("_Z3cos" LETTER);
REAL original_tan(REAL) ORIGINAL("_Z3tan" LETTER);

// Angles beyond `NEAR_ANGLE` are left to libclc.
#define IS_FAR(x) RARELY(ABS(x) > NEAR_ANGLE)
#define FAR __attribute__((overloadable, cold, noinline)) static

FAR REAL far_sine(REAL x, int quarters) { return quarters ? original_cos(x) : original_sin(x); }
FAR REAL far_tangent(REAL x) { return original_tan(x); }

// Reduces an angle by a multiple of pi/2. Gives that multiple, and the sine and cosine of the remainder.
HELPER BITS reduce(REAL x, REAL *s, REAL *c) {
    REAL rounded = FMA(x, (REAL)M_2_PI, ROUNDER), n = rounded - ROUNDER;
    REAL r = FMA(n, -HALF_PI.z, FMA(n, -HALF_PI.y, FMA(n, -HALF_PI.x, x))), z = r * r;
    *s = FMA(POLYNOMIAL(z, SIN_TAIL), z * r, r);
    *c = FMA(POLYNOMIAL(z, COS_TAIL), z, (REAL)1);
    return TO_BITS(rounded);
}

// sin(x + quarters * pi/2)
HELPER REAL sine(REAL x, int quarters) {
    REAL s, c;
    BITS quadrant = reduce(x, &s, &c) + quarters;
    REAL near = FROM_BITS(TO_BITS(quadrant & 1 ? c : s) ^ (quadrant & 2) << (8 * sizeof(BITS) - 2));
    near = quarters == 0 && x == 0 ? x : near;
    return IS_FAR(x) ? far_sine(x, quarters) : near;
}

BUILTIN REAL sin(REAL x) { return sine(x, 0); }
BUILTIN REAL cos(REAL x) { return sine(x, 1); }

BUILTIN REAL tan(REAL x) {
    REAL s, c;
    bool odd = reduce(x, &s, &c) & 1;
    REAL near = quotient(odd ? -c : s, odd ? s : c);
    near = x == 0 ? x : near;
    return IS_FAR(x) ? far_tangent(x) : near;
}

#define SINCOS_IN(V, space) \
    BUILTIN V sincos(V x, space V *cosine) { return *cosine = cos(x), sin(x); }
#define SINCOS_OF(V) SINCOS_IN(V, private) SINCOS_IN(V, global) SINCOS_IN(V, local)
#define SINCOS_WIDTH(T, n) SINCOS_OF(JOIN(T, n))
#define SINCOS(n) SINCOS_WIDTH(REAL, n)

// quarters * pi/2 + angle
HELPER REAL turned(REAL angle, REAL quarters) {
    return FMA(quarters, HALF_PI.x, FMA(quarters, HALF_PI.y, angle));
}

// The arc tangent, for arguments up to 1.
HELPER REAL near_atan(REAL x) {
    REAL z = x * x;
    return FMA(POLYNOMIAL(z, ATAN_TAIL) * z, x, x);
}

BUILTIN REAL atan(REAL x) {
    bool steep = ABS(x) > 1;
    REAL angle = near_atan(steep ? reciprocal(ABS(x)) : ABS(x));
    return COPYSIGN(steep ? turned(-angle, (REAL)1) : angle, x);
}

BUILTIN REAL atan2(REAL y, REAL x) {
    bool steep = ABS(y) > ABS(x), behind = (SIGNED)TO_BITS(x) < 0;
    REAL low = steep ? ABS(x) : ABS(y), high = steep ? ABS(y) : ABS(x), slope = low / high;
    // Two zeros, or two infinities.
    REAL angle = near_atan(low == high ? (low == 0 ? 0 : 1) : slope);
    return COPYSIGN(turned(steep != behind ? -angle : angle, (REAL)(steep ? 1 : behind ? 2 : 0)), y);
}

// The arc sine of |x| up to 1/2, and beyond that half its arc cosine.
HELPER REAL folded_asin(REAL x) {
    bool steep = ABS(x) > (REAL)0.5;
    REAL z = steep ? FMA(ABS(x), (REAL)-0.5, (REAL)0.5) : x * x, root = ROOT(z), s = steep ? root : ABS(x);
    return FMA(POLYNOMIAL(z, ASIN_TAIL) * z, s, s);
}

BUILTIN REAL asin(REAL x) {
    REAL angle = folded_asin(x);
    return COPYSIGN(ABS(x) > (REAL)0.5 ? turned(-2 * angle, (REAL)1) : angle, x);
}

BUILTIN REAL acos(REAL x) {
    bool steep = ABS(x) > (REAL)0.5;
    REAL angle = COPYSIGN(folded_asin(x), x);
    return turned(steep ? 2 * angle : -angle, (REAL)(steep ? (x < 0 ? 2 : 0) : 1));
}

VECTORS_1(REAL, sin)
VECTORS_1(REAL, cos)
VECTORS_1(REAL, tan)
VECTORS_1(REAL, asin)
VECTORS_1(REAL, acos)
VECTORS_1(REAL, atan)
VECTORS_2(REAL, REAL, atan2)
EVERY_WIDTH(SINCOS)
