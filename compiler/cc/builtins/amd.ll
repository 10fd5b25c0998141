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

; The size of the group is in the dispatch packet.
define internal i32 @packet_field(i64 %offset) {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %field = getelementptr inbounds i8, ptr addrspace(4) %packet, i64 %offset
  %size = load i16, ptr addrspace(4) %field, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}
  %r = zext i16 %size to i32
  ret i32 %r
}

define i32 @__ochre_local_size_x() {
  %r = call i32 @packet_field(i64 4)
  ret i32 %r
}

define i32 @__ochre_local_size_y() {
  %r = call i32 @packet_field(i64 6)
  ret i32 %r
}

define i32 @__ochre_local_size_z() {
  %r = call i32 @packet_field(i64 8)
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
