; Volatile private variables in 16 lanes. `src/host/vectorize/tests.rs` explains the comments.

define void @a_volatile_index_still_gives_one_access(ITEM) {
  ; has 2 store volatile i64
  ; has 2 load volatile i64
  ; has 1 store <16 x i32>
  %variable = alloca i64
  store volatile i64 %item, ptr %variable
  %index = load volatile i64, ptr %variable
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %index
  store i32 %n, ptr addrspace(1) %at
  ret void
}

define void @arithmetic_is_not_reassociated_through_a_volatile(ITEM) {
  ; has 1 fadd
  ; has 1 fsub
  %variable = alloca float
  %at = getelementptr float, ptr addrspace(1) %p, i64 %item
  %small = load float, ptr addrspace(1) %at
  %sum = fadd fast float %small, 1024.0
  store volatile float %sum, ptr %variable
  %rounded = load volatile float, ptr %variable
  %back = fsub fast float %rounded, %small
  store float %back, ptr addrspace(1) %at
  ret void
}
