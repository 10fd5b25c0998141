; The sub-group primitives of `target.h`, on wavefronts.

define i32 @__ochre_lane() {
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %r = call range(i32 0, 64) i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  ret i32 %r
}

define i64 @__ochre_active_mask() convergent {
  %r = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  ret i64 %r
}

define i64 @__ochre_ballot(i64 %members, i1 zeroext %vote) convergent {
  %r = call i64 @llvm.amdgcn.ballot.i64(i1 %vote)
  ret i64 %r
}

define i32 @__ochre_shuffle(i64 %members, i32 %word, i32 %lane) convergent {
  %address = shl i32 %lane, 2
  %r = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %word)
  ret i32 %r
}

define i32 @__ochre_shuffle_xor(i64 %members, i32 %word, i32 %mask) convergent {
  %own = call i32 @__ochre_lane()
  %lane = xor i32 %own, %mask
  %r = call i32 @__ochre_shuffle(i64 %members, i32 %word, i32 %lane)
  ret i32 %r
}

define void @__ochre_lane_barrier() convergent {
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  ret void
}

define zeroext i1 @__ochre_has_reductions() { ret i1 false }
define i32 @__ochre_reduce(i64 %members, i32 %word, i32 %reduction) { unreachable }
