// The functions of one precision. Each file uses those before it.

// clang-format off
#include "arithmetic.h"
#include "exponents.h"
#include "remainders.h"
#include "angles.h"
#include "inverse_angles.h"
#include "exponentials.h"
#include "logarithms.h"
#include "powers.h"
#include "hyperbolic.h"
#include "error_functions.h"
#include "gamma.h"
#include "lengths.h"
// clang-format on

#undef REAL
#undef BITS
