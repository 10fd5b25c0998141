; The local sizes of `target.h`, worked out from `Implicit`. A dispatch has either full groups or only the last,
; short one. AMD's dispatch packet has the sizes too, but the GPU does not cache that.

declare ptr @__ochre_implicit()

; The fields that are used are `global_size`, `first_group` and `enqueued_local_size`.
%Implicit = type { [3 x i64], [3 x i64], [3 x i64], [3 x i64], [3 x i32] }

define internal i32 @local_size(i32 %axis) {
  %implicit = call ptr @__ochre_implicit()
  %global.at = getelementptr inbounds %Implicit, ptr %implicit, i32 0, i32 1, i32 %axis
  %first.at = getelementptr inbounds %Implicit, ptr %implicit, i32 0, i32 3, i32 %axis
  %full.at = getelementptr inbounds %Implicit, ptr %implicit, i32 0, i32 4, i32 %axis
  %global = load i64, ptr %global.at
  %first = load i64, ptr %first.at
  %full = load i32, ptr %full.at, !range !{i32 1, i32 1025}
  %full.64 = zext i32 %full to i64
  %before = mul i64 %first, %full.64
  %left = sub i64 %global, %before
  %size = call i64 @llvm.umin.i64(i64 %left, i64 %full.64)
  %r = trunc i64 %size to i32
  ret i32 %r
}

define i32 @__ochre_local_size_x() {
  %r = call i32 @local_size(i32 0)
  ret i32 %r
}

define i32 @__ochre_local_size_y() {
  %r = call i32 @local_size(i32 1)
  ret i32 %r
}

define i32 @__ochre_local_size_z() {
  %r = call i32 @local_size(i32 2)
  ret i32 %r
}
