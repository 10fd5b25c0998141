; The sub-group primitives of `target.h`, for a work-item that is alone in its sub-group.

define i32 @__ochre_lanes() { ret i32 1 }
define i32 @__ochre_lane() { ret i32 0 }
define i32 @__ochre_enqueued_lanes() { ret i32 1 }
define i64 @__ochre_running() { ret i64 1 }

define i64 @__ochre_ballot(i64 %members, i1 zeroext %vote) {
  %r = zext i1 %vote to i64
  ret i64 %r
}

define i32 @__ochre_shuffle(i64 %members, i32 %word, i32 %lane) { ret i32 %word }
define i32 @__ochre_shuffle_xor(i64 %members, i32 %word, i32 %mask) { ret i32 %word }
define void @__ochre_lane_barrier() { ret void }
