; A store to one address space leaves the others as they were, but a generic pointer may point into any.

define i32 @a_local_store_keeps_a_global_value(ITEM) {
  ; has 1 ret i32 %n
  store i32 %n, ptr addrspace(1) %p
  store i32 0, ptr addrspace(3) %local
  %again = load i32, ptr addrspace(1) %p
  ret i32 %again
}

define i32 @a_generic_store_may_change_a_local_value(ITEM) {
  ; has 1 ret i32 %again
  store i32 %n, ptr addrspace(3) %local
  store i32 0, ptr %arguments
  %again = load i32, ptr addrspace(3) %local
  ret i32 %again
}

define i32 @a_global_store_may_change_what_a_constant_pointer_reads(ITEM, ptr addrspace(4) %table) {
  ; has 2 = load
  %first = load i32, ptr addrspace(4) %table
  store i32 %n, ptr addrspace(1) %p
  %again = load i32, ptr addrspace(4) %table
  %sum = add i32 %first, %again
  ret i32 %sum
}
