// The functions of cl_khr_fp16. Those that a GPU has for pairs of halves use its instructions. The others are
// computed in single precision, and rounded once.

#include "target.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// These expand a macro for each number of components, where none means a scalar.
#define VECTORS(define, ...) \
    define(2, __VA_ARGS__) define(3, __VA_ARGS__) define(4, __VA_ARGS__) define(8, __VA_ARGS__) \
    define(16, __VA_ARGS__)
#define WIDTHS(define, ...) define(, __VA_ARGS__) VECTORS(define, __VA_ARGS__)
#define SPACES(define, ...) \
    WIDTHS(define, private, __VA_ARGS__) WIDTHS(define, global, __VA_ARGS__) WIDTHS(define, local, __VA_ARGS__)

// Conversions.

#define CAST(T, x) (T)(x)
#define VECTOR_CAST(T, x) __builtin_convertvector(x, T)
#define CASTS(n, cast) \
    BUILTIN static float##n wide(half##n x) { return cast(float##n, x); } \
    BUILTIN static half##n narrow(float##n x) { return cast(half##n, x); }

CASTS(, CAST)
VECTORS(CASTS, VECTOR_CAST)

// Expands a macro for each name.
#define EACH_2(define, a, b) define(a) define(b)
#define EACH_4(define, a, b, ...) EACH_2(define, a, b) EACH_2(define, __VA_ARGS__)
#define EACH_8(define, a, b, c, d, ...) EACH_4(define, a, b, c, d) EACH_4(define, __VA_ARGS__)

// Maths, common and geometric functions.

#define OF_ONE(n, name) BUILTIN half##n name(half##n x) { return narrow(name(wide(x))); }
#define OF_TWO(n, name) BUILTIN half##n name(half##n x, half##n y) { return narrow(name(wide(x), wide(y))); }
#define OF_THREE(n, name) \
    BUILTIN half##n name(half##n x, half##n y, half##n z) { return narrow(name(wide(x), wide(y), wide(z))); }
#define OF_INTEGER(n, name) BUILTIN half##n name(half##n x, int##n k) { return narrow(name(wide(x), k)); }

#define UNARY(name) WIDTHS(OF_ONE, name)
#define BINARY(name) WIDTHS(OF_TWO, name)

EACH_8(UNARY, sin, cos, tan, asin, acos, atan, sinh, cosh)
EACH_8(UNARY, sinpi, cospi, tanpi, asinpi, acospi, atanpi, tanh, asinh)
EACH_8(UNARY, acosh, atanh, exp, exp2, exp10, expm1, log, log2)
EACH_8(UNARY, log10, log1p, logb, sqrt, rsqrt, cbrt, erf, erfc)
EACH_4(UNARY, lgamma, tgamma, round, sign)
EACH_2(UNARY, degrees, radians)
EACH_8(BINARY, atan2, atan2pi, fdim, fmod, remainder, hypot, pow, powr)
EACH_2(BINARY, minmag, maxmag)
BINARY(step)
WIDTHS(OF_THREE, mix)
WIDTHS(OF_THREE, smoothstep)
WIDTHS(OF_INTEGER, ldexp)
WIDTHS(OF_INTEGER, pown)
WIDTHS(OF_INTEGER, rootn)

