; `target.h` for NVIDIA GPUs.

define i32 @__ochre_local_id_x() {
  %r = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %r
}

define i32 @__ochre_local_id_y() {
  %r = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  ret i32 %r
}

define i32 @__ochre_local_id_z() {
  %r = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  ret i32 %r
}

define i32 @__ochre_local_size_x() {
  %r = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  ret i32 %r
}

define i32 @__ochre_local_size_y() {
  %r = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  ret i32 %r
}

define i32 @__ochre_local_size_z() {
  %r = call i32 @llvm.nvvm.read.ptx.sreg.ntid.z()
  ret i32 %r
}

define i32 @__ochre_group_x() {
  %r = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  ret i32 %r
}

define i32 @__ochre_group_y() {
  %r = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  ret i32 %r
}

define i32 @__ochre_group_z() {
  %r = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  ret i32 %r
}

define void @__ochre_barrier() convergent {
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  ret void
}

define void @__ochre_group_fence() {
  call void @llvm.nvvm.membar.cta()
  ret void
}

define void @__ochre_device_fence() {
  call void @llvm.nvvm.membar.gl()
  ret void
}

define float @__ochre_exp2(float %x) {
  %r = call afn float @llvm.nvvm.ex2.approx.f32(float %x)
  ret float %r
}

define float @__ochre_normal_exp2(float %x) {
  %r = call float @llvm.nvvm.ex2.approx.ftz.f32(float %x)
  ret float %r
}

define float @__ochre_sqrt(float %x) {
  %r = call float @llvm.nvvm.sqrt.approx.f(float %x)
  ret float %r
}

define double @__ochre_double_reciprocal(double %x) {
  %r = call double @llvm.nvvm.rcp.approx.ftz.d(double %x)
  ret double %r
}

define double @__ochre_double_rsqrt(double %x) {
  %r = call double @llvm.nvvm.rsqrt.approx.ftz.d(double %x)
  ret double %r
}

define float @__ochre_log2(float %x) {
  %r = call afn float @llvm.nvvm.lg2.approx.f(float %x)
  ret float %r
}

define float @__ochre_reciprocal(float %x) {
  %r = call float @llvm.nvvm.rcp.approx.ftz.f(float %x)
  ret float %r
}

define float @__ochre_rsqrt(float %x) {
  %r = call float @llvm.nvvm.rsqrt.approx.ftz.f(float %x)
  ret float %r
}

define float @__ochre_full_rsqrt(float %x) {
  %r = call float @llvm.nvvm.rsqrt.approx.f(float %x)
  ret float %r
}

define zeroext i1 @__ochre_has_distance() { ret i1 true }

define i32 @__ochre_distance(i32 %a, i32 %b) {
  %r = call i32 @llvm.nvvm.sad.ui(i32 %a, i32 %b, i32 0)
  ret i32 %r
}

define zeroext i1 @__ochre_has_mul24() { ret i1 false }
define zeroext i1 @__ochre_atomic_add_flushes() { ret i1 true }

@group_slots = internal addrspace(3) global [64 x i64] undef, align 8

define ptr addrspace(3) @__ochre_group_slots() { ret ptr addrspace(3) @group_slots }

define zeroext i1 @__ochre_is_local(ptr %p) {
  %r = call i1 @llvm.nvvm.isspacep.shared(ptr %p)
  ret i1 %r
}

define zeroext i1 @__ochre_is_private(ptr %p) {
  %r = call i1 @llvm.nvvm.isspacep.local(ptr %p)
  ret i1 %r
}

define i64 @__ochre_group_clock() {
  %r = call i64 @llvm.readcyclecounter()
  ret i64 %r
}
