; The local IDs of a kernel whose groups may be deeper than NVIDIA's 64. The agent then folds the third dimension
; into the second, which keeps the order of the work-items. These are right for a group that is not folded too.

declare i32 @__ochre_local_size_y()

define i32 @__ochre_local_id_y() {
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %height = call i32 @__ochre_local_size_y()
  %r = urem i32 %y, %height
  ret i32 %r
}

define i32 @__ochre_local_id_z() {
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %height = call i32 @__ochre_local_size_y()
  %folded = udiv i32 %y, %height
  %r = add i32 %z, %folded
  ret i32 %r
}