#define OWN(n, _) \
    BUILTIN half##n fabs(half##n x) { return __builtin_elementwise_abs(x); } \
    BUILTIN half##n ceil(half##n x) { return __builtin_elementwise_ceil(x); } \
    BUILTIN half##n floor(half##n x) { return __builtin_elementwise_floor(x); } \
    BUILTIN half##n rint(half##n x) { return __builtin_elementwise_roundeven(x); } \
    BUILTIN half##n trunc(half##n x) { return __builtin_elementwise_trunc(x); } \
    BUILTIN half##n fmin(half##n x, half##n y) { return __builtin_elementwise_minimumnum(x, y); } \
    BUILTIN half##n fmax(half##n x, half##n y) { return __builtin_elementwise_maximumnum(x, y); } \
    BUILTIN half##n min(half##n x, half##n y) { return fmin(x, y); } \
    BUILTIN half##n max(half##n x, half##n y) { return fmax(x, y); } \
    BUILTIN half##n clamp(half##n x, half##n low, half##n high) { return fmin(fmax(x, low), high); } \
    BUILTIN half##n copysign(half##n x, half##n y) { return __builtin_elementwise_copysign(x, y); } \
    BUILTIN half##n fma(half##n x, half##n y, half##n z) { return __builtin_elementwise_fma(x, y, z); } \
    BUILTIN half##n mad(half##n x, half##n y, half##n z) { return x * y + z; } \
    BUILTIN int##n ilogb(half##n x) { return ilogb(wide(x)); } \
    BUILTIN half##n nan(ushort##n code) { return as_half##n((ushort##n)(code | (ushort)0x7e00)); } \
    BUILTIN half##n nextafter(half##n x, half##n y) { \
        short##n away = (x < y) == (x > 0.0h) ? (short##n)1 : (short##n)-1; \
        half##n next = x == 0.0h ? copysign((half##n)0x1p-24h, y) : as_half##n((short##n)(as_short##n(x) + away)); \
        return isunordered(x, y) ? x + y : x == y ? y : next; \
    }

#define WITH_SCALARS(n, _) \
    BUILTIN half##n fmin(half##n x, half y) { return fmin(x, (half##n)y); } \
    BUILTIN half##n fmax(half##n x, half y) { return fmax(x, (half##n)y); } \
    BUILTIN half##n min(half##n x, half y) { return min(x, (half##n)y); } \
    BUILTIN half##n max(half##n x, half y) { return max(x, (half##n)y); } \
    BUILTIN half##n ldexp(half##n x, int k) { return ldexp(x, (int##n)k); } \
    BUILTIN half##n clamp(half##n x, half low, half high) { return clamp(x, (half##n)low, (half##n)high); } \
    BUILTIN half##n mix(half##n x, half##n y, half share) { return mix(x, y, (half##n)share); } \
    BUILTIN half##n step(half edge, half##n x) { return step((half##n)edge, x); } \
    BUILTIN half##n smoothstep(half low, half high, half##n x) { return smoothstep((half##n)low, (half##n)high, x); }

#define TWO_HALVES(n, space, name, finish) \
    BUILTIN half##n name(half##n x, space half##n *second) { \
        float##n other; \
        half##n first = narrow(name(wide(x), &other)); \
        *second = narrow(other); \
        return finish; \
    }

#define HALF_AND_INTEGER(n, space, _) \
    BUILTIN half##n frexp(half##n x, space int##n *exponent) { return narrow(frexp(wide(x), exponent)); } \
    BUILTIN half##n lgamma_r(half##n x, space int##n *sign) { return narrow(lgamma_r(wide(x), sign)); } \
    BUILTIN half##n remquo(half##n x, half##n y, space int##n *quotient) { \
        return narrow(remquo(wide(x), wide(y), quotient)); \
    }

