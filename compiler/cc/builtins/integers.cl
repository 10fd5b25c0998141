// The integer functions that OpenCL C 3.1 adds, which are dot products of bytes and bit fields, and some
// others that are faster here than in libclc.

#include "target.h"

#define HELPER BUILTIN static

HELPER int s_byte(uint word, uint index) { return (char)(word >> 8 * index); }
HELPER int u_byte(uint word, uint index) { return (uchar)(word >> 8 * index); }

#define PRODUCT(p, q, index) p##_byte(a, index) * q##_byte(b, index)

// `p` and `q` say whether the bytes of `a` and of `b` are signed.
#define DOT(T, p, q, A, B, instruction) \
    BUILTIN T dot_4x8packed_##p##q##_##T(uint a, uint b) { \
        if (__ochre_has_dot_products()) \
            return instruction; \
        return PRODUCT(p, q, 0) + PRODUCT(p, q, 1) + PRODUCT(p, q, 2) + PRODUCT(p, q, 3); \
    } \
    BUILTIN T dot_acc_sat_4x8packed_##p##q##_##T(uint a, uint b, T sum) { \
        return __builtin_elementwise_add_sat(dot_4x8packed_##p##q##_##T(a, b), sum); \
    } \
    BUILTIN T dot(A a, B b) { return dot_4x8packed_##p##q##_##T(as_uint(a), as_uint(b)); } \
    BUILTIN T dot_acc_sat(A a, B b, T sum) { return __builtin_elementwise_add_sat(dot(a, b), sum); }

DOT(uint, u, u, uchar4, uchar4, __ochre_dot_uu(a, b))
DOT(int, s, s, char4, char4, __ochre_dot_ss(a, b))
DOT(int, u, s, uchar4, char4, __ochre_dot_us(a, b))
DOT(int, s, u, char4, uchar4, __ochre_dot_us(b, a))

// `T` is either of the types `S` and `U`, whose components are like `Bits`. A field is shifted to the top and
// back, so that only an empty one needs a shift by the whole width.
#define FIELDS(T, S, U, Bits) \
    BUILTIN S bitfield_extract_signed(T base, uint offset, uint count) { \
        Bits spare = 8 * sizeof(Bits) - count; \
        return count ? as_##S((U)(as_##U(base) << (Bits)(spare - offset))) >> spare : (S)0; \
    } \
    BUILTIN U bitfield_extract_unsigned(T base, uint offset, uint count) { \
        Bits spare = 8 * sizeof(Bits) - count; \
        return count ? (U)(as_##U(base) << (Bits)(spare - offset)) >> spare : (U)0; \
    } \
    BUILTIN T bitfield_insert(T base, T insert, uint offset, uint count) { \
        U field = (Bits)(count ? (Bits)-1 >> (8 * sizeof(Bits) - count) << offset : 0); \
        return as_##T((U)((as_##U(base) & ~field) | (as_##U(insert) << (Bits)offset & field))); \
    } \
    BUILTIN T bit_reverse(T base) { return __builtin_elementwise_bitreverse(base); }

#define WIDTH(S, n) FIELDS(S##n, S##n, u##S##n, u##S) FIELDS(u##S##n, S##n, u##S##n, u##S)
#define WIDTHS(S) WIDTH(S, ) WIDTH(S, 2) WIDTH(S, 3) WIDTH(S, 4) WIDTH(S, 8) WIDTH(S, 16)

WIDTHS(char)
WIDTHS(short)
WIDTHS(int)
WIDTHS(long)

// 24-bit multiplication. The result for larger factors is undefined, so they are truncated only if that is
// faster.
#define MUL24(T, n) \
    HELPER uint##n factor(T##n x) { \
        return as_uint##n(__ochre_has_mul24() ? as_##T##n(as_uint##n(x) << 8) >> 8 : x); \
    } \
    BUILTIN T##n mul24(T##n x, T##n y) { return as_##T##n(factor(x) * factor(y)); } \
    BUILTIN T##n mad24(T##n x, T##n y, T##n z) { return as_##T##n(factor(x) * factor(y) + as_uint##n(z)); }

#define MAD_SAT(T, Wide, n) \
    BUILTIN T##n mad_sat(T##n x, T##n y, T##n z) { \
        return convert_##T##n##_sat(convert_##Wide##n(x) * convert_##Wide##n(y) + convert_##Wide##n(z)); \
    }

#define PRODUCTS(n) MUL24(int, n) MUL24(uint, n) MAD_SAT(int, long, n) MAD_SAT(uint, ulong, n)

PRODUCTS()
PRODUCTS(2)
PRODUCTS(3)
PRODUCTS(4)
PRODUCTS(8)
PRODUCTS(16)

#define DISTANCE(x, y) (__builtin_elementwise_max(x, y) - __builtin_elementwise_min(x, y))

#define ABS_DIFF_OF_VECTORS(T, n) \
    BUILTIN T##n abs_diff(T##n x, T##n y) { \
        T##n distances = DISTANCE(x, y); \
        _Pragma("unroll") for (int k = 0; k < n; k++) \
            distances[k] = __ochre_has_distance() ? __ochre_distance(x[k], y[k]) : distances[k]; \
        return distances; \
    }

#define ABS_DIFF(T) \
    BUILTIN T abs_diff(T x, T y) { return __ochre_has_distance() ? __ochre_distance(x, y) : DISTANCE(x, y); } \
    ABS_DIFF_OF_VECTORS(T, 2) ABS_DIFF_OF_VECTORS(T, 3) ABS_DIFF_OF_VECTORS(T, 4) ABS_DIFF_OF_VECTORS(T, 8) \
    ABS_DIFF_OF_VECTORS(T, 16)

ABS_DIFF(uchar)
ABS_DIFF(ushort)
ABS_DIFF(uint)
