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

declare ptr @__ochre_implicit()

; The dispatch packet has the size of the group too, but the GPU does not cache that. A dispatch has either full
; groups or only the last, short one. The fields of `Implicit` are `global_size`, `first_group` and
; `enqueued_local_size`.
%Implicit = type { [3 x i64], [3 x i64], [3 x i64], [3 x i64], [3 x i32] }

define internal i32 @local_size(i32 %axis) {
  %implicit = call ptr @__ochre_implicit()
  %global.at = getelementptr inbounds %Implicit, ptr %implicit, i32 0, i32 1, i32 %axis
  %first.at = getelementptr inbounds %Implicit, ptr %implicit, i32 0, i32 3, i32 %axis
  %full.at = getelementptr inbounds %Implicit, ptr %implicit, i32 0, i32 4, i32 %axis
  %global = load i64, ptr %global.at
  %first = load i64, ptr %first.at
  %full = load i32, ptr %full.at, !range !{i32 1, i32 1025}
  %full.64 = zext i32 %full to i64
  %before = mul i64 %first, %full.64
  %left = sub i64 %global, %before
  %size = call i64 @llvm.umin.i64(i64 %left, i64 %full.64)
  %r = trunc i64 %size to i32
  ret i32 %r
}

define i32 @__ochre_local_size_x() {
  %r = call i32 @local_size(i32 0)
  ret i32 %r
}

define i32 @__ochre_local_size_y() {
  %r = call i32 @local_size(i32 1)
  ret i32 %r
}

define i32 @__ochre_local_size_z() {
  %r = call i32 @local_size(i32 2)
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
