; The dot products of `target.h`, for the AMD processors that have `v_dot4`.

define zeroext i1 @__ochre_has_dot_products() { ret i1 true }

define i32 @__ochre_dot_ss(i32 %a, i32 %b) {
  %r = call i32 @llvm.amdgcn.sdot4(i32 %a, i32 %b, i32 0, i1 false)
  ret i32 %r
}

define i32 @__ochre_dot_uu(i32 %a, i32 %b) {
  %r = call i32 @llvm.amdgcn.udot4(i32 %a, i32 %b, i32 0, i1 false)
  ret i32 %r
}

; An unsigned byte is 128 more than the signed one whose top bit differs.
define i32 @__ochre_dot_us(i32 %a, i32 %b) {
  %sum = call i32 @llvm.amdgcn.sdot4(i32 u0x01010101, i32 %b, i32 0, i1 false)
  %excess = shl i32 %sum, 7
  %signed = xor i32 %a, u0x80808080
  %r = call i32 @llvm.amdgcn.sdot4(i32 %signed, i32 %b, i32 %excess, i1 false)
  ret i32 %r
}
