// Maths functions that take the place of libclc's.

#include "target.h"

// Defines the vector forms of a function from its scalar form.
#define VECTORS_1(T, name) \
    BUILTIN T##2 name(T##2 x) { return (T##2)(name(x.lo), name(x.hi)); } \
    BUILTIN T##3 name(T##3 x) { return (T##3)(name(x.xy), name(x.z)); } \
    BUILTIN T##4 name(T##4 x) { return (T##4)(name(x.lo), name(x.hi)); } \
    BUILTIN T##8 name(T##8 x) { return (T##8)(name(x.lo), name(x.hi)); } \
    BUILTIN T##16 name(T##16 x) { return (T##16)(name(x.lo), name(x.hi)); }

#define NATIVE(name, approximation) \
    BUILTIN float native_##name(float x) { return __ochre_has_approximations() ? approximation : name(x); } \
    VECTORS_1(float, native_##name)

NATIVE(sin, __ochre_sin(x))
NATIVE(cos, __ochre_cos(x))
NATIVE(tan, __ochre_sin(x) / __ochre_cos(x))
NATIVE(exp2, __ochre_exp2(x))
NATIVE(exp, __ochre_exp2(M_LOG2E_F *x))
NATIVE(exp10, __ochre_exp2(M_LN10_F * M_LOG2E_F * x))
NATIVE(log2, __ochre_log2(x))
NATIVE(log, __ochre_log2(x) * M_LN2_F)
NATIVE(log10, __ochre_log2(x) * (M_LN2_F * M_LOG10E_F))

#define NATIVE_POWR(T) BUILTIN T native_powr(T x, T y) { return native_exp2(y * native_log2(x)); }

NATIVE_POWR(float)
NATIVE_POWR(float2)
NATIVE_POWR(float3)
NATIVE_POWR(float4)
NATIVE_POWR(float8)
NATIVE_POWR(float16)
