; The optional primitives of `target.h`, for a target that has not defined them.

define zeroext i1 @__ochre_has_dot_products() { ret i1 false }
define i32 @__ochre_dot_ss(i32 %a, i32 %b) { unreachable }
define i32 @__ochre_dot_uu(i32 %a, i32 %b) { unreachable }
define i32 @__ochre_dot_us(i32 %a, i32 %b) { unreachable }

define zeroext i1 @__ochre_atomic_add_flushes() { ret i1 false }
define zeroext i1 @__ochre_has_own_nans() { ret i1 false }
define zeroext i1 @__ochre_has_ldexp() { ret i1 false }

define zeroext i1 @__ochre_has_approximations() { ret i1 false }
define float @__ochre_sin(float %x) { unreachable }
define float @__ochre_cos(float %x) { unreachable }
define float @__ochre_exp2(float %x) { unreachable }
define float @__ochre_log2(float %x) { unreachable }
define float @__ochre_sqrt(float %x) { unreachable }
define float @__ochre_full_rsqrt(float %x) { unreachable }
define float @__ochre_normal_exp2(float %x) { unreachable }
define double @__ochre_double_reciprocal(double %x) { unreachable }

define zeroext i1 @__ochre_has_double_rsqrt() { ret i1 false }
define double @__ochre_double_rsqrt(double %x) { unreachable }

define zeroext i1 @__ochre_has_textures() { ret i1 false }
define <4 x float> @__ochre_fetch_floats(i32 %texture, i32 %index) { unreachable }
define <4 x i32> @__ochre_fetch_integers(i32 %texture, i32 %index) { unreachable }
define <4 x float> @__ochre_filter(i32 %texture, float %x, float %y) { unreachable }

define zeroext i1 @__ochre_has_distance() { ret i1 false }
define i32 @__ochre_distance(i32 %a, i32 %b) { unreachable }
