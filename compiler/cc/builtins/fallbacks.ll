; The optional primitives of `target.h`, for a target that has not defined them.

define zeroext i1 @__ochre_has_dot_products() { ret i1 false }
define i32 @__ochre_dot_ss(i32 %a, i32 %b) { unreachable }
define i32 @__ochre_dot_uu(i32 %a, i32 %b) { unreachable }
define i32 @__ochre_dot_us(i32 %a, i32 %b) { unreachable }

define zeroext i1 @__ochre_atomic_add_flushes() { ret i1 false }
define zeroext i1 @__ochre_has_own_nans() { ret i1 false }
