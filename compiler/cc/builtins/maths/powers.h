// Powers and roots.

// x^(y + small), for an `x` that is not negative. The error of the logarithm becomes that of the result, many
// times over, so it is kept in two parts.
HELPER REAL power(REAL x, REAL y, REAL small) {
    PAIR ln = precise_log(x);
    REAL exponent = y * ln.x, rest = FMA(y, ln.y, FMA(y, ln.x, -exponent));
    if (!__builtin_constant_p(small) || small != 0)
        rest = FMA(small, ln.x, rest);
    return exp_of_sum(exponent, ABS(exponent) < 1000 ? rest : 0, 0);
}

BUILTIN REAL powr(REAL x, REAL y) { return power(x, y, (REAL)0); }

// Completes `pow(x, y)` from the power of |x|.
HELPER REAL signed_power(REAL size, REAL x, REAL y) {
    if (RARELY(!(is_between(x, FROM_BITS(1), (REAL)INFINITY) & (ABS(y) < INFINITY)))) {
        bool whole = FLOOR(y) == y, odd = whole & (FLOOR(y / 2) != y / 2);
        size = (y == 0) | (x == 1) | ((x == -1) & whole) ? 1 : size;
        size = odd ? COPYSIGN(size, x) : (x < 0) & (x > -INFINITY) & !whole ? NAN : size;
    }
    return size;
}

BUILTIN REAL pow(REAL x, REAL y) {
    // A square must have the same bits whether or not the compiler knows `y`, which a variant may.
    REAL general = signed_power(powr(ABS(x), y), x, y);
    return y == 2 ? x * x : general;
}

BUILTIN REAL pown(REAL x, int n) {
    if ((uint)n < 16) {
        // Each factor after the first adds at most 1 ulp, and 16 are allowed.
        REAL square = x * x, fourth = square * square, product = n & 1 ? x : 1;
        product = n & 2 ? product * square : product;
        product = n & 4 ? product * fourth : product;
        return n & 8 ? product * (fourth * fourth) : product;
    }
    REAL y = n, lost = IS_FLOAT ? ((REAL)(n & ~255) - y) + (REAL)(n & 255) : 0, size = power(ABS(x), y, lost);
    return n & 1 ? COPYSIGN(size, x) : size;
}

// The cube root of a finite number from 2^-60 on. Below that, the last step's residual would be denormal.
HELPER REAL plain_cbrt(REAL a) {
    // A number's bits are nearly its logarithm, so a third of them gives 1 / cbrt(a) within 4%.
    uint top = TO_BITS(a) >> (WIDTH - 32), base = BY_PRECISION(0x54a21d2a, 0x553ee962);
    REAL inverse = FROM_BITS((BITS)(base - top / 3) << (WIDTH - 32));
#pragma unroll
    for (int round = 0; round < BY_PRECISION(1, 2); round++) {
        // The series of (1 - error)^(-1/3). The second round needs a term less.
        REAL error = FMA(a * inverse, -inverse * inverse, (REAL)1);
        REAL tail = round ? (REAL)(2.0 / 9) : FMA(error, (REAL)(14.0 / 81), (REAL)(2.0 / 9));
        inverse = FMA(FMA(tail, error, (REAL)(1.0 / 3)), error * inverse, inverse);
    }
    REAL slope = inverse * inverse, y = a * slope;
    return FMA(FMA(-y * y, y, a), slope * (REAL)(1.0 / 3), y);
}

BUILTIN REAL cbrt(REAL x) {
    // The selects below cost the CPU more than a branch, and a GPU less.
    if (!IS_GPU && !RARELY(!is_between(ABS(x), (REAL)0x1p-60, (REAL)INFINITY)))
        return COPYSIGN(plain_cbrt(ABS(x)), x);
    bool is_small = ABS(x) < (REAL)0x1p-60;
    REAL y = plain_cbrt(is_small ? ABS(x) * (REAL)0x1p108 : ABS(x));
    y = COPYSIGN(is_small ? y * (REAL)0x1p-36 : y, x);
    return is_between(ABS(x), FROM_BITS(1), (REAL)INFINITY) ? y : x;
}

BUILTIN REAL rootn(REAL x, int n) {
    if (n == 2 || n == 3)
        return n == 2 ? ROOT(x + 0) : cbrt(x);
    REAL y = reciprocal((REAL)n), size = power(ABS(x), y, FMA(-y, (REAL)n, (REAL)1) * y);
    return n & 1 ? COPYSIGN(size, x) : (n == 0) | (x < 0) ? NAN : size;
}
