; Any control flow becomes nested `if`s and loops. `src/host/vectorize/tests.rs` explains the comments.

define void @else_is_a_second_if(ITEM) {
  ; has 1 [if()if()]
  %low = icmp ult i32 %id, %n
  br i1 %low, label %then, label %else
then:
  store i32 1, ptr addrspace(1) %p
  ret void
else:
  store i32 2, ptr addrspace(1) %p
  ret void
}

define void @a_break_joins_the_latch(ITEM) {
  ; has 1 [loop(if())]
  br label %head
head:
  %i = phi i32 [ 0, %0 ], [ %next, %rest ]
  %found = icmp eq i32 %i, %id
  br i1 %found, label %end, label %rest
rest:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %head, label %end
end:
  ret void
}

define void @a_jump_into_a_loop_leaves_one_loop(ITEM) {
  ; has 1 [if()if()loop(if(if())if())]
  %low = icmp ult i32 %id, %n
  br i1 %low, label %first, label %second
first:
  store i32 1, ptr addrspace(1) %p
  br label %second
second:
  %again = load i1, ptr addrspace(1) %p
  br i1 %again, label %first, label %end
end:
  ret void
}
