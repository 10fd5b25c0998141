// `cl_amd_media_ops` and `cl_amd_media_ops2`. They are plain OpenCL C, so a binary that uses them opens on
// any device. LLVM finds AMD's instructions for the shifts, the bit fields and the choices among three.

#include "target.h"

#define HELPER BUILTIN static

HELPER uint byte(uint word, uint index) { return word >> 8 * index & 0xff; }
HELPER uint difference(uint a, uint b) { return a > b ? a - b : b - a; }

#define SUM_OF_BYTES(term) (term(0) + term(1) + term(2) + term(3))

BUILTIN uint amd_pack(float4 x) {
#define PACKED(i) (((uint)x[i] & 0xff) << 8 * i)
    return SUM_OF_BYTES(PACKED);
}

BUILTIN float amd_unpack0(uint x) { return byte(x, 0); }
BUILTIN float amd_unpack1(uint x) { return byte(x, 1); }
BUILTIN float amd_unpack2(uint x) { return byte(x, 2); }
BUILTIN float amd_unpack3(uint x) { return byte(x, 3); }

BUILTIN uint amd_bitalign(uint high, uint low, uint bits) {
    return __builtin_elementwise_fshr(high, low, bits);
}
BUILTIN uint amd_bytealign(uint high, uint low, uint bytes) { return amd_bitalign(high, low, 8 * bytes); }

BUILTIN uint amd_lerp(uint a, uint b, uint rounding) {
#define MEAN(i) ((byte(a, i) + byte(b, i) + (byte(rounding, i) & 1)) >> 1 << 8 * i)
    return SUM_OF_BYTES(MEAN);
}

// Sums of absolute differences.

#define DIFFERENCE(i) difference(byte(a, i), byte(b, i))
#define MASKED_DIFFERENCE(i) (byte(b, i) ? DIFFERENCE(i) : 0)

BUILTIN uint amd_sad(uint a, uint b, uint sum) { return sum + SUM_OF_BYTES(DIFFERENCE); }
BUILTIN uint amd_msad(uint a, uint b, uint sum) { return sum + SUM_OF_BYTES(MASKED_DIFFERENCE); }
BUILTIN uint amd_sadhi(uint a, uint b, uint sum) { return sum + (SUM_OF_BYTES(DIFFERENCE) << 16); }
BUILTIN uint amd_sadd(uint a, uint b, uint sum) { return sum + difference(a, b); }

BUILTIN uint amd_sadw(uint a, uint b, uint sum) {
    return sum + difference(a & 0xffff, b & 0xffff) + difference(a >> 16, b >> 16);
}

BUILTIN uint amd_sad4(uint4 a, uint4 b, uint sum) {
    for (int i = 0; i < 4; i++)
        sum = amd_sad(a[i], b[i], sum);
    return sum;
}

// Compares `b` with each of the first four runs of four bytes in `a`, and adds to four sums of 16 bits.
#define FOUR_SUMS(name, compare) \
    BUILTIN ulong name(ulong a, uint b, ulong sums) { \
        ushort4 parts = as_ushort4(sums); \
        for (int i = 0; i < 4; i++) \
            parts[i] = compare((uint)(a >> 8 * i), b, (uint)parts[i]); \
        return as_ulong(parts); \
    }

FOUR_SUMS(amd_qsad, amd_sad)
FOUR_SUMS(amd_mqsad, amd_msad)

// Bit fields. A shift takes its count modulo 32, as these functions do.

BUILTIN uint amd_bfm(uint width, uint offset) { return ((1u << width) - 1) << offset; }
BUILTIN uint amd_bfe(uint x, uint offset, uint width) { return x >> offset & ((1u << width) - 1); }

BUILTIN int amd_bfe(int x, uint offset, uint width) {
    return width & 31 ? (int)((uint)(x >> offset) << -width) >> -width : 0;
}

#define CHOICES(T, least, greatest) \
    BUILTIN T amd_min3(T a, T b, T c) { return least(least(a, b), c); } \
    BUILTIN T amd_max3(T a, T b, T c) { return greatest(greatest(a, b), c); } \
    BUILTIN T amd_median3(T a, T b, T c) { return greatest(least(a, b), least(greatest(a, b), c)); }

CHOICES(int, min, max)
CHOICES(uint, min, max)
CHOICES(float, fmin, fmax)

// The vector forms apply the scalar one to each component.

#define COMPONENTS(n, R, name, parameters, ...) \
    BUILTIN R##n name parameters { \
        R##n result; \
        _Pragma("unroll") for (int i = 0; i < n; i++) result[i] = name(__VA_ARGS__); \
        return result; \
    }

#define OF_ONE(n, name) COMPONENTS(n, float, name, (uint##n a), a[i])
#define OF_TWO(n, name) COMPONENTS(n, uint, name, (uint##n a, uint##n b), a[i], b[i])
#define OF_THREE(n, name, A, B, C) COMPONENTS(n, A, name, (A##n a, B##n b, C##n c), a[i], b[i], c[i])

#define VECTORS(define, ...) \
    define(2, __VA_ARGS__) define(3, __VA_ARGS__) define(4, __VA_ARGS__) define(8, __VA_ARGS__) define(16, __VA_ARGS__)
#define OF_WORDS(name) VECTORS(OF_THREE, name, uint, uint, uint)
#define OF_ANY(name) OF_WORDS(name) VECTORS(OF_THREE, name, int, int, int) VECTORS(OF_THREE, name, float, float, float)

VECTORS(OF_ONE, amd_unpack0)
VECTORS(OF_ONE, amd_unpack1)
VECTORS(OF_ONE, amd_unpack2)
VECTORS(OF_ONE, amd_unpack3)
VECTORS(OF_TWO, amd_bfm)
VECTORS(OF_THREE, amd_bfe, int, uint, uint)
VECTORS(OF_THREE, amd_qsad, ulong, uint, ulong)
VECTORS(OF_THREE, amd_mqsad, ulong, uint, ulong)
OF_WORDS(amd_bfe)
OF_WORDS(amd_bitalign)
OF_WORDS(amd_bytealign)
OF_WORDS(amd_lerp)
OF_WORDS(amd_msad)
OF_WORDS(amd_sad)
OF_WORDS(amd_sadd)
OF_WORDS(amd_sadhi)
OF_WORDS(amd_sadw)
OF_ANY(amd_max3)
OF_ANY(amd_median3)
OF_ANY(amd_min3)
