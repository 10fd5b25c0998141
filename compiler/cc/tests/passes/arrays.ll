; The interleaving of private arrays. `src/host/vectorize/tests.rs` explains the comments.

define i32 @whole_elements_of_one_size(ITEM) {
  ; has 1 alloca [5 x [16 x [4 x i8]]]
  ; has 1 , i64 192
  %array = alloca [5 x i32]
  %third = getelementptr i32, ptr %array, i64 3
  store i32 %id, ptr %third
  %first = load i32, ptr %array
  ret i32 %first
}

define i8 @two_sizes_keep_the_layout(ITEM) {
  ; has 1 alloca [5 x i32]
  %array = alloca [5 x i32]
  store i32 %id, ptr %array
  %byte = load i8, ptr %array
  ret i8 %byte
}

define void @an_address_that_escapes_keeps_the_layout(ITEM) {
  ; has 1 alloca [5 x i32]
  %array = alloca [5 x i32]
  store i32 %id, ptr %array
  store ptr %array, ptr addrspace(1) %p
  ret void
}

define i32 @a_volatile_clear_is_kept(ITEM) {
  ; has 1 alloca [5 x i32]
  ; has 1 i1 true)
  %array = alloca [5 x i32]
  call void @llvm.memset.p0.i64(ptr %array, i8 0, i64 20, i1 true)
  %first = load volatile i32, ptr %array
  ret i32 %first
}
