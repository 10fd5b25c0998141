; The dot products of `target.h`, from sm_61 on.

define zeroext i1 @__ochre_has_dot_products() { ret i1 true }

define i32 @__ochre_dot_ss(i32 %a, i32 %b) {
  %r = call i32 @llvm.nvvm.idp4a.s.s(i32 %a, i32 %b, i32 0)
  ret i32 %r
}

define i32 @__ochre_dot_uu(i32 %a, i32 %b) {
  %r = call i32 @llvm.nvvm.idp4a.u.u(i32 %a, i32 %b, i32 0)
  ret i32 %r
}

define i32 @__ochre_dot_us(i32 %a, i32 %b) {
  %r = call i32 @llvm.nvvm.idp4a.u.s(i32 %a, i32 %b, i32 0)
  ret i32 %r
}
