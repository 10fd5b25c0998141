; The parameters named `kept` must keep `noalias`, and no others.

declare void @__ochre_barrier()
declare void @__ochre_lane_barrier()
declare void @__ochre_device_fence()
declare i32 @__ochre_shuffle(i64, i32, i32)
declare i32 @__ochre_local_id_x()

define ptx_kernel void @never_synchronises(ptr addrspace(1) noalias %kept, ptr addrspace(1) noalias %kept.too) {
  %private = alloca i32
  %id = call i32 @__ochre_local_id_x()
  store volatile i32 %id, ptr %private
  call void @__ochre_print(ptr addrspace(1) %kept)
  call void @writes(ptr addrspace(1) %kept.too)
  ret void
}

define ptx_kernel void @barrier(ptr addrspace(1) noalias %kept, ptr addrspace(1) noalias %written) {
  %variable = alloca ptr addrspace(1)
  store ptr addrspace(1) %kept, ptr %variable
  %again = load ptr addrspace(1), ptr %variable
  %word = call i32 @reads_and_waits(ptr addrspace(1) noalias %again)
  call void @llvm.memcpy.p1.p1.i64(ptr addrspace(1) %written, ptr addrspace(1) %kept, i64 8, i1 false)
  ret void
}

define ptx_kernel void @sub_group_barrier(ptr addrspace(1) noalias %written) {
  %variable = alloca ptr addrspace(1)
  store ptr addrspace(1) %written, ptr %variable
  %again = load ptr addrspace(1), ptr %variable
  %next = call ptr addrspace(1) @next(ptr addrspace(1) %again)
  call void @writes(ptr addrspace(1) %next)
  call void @__ochre_lane_barrier()
  ret void
}

define ptx_kernel void @fence(ptr addrspace(1) noalias %escapes, ptr addrspace(1) noalias %number, ptr %table) {
  store ptr addrspace(1) %escapes, ptr %table
  %address = ptrtoint ptr addrspace(1) %number to i64
  call void @__ochre_device_fence()
  ret void
}

define ptx_kernel void @shuffle(ptr addrspace(1) noalias %written) {
  %word = call i32 @__ochre_shuffle(i64 -1, i32 0, i32 0)
  store i32 %word, ptr addrspace(1) %written
  ret void
}

define ptx_kernel void @atomic(ptr addrspace(1) noalias %kept, ptr addrspace(1) noalias %counter) {
  %word = load i32, ptr addrspace(1) %kept
  %old = atomicrmw add ptr addrspace(1) %counter, i32 %word monotonic
  ret void
}

define ptx_kernel void @volatile_flag(ptr addrspace(1) noalias %written, ptr addrspace(1) %flag) {
  %word = load volatile i32, ptr addrspace(1) %flag
  store i32 %word, ptr addrspace(1) %written
  ret void
}

define ptx_kernel void @assembly(ptr addrspace(1) noalias %written) {
  store i32 0, ptr addrspace(1) %written
  call void asm sideeffect "bar.sync 0;", ""()
  ret void
}

define ptx_kernel void @vendor_intrinsic(ptr addrspace(1) noalias %written) {
  store i32 0, ptr addrspace(1) %written
  call void @llvm.nvvm.membar.gl()
  ret void
}

define i32 @reads_and_waits(ptr addrspace(1) noalias %written.elsewhere) {
  call void @__ochre_barrier()
  %word = load i32, ptr addrspace(1) %written.elsewhere
  ret i32 %word
}

define void @returns_a_structure(ptr noalias sret({ i32 }) %kept) {
  call void @__ochre_barrier()
  ret void
}

define void @writes(ptr addrspace(1) noalias %kept) {
  store i32 0, ptr addrspace(1) %kept
  ret void
}

define ptr addrspace(1) @next(ptr addrspace(1) %pointer) {
  %next = getelementptr i32, ptr addrspace(1) %pointer, i64 1
  ret ptr addrspace(1) %next
}

define void @__ochre_print(ptr addrspace(1) %buffer) {
  %old = atomicrmw add ptr addrspace(1) %buffer, i32 1 monotonic
  ret void
}
