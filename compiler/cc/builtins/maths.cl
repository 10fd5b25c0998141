// The maths functions of floats and doubles. libclc supplies the few simple ones that are not here.
//
// Only scalar forms are written, and `src/program/library/components.rs` makes the vector forms from them.
// The common path of each function is straight code with no table, so it runs well in vector lanes. What is
// both rare and long is in a `RARE` function, which a program has only once.

#include "target.h"

// Several sums and products here recover their own rounding errors, which fusing would change.
#pragma OPENCL FP_CONTRACT OFF

// Conditions are joined with `&` and `|`, which need no branch.
#pragma clang diagnostic ignored "-Wbitwise-conditional-parentheses"
#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"

#define HELPER BUILTIN static

// The CPU calls such a function for all lanes at once, the inactive ones too. So it must end, and stay within
// its tables, whatever its arguments are.
#define RARE __attribute__((overloadable, const, cold, noinline)) static
#define RARELY(condition) __builtin_expect(condition, 0)

#define FMA __builtin_elementwise_fma
#define ABS __builtin_elementwise_abs
#define COPYSIGN __builtin_elementwise_copysign
#define ROOT __builtin_elementwise_sqrt
#define NEAREST __builtin_elementwise_roundeven
#define FLOOR __builtin_elementwise_floor
#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max

// The polynomial with these coefficients, lowest first.
// On the CPU a long one is split into its even and its odd terms, which are independent chains.
#define POLYNOMIAL(x, ...) \
    ({ \
        const __typeof__(x) terms[] = {__VA_ARGS__}; \
        const int last = sizeof terms / sizeof x - 1; \
        last > 5 && !IS_GPU \
            ? FMA(HORNER(x * x, 1, 2), x, HORNER(x * x, 0, 2)) : HORNER(x, 0, 1); \
    })

#define HORNER(x, first, step) \
    ({ \
        const int top = last - (last - first) % step; \
        __auto_type sum = terms[top]; \
        _Pragma("unroll") for (int k = top - step; k >= 0; k -= step) sum = FMA(sum, x, terms[k]); \
        sum; \
    })

// The files below are included once for each precision, and are written in these terms. `REAL` is the type,
// and `BITS` the unsigned integer of its size.
#define IS_FLOAT (sizeof(REAL) == 4)
#define BY_PRECISION(single, twice) __builtin_choose_expr(IS_FLOAT, single, twice)
#define WIDTH BY_PRECISION(32, 64)
#define FRACTION BY_PRECISION(23, 52)
#define BIAS BY_PRECISION(127, 1023)

#define JOIN(a, b) a##b
#define VECTOR(T, n) JOIN(T, n)
#define PAIR VECTOR(REAL, 2)

// Chooses between two pairs. Their parts cross the branch separately, so that the usual ones are never
// packed.
#define RARELY_ELSE(condition, rare, usual) \
    ({ \
        PAIR chosen = usual; \
        REAL first = chosen.x, second = chosen.y; \
        if (RARELY(condition)) \
            chosen = rare, first = chosen.x, second = chosen.y; \
        (PAIR)(first, second); \
    })

#define FROM_BITS(bits) __builtin_astype((BITS)(bits), REAL)
#define TO_BITS(x) __builtin_astype((REAL)(x), BITS)
#define SIGN_BIT ((BITS)1 << (WIDTH - 1))
#define POWER_OF_2(n) FROM_BITS((BITS)((n) + BIAS) << FRACTION)
#define LEAST_NORMAL POWER_OF_2(1 - BIAS)

// Adding this to a small number rounds it, and leaves the integer in the low bits.
#define ROUNDER (REAL)(3UL << (FRACTION - 1))

// Whether the hardware's approximations are as exact as `REAL`, but for an ulp or two.
#define USES_APPROXIMATIONS (IS_FLOAT && __ochre_has_approximations())

#include "maths/coefficients.h"

#define REAL float
#define BITS uint
#include "maths/precision.h"

#define REAL double
#define BITS ulong
#include "maths/precision.h"

#include "maths/approximations.h"
