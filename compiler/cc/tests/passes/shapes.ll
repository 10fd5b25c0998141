; How values differ over 16 lanes. `src/host/vectorize/tests.rs` explains the comments.

define void @arithmetic(ITEM) {
  %start = mul i32 %y, %row                                  ; uniform
  %index = add i32 %start, %id                               ; linear 1
  %triple = mul i32 %index, 3                                ; linear 3
  %back = sub i32 %n, %triple                                ; linear -3
  %eight = shl i32 %id, 3                                    ; linear 8
  %two = lshr i32 %eight, 2                                  ; linear 2
  %half = lshr i32 %id, 1                                    ; varying
  %low = and i32 %id, 255                                    ; linear 1
  %few = and i32 %id, 7                                      ; varying
  %long = sext i32 %index to i64                             ; linear 1
  %at = getelementptr float, ptr addrspace(1) %p, i64 %long  ; linear 4
  %own = load i32, ptr addrspace(1) %at                      ; varying
  %same = load i32, ptr addrspace(1) %p                      ; uniform
  %count = atomicrmw add ptr addrspace(1) %p, i32 1 monotonic ; varying
  ret void
}

define void @speculation(ITEM) {
  %scaled = mul i32 %id, %n                                  ; speculative 1
  %square = mul i32 %id, %id                                 ; varying
  %clamped = call i32 @llvm.smin.i32(i32 %id, i32 %n)        ; speculative 1
  %line = udiv i32 %id, %n                                   ; speculative 0
  %column = urem i32 %id, %n                                 ; speculative 1
  %start = mul i32 %line, %row                               ; speculative 0
  %index = add i32 %start, %column                           ; speculative 1
  %third = udiv i32 %id, 3                                   ; varying
  %block = lshr i32 %id, 4                                   ; speculative 0
  %edge = icmp eq i32 %id, 0                                 ; varying
  %step = select i1 %edge, i32 0, i32 -1                     ; speculative 0
  %chosen = select i1 %edge, i32 %n, i32 %id                 ; speculative 1
  ret void
}

define void @branches(ITEM) {
  %low = icmp ult i32 %id, %n                                ; varying
  br i1 %low, label %then, label %join
then:
  %inner = add i32 %n, 1                                     ; uniform
  br label %join
join:
  %mixed = phi i32 [ %inner, %then ], [ %n, %0 ]             ; varying
  %one_sided = phi i32 [ %inner, %then ], [ poison, %0 ]     ; uniform
  ret void
}

define void @loops(ITEM) {
  br label %loop
loop:
  %round = phi i32 [ 0, %0 ], [ %rounds, %loop ]             ; uniform
  %index = phi i32 [ %id, %0 ], [ %next, %loop ]             ; linear 1
  %sum = phi i32 [ 0, %0 ], [ %total, %loop ]                ; varying
  %rounds = add i32 %round, 1                                ; uniform
  %next = add i32 %index, %row                               ; linear 1
  %total = add i32 %sum, %index                              ; varying
  %more = icmp ult i32 %next, %n                             ; varying
  br i1 %more, label %loop, label %end
end:
  %taken = phi i32 [ %rounds, %loop ]                        ; varying
  ret void
}
