; The parts of `target.h` that all GPUs share.

declare i32 @__ochre_group_x()
declare i32 @__ochre_local_size_x()
declare i32 @__ochre_local_id_x()

define i64 @__ochre_item_x() {
  %group = call i32 @__ochre_group_x()
  %size = call i32 @__ochre_local_size_x()
  %id = call i32 @__ochre_local_id_x()
  %r = call i64 @item(i32 %group, i32 %size, i32 %id)
  ret i64 %r
}

declare i32 @__ochre_group_y()
declare i32 @__ochre_local_size_y()
declare i32 @__ochre_local_id_y()

define i64 @__ochre_item_y() {
  %group = call i32 @__ochre_group_y()
  %size = call i32 @__ochre_local_size_y()
  %id = call i32 @__ochre_local_id_y()
  %r = call i64 @item(i32 %group, i32 %size, i32 %id)
  ret i64 %r
}

declare i32 @__ochre_group_z()
declare i32 @__ochre_local_size_z()
declare i32 @__ochre_local_id_z()

define i64 @__ochre_item_z() {
  %group = call i32 @__ochre_group_z()
  %size = call i32 @__ochre_local_size_z()
  %id = call i32 @__ochre_local_id_z()
  %r = call i64 @item(i32 %group, i32 %size, i32 %id)
  ret i64 %r
}

define internal i64 @item(i32 %group, i32 %size, i32 %id) {
  %group.64 = zext i32 %group to i64
  %size.64 = zext i32 %size to i64
  %id.64 = zext i32 %id to i64
  %first = mul nuw nsw i64 %group.64, %size.64
  %r = add nuw nsw i64 %first, %id.64
  ret i64 %r
}

define zeroext i1 @__ochre_has_approximations() { ret i1 true }

define float @__ochre_sin(float %x) {
  %r = call afn float @llvm.sin.f32(float %x)
  ret float %r
}

define float @__ochre_cos(float %x) {
  %r = call afn float @llvm.cos.f32(float %x)
  ret float %r
}

define zeroext i1 @__ochre_has_double_rsqrt() { ret i1 true }
define zeroext i1 @__ochre_has_own_nans() { ret i1 true }

define i64 @__ochre_device_clock() {
  %r = call i64 @llvm.readsteadycounter()
  ret i64 %r
}
