; The parameters named `only` must get `noalias`, and no others.

define void @kernel(ptr addrspace(1) %buffer, ptr %unknown, i1 %which) {
  %a = alloca [8 x i32]
  %b = alloca [8 x i32]
  %stored = alloca [8 x i32]
  %chosen = alloca [8 x i32]
  %kept = alloca [8 x i32]
  %inside = getelementptr i32, ptr %a, i64 4
  store ptr %stored, ptr addrspace(1) %buffer
  %either = select i1 %which, ptr %chosen, ptr %unknown
  call void @two_arrays(ptr %inside, ptr %b, ptr addrspace(1) %buffer)
  call void @one_array_twice(ptr %a, ptr %inside)
  call void @not_at_every_call(ptr %a)
  call void @not_at_every_call(ptr %unknown)
  call void @copied(ptr %stored, ptr %chosen, ptr %either, ptr %kept)
  ret void
}

define void @handed_on(ptr captures(none) %only, ptr addrspace(1) captures(none) %buffer) {
  ret void
}

define void @two_arrays(ptr captures(none) %only, ptr captures(none) %only.too, ptr addrspace(1) captures(none) %buffer) {
  call void @handed_on(ptr %only, ptr addrspace(1) %buffer)
  ret void
}

define void @one_array_twice(ptr captures(none) %start, ptr captures(none) %middle) {
  ret void
}

define void @not_at_every_call(ptr captures(none) %array) {
  ret void
}

define void @copied(ptr captures(none) %stored, ptr captures(none) %chosen, ptr captures(none) %either, ptr %kept) {
  ret void
}
