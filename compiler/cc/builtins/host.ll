; The parts of `target.h` that the CPU defines as functions. `src/host` replaces the calls of the others.

define void @__ochre_group_fence() {
  fence syncscope("singlethread") seq_cst
  ret void
}

define void @__ochre_device_fence() {
  fence seq_cst
  ret void
}

define zeroext i1 @__ochre_has_reductions() { ret i1 true }

define zeroext i1 @__ochre_has_mul24() { ret i1 false }

; `src/host/vectorize/instructions.rs` completes these.
declare float @__ochre_x86.rcp.float.float.0(float, i32) memory(none) nounwind speculatable willreturn
declare float @__ochre_x86.rsqrt.float.float.0(float, i32) memory(none) nounwind speculatable willreturn

define float @__ochre_reciprocal(float %x) {
  %r = call float @__ochre_x86.rcp.float.float.0(float %x, i32 0)
  ret float %r
}

define float @__ochre_rsqrt(float %x) {
  %r = call float @__ochre_x86.rsqrt.float.float.0(float %x, i32 0)
  ret float %r
}

@group_slots = internal addrspace(3) global [2048 x i64] undef, align 8

define ptr addrspace(3) @__ochre_group_slots() { ret ptr addrspace(3) @group_slots }

define i64 @__ochre_device_clock() {
  %r = call i64 @llvm.readcyclecounter()
  ret i64 %r
}

define i64 @__ochre_group_clock() {
  %r = call i64 @llvm.readcyclecounter()
  ret i64 %r
}
