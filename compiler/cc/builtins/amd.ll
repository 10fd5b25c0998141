; `target.h` for AMD GPUs.

define i32 @__ochre_local_id_x() {
  %r = call i32 @llvm.amdgcn.workitem.id.x()
  ret i32 %r
}

define i32 @__ochre_local_id_y() {
  %r = call i32 @llvm.amdgcn.workitem.id.y()
  ret i32 %r
}

define i32 @__ochre_local_id_z() {
  %r = call i32 @llvm.amdgcn.workitem.id.z()
  ret i32 %r
}

define i32 @__ochre_group_x() {
  %r = call i32 @llvm.amdgcn.workgroup.id.x()
  ret i32 %r
}

define i32 @__ochre_group_y() {
  %r = call i32 @llvm.amdgcn.workgroup.id.y()
  ret i32 %r
}

define i32 @__ochre_group_z() {
  %r = call i32 @llvm.amdgcn.workgroup.id.z()
  ret i32 %r
}

define void @__ochre_barrier() convergent {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

define void @__ochre_group_fence() {
  fence syncscope("workgroup") seq_cst
  ret void
}

define void @__ochre_device_fence() {
  fence syncscope("agent") seq_cst
  ret void
}

define float @__ochre_exp2(float %x) {
  %r = call afn float @llvm.exp2.f32(float %x)
  ret float %r
}

define float @__ochre_normal_exp2(float %x) {
  %r = call float @llvm.amdgcn.exp2.f32(float %x)
  ret float %r
}

define float @__ochre_sqrt(float %x) {
  %r = call float @llvm.sqrt.f32(float %x), !fpmath !{float 2.0}
  ret float %r
}

define double @__ochre_double_reciprocal(double %x) {
  %r = call double @llvm.amdgcn.rcp.f64(double %x)
  ret double %r
}

define double @__ochre_double_rsqrt(double %x) {
  %r = call double @llvm.amdgcn.rsq.f64(double %x)
  ret double %r
}

define zeroext i1 @__ochre_has_ldexp() { ret i1 true }

define float @__ochre_log2(float %x) {
  %r = call afn float @llvm.log2.f32(float %x)
  ret float %r
}

define float @__ochre_reciprocal(float %x) {
  %r = call float @llvm.amdgcn.rcp.f32(float %x)
  ret float %r
}

define float @__ochre_rsqrt(float %x) {
  %r = call float @llvm.amdgcn.rsq.f32(float %x)
  ret float %r
}

define float @__ochre_full_rsqrt(float %x) {
  %root = call contract float @llvm.sqrt.f32(float %x), !fpmath !{float 1.0}
  %r = fdiv contract float 1.0, %root, !fpmath !{float 1.0}
  ret float %r
}

define zeroext i1 @__ochre_has_mul24() { ret i1 true }

@group_slots = internal addrspace(3) global [64 x i64] undef, align 8

define ptr addrspace(3) @__ochre_group_slots() { ret ptr addrspace(3) @group_slots }

define zeroext i1 @__ochre_is_local(ptr %p) {
  %r = call i1 @llvm.amdgcn.is.shared(ptr %p)
  ret i1 %r
}

define zeroext i1 @__ochre_is_private(ptr %p) {
  %r = call i1 @llvm.amdgcn.is.private(ptr %p)
  ret i1 %r
}

; The cycle counter has only 20 bits on some processors.
define i64 @__ochre_group_clock() {
  %r = call i64 @llvm.readsteadycounter()
  ret i64 %r
}