#define GEOMETRY(n) \
    OF_ONE(n, normalize) \
    BUILTIN half length(half##n x) { return narrow(length(wide(x))); } \
    BUILTIN half dot(half##n x, half##n y) { return narrow(dot(wide(x), wide(y))); } \
    BUILTIN half distance(half##n x, half##n y) { return narrow(distance(wide(x), wide(y))); }

WIDTHS(OWN, )
VECTORS(WITH_SCALARS, )
SPACES(TWO_HALVES, modf, first)
SPACES(TWO_HALVES, sincos, first)
SPACES(TWO_HALVES, fract, first == 1.0h ? 0x1.ffcp-1h : first)
SPACES(HALF_AND_INTEGER, )
EACH_4(GEOMETRY, , 2, 3, 4)
OF_TWO(3, cross)
OF_TWO(4, cross)

// Relations. As with the operators, a scalar gives an `int` and a vector gives shorts.

#define RELATIONS(n, T) \
    BUILTIN T##n isequal(half##n x, half##n y) { return x == y; } \
    BUILTIN T##n isnotequal(half##n x, half##n y) { return x != y; } \
    BUILTIN T##n isgreater(half##n x, half##n y) { return x > y; } \
    BUILTIN T##n isgreaterequal(half##n x, half##n y) { return x >= y; } \
    BUILTIN T##n isless(half##n x, half##n y) { return x < y; } \
    BUILTIN T##n islessequal(half##n x, half##n y) { return x <= y; } \
    BUILTIN T##n islessgreater(half##n x, half##n y) { return x < y || x > y; } \
    BUILTIN T##n isordered(half##n x, half##n y) { return x == x && y == y; } \
    BUILTIN T##n isunordered(half##n x, half##n y) { return x != x || y != y; } \
    BUILTIN T##n isnan(half##n x) { return x != x; } \
    BUILTIN T##n isinf(half##n x) { return fabs(x) > HALF_MAX; } \
    BUILTIN T##n isfinite(half##n x) { return fabs(x) <= HALF_MAX; } \
    BUILTIN T##n isnormal(half##n x) { return fabs(x) >= HALF_MIN && isfinite(x); } \
    BUILTIN T##n signbit(half##n x) { return as_short##n(x) < (short)0; }

RELATIONS(, int)
VECTORS(RELATIONS, short)

// Functions that only move bits, and so are those of `ushort`.

#define SELECT(n, name, T, cast) \
    BUILTIN half##n name(half##n x, half##n y, T##n choice) { \
        return as_half##n(name(as_ushort##n(x), as_ushort##n(y), cast##n(choice))); \
    }

#define SHUFFLE(m, n) \
    BUILTIN half##n shuffle(half##m x, ushort##n mask) { return as_half##n(shuffle(as_ushort##m(x), mask)); } \
    BUILTIN half##n shuffle2(half##m x, half##m y, ushort##n mask) { \
        return as_half##n(shuffle2(as_ushort##m(x), as_ushort##m(y), mask)); \
    }
#define SHUFFLES(n) SHUFFLE(2, n) SHUFFLE(4, n) SHUFFLE(8, n) SHUFFLE(16, n)

#define LOAD(n, space) \
    BUILTIN half##n vload##n(size_t offset, const space half *p) { \
        return as_half##n(vload##n(offset, (const space ushort *)p)); \
    }
#define STORE(n, space) \
    BUILTIN void vstore##n(half##n x, size_t offset, space half *p) { \
        vstore##n(as_ushort##n(x), offset, (space ushort *)p); \
    }
#define ACCESSES(space) VECTORS(LOAD, space) VECTORS(STORE, space)

#define COPY(n, here, there) \
    BUILTIN event_t async_work_group_copy(here half##n *to, const there half##n *from, size_t count, event_t event) { \
        return async_work_group_copy((here ushort##n *)to, (const there ushort##n *)from, count, event); \
    } \
    BUILTIN event_t async_work_group_strided_copy(here half##n *to, const there half##n *from, size_t count, \
            size_t stride, event_t event) { \
        return async_work_group_strided_copy((here ushort##n *)to, (const there ushort##n *)from, count, stride, event); \
    }
#define PREFETCH(n, _) \
    BUILTIN void prefetch(const global half##n *p, size_t count) { prefetch((const global ushort##n *)p, count); }

WIDTHS(SELECT, select, short, as_short)
WIDTHS(SELECT, select, ushort, as_ushort)
WIDTHS(SELECT, bitselect, half, as_ushort)
EACH_4(SHUFFLES, 2, 4, 8, 16)
EACH_2(ACCESSES, global, local)
ACCESSES(private)
VECTORS(LOAD, constant)
WIDTHS(COPY, local, global)
WIDTHS(COPY, global, local)
WIDTHS(PREFETCH, )
