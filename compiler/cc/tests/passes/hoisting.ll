; Structurising keeps a phi's operand in its block. `src/host/vectorize/tests.rs` explains the comments.

define void @a_block_with_two_predecessors_gives_its_value_on_both_paths(ITEM) {
  ; has 1 [ %same,
  ; has 0 [ %same, %entry ]
entry:
  %low = icmp ult i32 %id, %n
  br i1 %low, label %outer, label %shared
outer:
  %own = trunc i32 %id to i8
  %odd = trunc i32 %id to i1
  br i1 %odd, label %inner, label %join
inner:
  %early = icmp ugt i32 %id, %row
  br i1 %early, label %end, label %shared
shared:
  %same = trunc i32 %n to i8
  br label %join
join:
  %either = phi i8 [ %own, %outer ], [ %same, %shared ]
  %at = getelementptr i8, ptr addrspace(1) %p, i64 %item
  store i8 %either, ptr addrspace(1) %at
  br label %end
end:
  ret void
}
