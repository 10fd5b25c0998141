// Functions for which libclc 22 misses OpenCL's limits. This is a part of `maths.cl`.

// Floats that mishandle denormals. In double precision they are exact, or exact enough.

BUILTIN float tgamma(float x) { return tgamma((double)x); }
BUILTIN float rootn(float x, int n) { return rootn((double)x, n); }
BUILTIN float fmod(float x, float y) { return fmod((double)x, (double)y); }
BUILTIN float remainder(float x, float y) { return remainder((double)x, (double)y); }

VECTORS_1(float, tgamma)
VECTORS_2(float, int, rootn)
VECTORS_2(float, float, fmod)
VECTORS_2(float, float, remainder)

#define REMQUO_IN(space, n) \
    BUILTIN float##n remquo(float##n x, float##n y, space int##n *quotient) { \
        return convert_float##n(remquo(convert_double##n(x), convert_double##n(y), quotient)); \
    }
#define REMQUO(n) REMQUO_IN(private, n) REMQUO_IN(global, n) REMQUO_IN(local, n)

EVERY_WIDTH(REMQUO)

// Scaling by powers of 2, with a single rounding.

HELPER double power_of_2(int n) { return as_double((ulong)(clamp(n, -1022, 1023) + 1023) << 52); }

BUILTIN float ldexp(float x, int n) { return x * power_of_2(n); }

BUILTIN double ldexp(double x, int n) {
    for (int round = 0; round < 2; round++) {
        // A step down leaves all 53 bits, unless the result will be 0 anyway.
        int step = n > 1023 ? 1023 : n < -1022 ? -1022 + 53 : 0;
        x *= power_of_2(step);
        n -= step;
    }
    return x * power_of_2(n);
}

#define LDEXP_BY_SCALAR(T, n) BUILTIN T##n ldexp(T##n x, int k) { return ldexp(x, (int##n)k); }
#define LDEXP_VECTORS(T) \
    VECTORS_2(T, int, ldexp) \
    LDEXP_BY_SCALAR(T, 2) LDEXP_BY_SCALAR(T, 3) LDEXP_BY_SCALAR(T, 4) LDEXP_BY_SCALAR(T, 8) LDEXP_BY_SCALAR(T, 16)

LDEXP_VECTORS(float)
LDEXP_VECTORS(double)

// Functions that give a zero the wrong sign.

#define SIGNED_ZERO(T, name, symbol, zero) \
    T original_##name(T) ORIGINAL(symbol); \
    BUILTIN T name(T x) { \
        T y = original_##name(x); \
        return y == 0 ? copysign(y, zero) : y; \
    } \
    VECTORS_1(T, name)

#define SIGNED_ZEROS(T, letter) \
    SIGNED_ZERO(T, sinpi, "_Z5sinpi" letter, x) \
    SIGNED_ZERO(T, cospi, "_Z5cospi" letter, (T)1) \
    SIGNED_ZERO(T, tanpi, "_Z5tanpi" letter, trunc(x / 2) == trunc(x) / 2 ? x : -x)

SIGNED_ZEROS(float, "f")
SIGNED_ZEROS(double, "d")
SIGNED_ZERO(double, asinpi, "_Z6asinpid", x)
SIGNED_ZERO(double, atanpi, "_Z6atanpid", x)

// Storing halves with directed rounding, which libclc does not apply to the smallest numbers.

#define HALF_TOWARDS(T) \
    HELPER ushort half_towards(T x, int direction) { \
        ushort bits; \
        vstore_half_rte(x, 0, (half *)&bits); \
        T nearest = vload_half(0, (half *)&bits); \
        bool falls_short = direction > 0 ? nearest < x : nearest > x; \
        return bits + (falls_short ? bits >> 15 ? -direction : direction : 0); \
    }

#define STORE_HALVES(name, V, space, count, stride, direction) \
    BUILTIN void name(V x, size_t offset, space half *p) { \
        _Pragma("unroll") for (int i = 0; i < count; i++) \
            ((space ushort *)p)[offset * stride + i] = half_towards(x[i], direction); \
    }

#define STORE_WIDTH(n, T, space, mode, direction) \
    STORE_HALVES(vstore_half##n##mode, T##n, space, n, n, direction) \
    STORE_HALVES(vstorea_half##n##mode, T##n, space, n, (n == 3 ? 4 : n), direction)

#define STORE_MODE(T, space, mode, direction) \
    BUILTIN void vstore_half##mode(T x, size_t offset, space half *p) { \
        ((space ushort *)p)[offset] = half_towards(x, direction); \
    } \
    STORE_WIDTH(2, T, space, mode, direction) \
    STORE_WIDTH(3, T, space, mode, direction) \
    STORE_WIDTH(4, T, space, mode, direction) \
    STORE_WIDTH(8, T, space, mode, direction) \
    STORE_WIDTH(16, T, space, mode, direction)

#define STORE_IN(T, space) STORE_MODE(T, space, _rtp, 1) STORE_MODE(T, space, _rtn, -1)
#define STORES(T) HALF_TOWARDS(T) STORE_IN(T, private) STORE_IN(T, global) STORE_IN(T, local)

STORES(float)
STORES(double)

// The gamma function.

// Two factors of gamma(x), for x from 2^-60 to 200, where their product may overflow.
HELPER double2 gamma_factors(double x) {
    // gamma(x) = gamma(x + n) / (x (x + 1) ... (x + n - 1)). Rounding errors are summed, and undone.
    double y = x, lost = 0, product = 1, error = 0;
    for (int n = 1; y < 12; n++) {
        double next = product * y;
        error -= FMA(product, y, -next) / next + lost / y;
        product = next;
        y = x + n;
        lost = x - (y - n);
    }
    error += lost * log(y - 0.5);
    // Stirling's series.
    double z = 1 / (y * y),
           tail = FMA(FMA(FMA(1.0 / 156, z, -691.0 / 360360), z, 1.0 / 1188), z, -1.0 / 1680);
    tail = FMA(FMA(FMA(tail, z, 1.0 / 1260), z, -1.0 / 360), z, 1.0 / 12) / y;
    double root = pow(y, y / 2 - 0.25), sqrt_2_pi = 0x1.40d931ff62706p1;
    return (double2)(root, root * exp(-y) * sqrt_2_pi * exp(tail + error) / product);
}

BUILTIN double tgamma(double x) {
    if (!(fabs(x) > 0x1p-60))
        return 1 / x;
    double2 factors = gamma_factors(fmin(fabs(x), 200));
    if (x > 0)
        return factors.x * factors.y;
    return x == floor(x) ? NAN : -M_PI / (x * sinpi(x) * factors.y) / factors.x;
}

VECTORS_1(double, tgamma)
