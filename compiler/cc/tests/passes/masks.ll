; Masks that stay as wide as the values compared. `src/host/vectorize/tests.rs` explains the comments.

define <8 x i64> @a_loop_carries_whole_words(<8 x i64> %start) {
  ; has 0 phi <8 x i1>
  ; has 0 and <8 x i1>
  ; has 1 and <8 x i64>
  ; has 2 icmp slt <8 x i64>
  br label %loop
loop:
  %mask = phi <8 x i1> [ splat (i1 true), %0 ], [ %staying, %loop ]
  %value = phi <8 x i64> [ %start, %0 ], [ %kept, %loop ]
  %half = lshr <8 x i64> %value, splat (i64 1)
  %kept = select <8 x i1> %mask, <8 x i64> %half, <8 x i64> %value
  %large = icmp ugt <8 x i64> %half, splat (i64 9)
  %staying = and <8 x i1> %mask, %large
  %bits = bitcast <8 x i1> %staying to i8
  %any = icmp ne i8 %bits, 0
  br i1 %any, label %loop, label %end
end:
  ret <8 x i64> %kept
}

define <8 x float> @a_comparison_beside_its_user_is_left_alone(<8 x float> %a, <8 x float> %b) {
  ; has 0 sext
  %less = fcmp olt <8 x float> %a, %b
  %least = select <8 x i1> %less, <8 x float> %a, <8 x float> %b
  ret <8 x float> %least
}
