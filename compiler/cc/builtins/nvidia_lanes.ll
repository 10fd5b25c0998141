; The sub-group primitives of `target.h`, on warps.

define i32 @__ochre_lane() {
  %r = call range(i32 0, 32) i32 @llvm.nvvm.read.ptx.sreg.laneid()
  ret i32 %r
}

define i64 @__ochre_active_mask() convergent {
  %bits = call i32 @llvm.nvvm.activemask()
  %r = zext i32 %bits to i64
  ret i64 %r
}

define i64 @__ochre_ballot(i64 %members, i1 zeroext %vote) convergent {
  %warp = trunc i64 %members to i32
  %bits = call i32 @llvm.nvvm.vote.ballot.sync(i32 %warp, i1 %vote)
  %r = zext i32 %bits to i64
  ret i64 %r
}

define i32 @__ochre_shuffle(i64 %members, i32 %word, i32 %lane) convergent {
  %warp = trunc i64 %members to i32
  %r = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %warp, i32 %word, i32 %lane, i32 31)
  ret i32 %r
}

define i32 @__ochre_shuffle_xor(i64 %members, i32 %word, i32 %mask) convergent {
  %warp = trunc i64 %members to i32
  %r = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 %warp, i32 %word, i32 %mask, i32 31)
  ret i32 %r
}

define void @__ochre_lane_barrier() convergent {
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  ret void
}

define zeroext i1 @__ochre_has_reductions() { ret i1 false }
define i32 @__ochre_reduce(i64 %members, i32 %word, i32 %reduction) { unreachable }
