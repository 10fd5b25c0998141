; The choice of how many lanes. `src/host/vectorize/tests.rs` explains the comments.

define void @a_short_steady_loop_wants_more(ITEM) {
  ; has 1 16 lanes, more: true, scalar clone: false, streams: false
  %x = uitofp i32 %id to float
  br label %loop
loop:
  %i = phi i32 [ 0, %0 ], [ %next, %loop ]
  %product = phi float [ %x, %0 ], [ %grown, %loop ]
  %grown = fmul float %product, %x
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

define void @a_gather_is_in_doubt(ITEM) {
  ; has 1 16 lanes, more: false, scalar clone: true, streams: false
  %index = mul i64 %item, %item
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %index
  %word = load i32, ptr addrspace(1) %at
  ret void
}

define void @loose_arithmetic_is_never_in_doubt(ITEM) {
  ; has 1 scalar clone: false
  %index = mul i64 %item, %item
  %at = getelementptr float, ptr addrspace(1) %p, i64 %index
  %number = load float, ptr addrspace(1) %at
  %twice = fadd reassoc float %number, %number
  ret void
}

define void @wide_vectors_get_fewer(ITEM) {
  ; has 1 4 lanes
  ; has 1 streams: true
  %at = getelementptr <16 x float>, ptr addrspace(1) %p, i64 %item
  %vector = load <16 x float>, ptr addrspace(1) %at
  %twice = fadd <16 x float> %vector, %vector
  ret void
}

define void @large_arrays_get_none(ITEM) {
  ; has 1 private arrays are too large
  %array = alloca [9000 x i8]
  ret void
}
