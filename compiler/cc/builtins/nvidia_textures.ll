; The textures of `target.h`. LLVM takes its own intrinsics for these to write memory, so they are assembly.

define zeroext i1 @__ochre_has_textures() { ret i1 true }

define <4 x float> @__ochre_fetch_floats(i32 %texture, i32 %index) {
  %handle = zext i32 %texture to i64
  %all = call { float, float, float, float } asm "tex.1d.v4.f32.s32 {$0, $1, $2, $3}, [$4, {$5}];",
    "=f,=f,=f,=f,l,r"(i64 %handle, i32 %index) #0
  %r = extractvalue { float, float, float, float } %all, 0
  %g = extractvalue { float, float, float, float } %all, 1
  %b = extractvalue { float, float, float, float } %all, 2
  %a = extractvalue { float, float, float, float } %all, 3
  %one = insertelement <4 x float> poison, float %r, i32 0
  %two = insertelement <4 x float> %one, float %g, i32 1
  %three = insertelement <4 x float> %two, float %b, i32 2
  %four = insertelement <4 x float> %three, float %a, i32 3
  ret <4 x float> %four
}

define <4 x i32> @__ochre_fetch_integers(i32 %texture, i32 %index) {
  %handle = zext i32 %texture to i64
  %all = call { i32, i32, i32, i32 } asm "tex.1d.v4.u32.s32 {$0, $1, $2, $3}, [$4, {$5}];",
    "=r,=r,=r,=r,l,r"(i64 %handle, i32 %index) #0
  %r = extractvalue { i32, i32, i32, i32 } %all, 0
  %g = extractvalue { i32, i32, i32, i32 } %all, 1
  %b = extractvalue { i32, i32, i32, i32 } %all, 2
  %a = extractvalue { i32, i32, i32, i32 } %all, 3
  %one = insertelement <4 x i32> poison, i32 %r, i32 0
  %two = insertelement <4 x i32> %one, i32 %g, i32 1
  %three = insertelement <4 x i32> %two, i32 %b, i32 2
  %four = insertelement <4 x i32> %three, i32 %a, i32 3
  ret <4 x i32> %four
}

define <4 x float> @__ochre_filter(i32 %texture, float %x, float %y) {
  %handle = zext i32 %texture to i64
  %all = call { float, float, float, float } asm "tex.2d.v4.f32.f32 {$0, $1, $2, $3}, [$4, {$5, $6}];",
    "=f,=f,=f,=f,l,f,f"(i64 %handle, float %x, float %y) #0
  %r = extractvalue { float, float, float, float } %all, 0
  %g = extractvalue { float, float, float, float } %all, 1
  %b = extractvalue { float, float, float, float } %all, 2
  %a = extractvalue { float, float, float, float } %all, 3
  %one = insertelement <4 x float> poison, float %r, i32 0
  %two = insertelement <4 x float> %one, float %g, i32 1
  %three = insertelement <4 x float> %two, float %b, i32 2
  %four = insertelement <4 x float> %three, float %a, i32 3
  ret <4 x float> %four
}

; A read-only image does not change while the kernel runs.
attributes #0 = { memory(none) nosync nounwind willreturn }
