; The reductions of `target.h`, from sm_80 on.

define zeroext i1 @__ochre_has_reductions() { ret i1 true }

define i32 @__ochre_reduce(i64 %members, i32 %word, i32 %reduction) alwaysinline convergent {
  %warp = trunc i64 %members to i32
  switch i32 %reduction, label %add [
    i32 1, label %min  i32 2, label %max  i32 3, label %umin  i32 4, label %umax
    i32 5, label %and  i32 6, label %or  i32 7, label %xor
  ]
add:
  %r.add = call i32 @llvm.nvvm.redux.sync.add(i32 %word, i32 %warp)
  ret i32 %r.add
min:
  %r.min = call i32 @llvm.nvvm.redux.sync.min(i32 %word, i32 %warp)
  ret i32 %r.min
max:
  %r.max = call i32 @llvm.nvvm.redux.sync.max(i32 %word, i32 %warp)
  ret i32 %r.max
umin:
  %r.umin = call i32 @llvm.nvvm.redux.sync.umin(i32 %word, i32 %warp)
  ret i32 %r.umin
umax:
  %r.umax = call i32 @llvm.nvvm.redux.sync.umax(i32 %word, i32 %warp)
  ret i32 %r.umax
and:
  %r.and = call i32 @llvm.nvvm.redux.sync.and(i32 %word, i32 %warp)
  ret i32 %r.and
or:
  %r.or = call i32 @llvm.nvvm.redux.sync.or(i32 %word, i32 %warp)
  ret i32 %r.or
xor:
  %r.xor = call i32 @llvm.nvvm.redux.sync.xor(i32 %word, i32 %warp)
  ret i32 %r.xor
}
