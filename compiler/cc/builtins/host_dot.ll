; The dot products of `target.h`, which `src/host/vectorize/dot_products.rs` completes.

; The last two arguments say whether the bytes of the first two are signed.
declare i32 @__ochre_host_dot(i32, i32, i1, i1) memory(none) nounwind speculatable willreturn

define zeroext i1 @__ochre_has_dot_products() { ret i1 true }

define i32 @__ochre_dot_ss(i32 %a, i32 %b) {
  %r = call i32 @__ochre_host_dot(i32 %a, i32 %b, i1 true, i1 true)
  ret i32 %r
}

define i32 @__ochre_dot_uu(i32 %a, i32 %b) {
  %r = call i32 @__ochre_host_dot(i32 %a, i32 %b, i1 false, i1 false)
  ret i32 %r
}

define i32 @__ochre_dot_us(i32 %a, i32 %b) {
  %r = call i32 @__ochre_host_dot(i32 %a, i32 %b, i1 false, i1 true)
  ret i32 %r
}
