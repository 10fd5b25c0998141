; The forms that are undone before widening. `src/host/vectorize/tests.rs` explains the comments.

define void @copies_of_an_index_on_both_paths_are_merged(ITEM) {
  ; has 1 phi
  ; has 0 %same = phi
  %low = icmp ult i32 %id, %n
  br i1 %low, label %then, label %else
then:
  %long = zext i32 %y to i64
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %long
  %next = add nsw i32 %y, 1
  br label %join
else:
  %long_again = zext i32 %y to i64
  %at_again = getelementptr i32, ptr addrspace(1) %p, i64 %long_again
  %may_wrap = add i32 %y, 1
  br label %join
join:
  %same = phi ptr addrspace(1) [ %at, %then ], [ %at_again, %else ]
  %differs = phi i32 [ %next, %then ], [ %may_wrap, %else ]
  store i32 %differs, ptr addrspace(1) %same
  ret void
}

define void @loads_and_other_operands_are_not_copies(ITEM) {
  ; has 2 phi
  %low = icmp ult i32 %id, %n
  br i1 %low, label %then, label %else
then:
  %before = load i32, ptr addrspace(1) %p
  store i32 0, ptr addrspace(1) %p
  %of_y = add i32 %y, 1
  br label %join
else:
  %other = load i32, ptr addrspace(1) %p
  %of_z = add i32 %z, 1
  br label %join
join:
  %loaded = phi i32 [ %before, %then ], [ %other, %else ]
  %sum = phi i32 [ %of_y, %then ], [ %of_z, %else ]
  ret void
}
