; The optional primitives of `target.h` that AVX-512 has.

define zeroext i1 @__ochre_has_ldexp() { ret i1 true }
define zeroext i1 @__ochre_has_double_rsqrt() { ret i1 true }

declare double @__ochre_x86.rsqrt.double.double(double, i32) memory(none) nounwind speculatable willreturn

; The instruction gives 14 bits, and a step of Newton's nearly doubles them.
define double @__ochre_double_rsqrt(double %x) {
  %estimate = call double @__ochre_x86.rsqrt.double.double(double %x, i32 0)
  %root = fmul double %x, %estimate
  %minus.half = fmul double %estimate, -0.5
  %factor = call double @llvm.fma.f64(double %root, double %minus.half, double 1.5)
  %r = fmul double %estimate, %factor
  ret double %r
}
