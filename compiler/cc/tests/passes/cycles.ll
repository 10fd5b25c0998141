; Loops with several entries get one. `src/host/vectorize/tests.rs` explains the comments.

define void @a_branch_to_both_entries_of_a_loop_keeps_both_values(ITEM) {
  ; has 1 [ 1111,
  ; has 1 [ 2222,
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %low = icmp ult i32 %id, %n
  br i1 %low, label %first, label %second
first:
  %a = phi i32 [ %id, %0 ], [ 1111, %both ]
  store i32 %a, ptr addrspace(1) %at
  br label %middle
second:
  %b = phi i32 [ %id, %0 ], [ 2222, %both ]
  store i32 %b, ptr addrspace(1) %at
  br label %middle
middle:
  %again = load volatile i1, ptr addrspace(1) %p
  br i1 %again, label %both, label %end
both:
  %odd = trunc i32 %id to i1
  br i1 %odd, label %first, label %second
end:
  ret void
}
