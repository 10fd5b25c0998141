// Euclidean lengths. A sum of squares that overflows, or that loses bits to underflow, is made again from
// scaled components.

#define QUAD VECTOR(REAL, 4)

HELPER REAL sum_of_squares(QUAD p, int count) {
    REAL sum = p.x * p.x;
#pragma unroll
    for (int k = 1; k < 4; k++)
        sum = k < count ? FMA(p[k], p[k], sum) : sum;
    return sum;
}

HELPER bool needs_scaling(REAL sum) {
    return !is_between(sum, POWER_OF_2(2 * FRACTION - BIAS), POWER_OF_2(BIAS - 1));
}

// The power of 2 that brings such a sum back into that range, or the one that undoes that.
HELPER REAL scale_for(REAL sum, int direction) {
    int up = BY_PRECISION(100, 700), down = BY_PRECISION(-70, -600);
    return sum < 1 ? POWER_OF_2(direction * up) : POWER_OF_2(direction * down);
}

HELPER REAL magnitude(QUAD p, int count) {
    REAL sum = sum_of_squares(p, count), size = root(sum);
    if (RARELY(needs_scaling(sum))) {
        REAL scaled = sum_of_squares(p * scale_for(sum, 1), count);
        size = scaled == INFINITY ? INFINITY : root(scaled) * scale_for(sum, -1);
    }
    return size;
}

HELPER QUAD unit_vector(QUAD p, int count) {
    REAL sum = sum_of_squares(p, count);
    if (!RARELY(needs_scaling(sum)))
        return p * inverse_root(sum);
    REAL scale = scale_for(sum, 1);
    // Infinite components count as equal, and as the only ones.
    if (sum_of_squares(p * scale, count) == INFINITY) {
        p = COPYSIGN(ABS(p) == INFINITY ? (QUAD)1 : (QUAD)0, p);
        scale = 1;
    }
    sum = sum_of_squares(p * scale, count);
    REAL inverse = inverse_root(sum == 0 ? 1 : sum);
    // The factor that makes numbers smaller comes last, so that a small component keeps its bits.
    return p * (scale < 1 ? inverse : scale) * (scale < 1 ? scale : inverse);
}

BUILTIN REAL hypot(REAL x, REAL y) {
    REAL size = magnitude((QUAD)(x, y, 0, 0), 2);
    // An infinity outweighs even a NaN.
    if (RARELY(size != size))
        size = (ABS(x) == INFINITY) | (ABS(y) == INFINITY) ? INFINITY : size;
    return size;
}

// Expands a macro for each vector that the geometric functions take, with the way into a `QUAD` and back.
#define GEOMETRIC_VECTORS(define) define(2, xyxy, xy) define(3, xyzx, xyz) define(4, xyzw, xyzw)

#define LENGTHS(n, in, out) \
    BUILTIN REAL length(VECTOR(REAL, n) p) { return magnitude(p.in, n); } \
    BUILTIN REAL distance(VECTOR(REAL, n) p, VECTOR(REAL, n) q) { return length(p - q); } \
    BUILTIN VECTOR(REAL, n) normalize(VECTOR(REAL, n) p) { return unit_vector(p.in, n).out; }

GEOMETRIC_VECTORS(LENGTHS)
