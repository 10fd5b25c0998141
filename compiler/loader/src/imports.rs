//! The functions that LLVM calls where the CPU has no instruction for an operation, or in place of a loop.

macro_rules! imports {
    ($($name:ident)*) => {
        // Only the addresses are taken, so the signatures are left out.
        #[link(name = "m")]
        unsafe extern "C" {
            $(fn $name();)*
        }

        /// The address of the function called `name`, if kernels may call it.
        pub(crate) fn address(name: &str) -> Option<u64> {
            match name {
                $(stringify!($name) => Some($name as *const () as u64),)*
                _ => None,
            }
        }
    };
}

imports! {
    memcpy memmove memset memcmp bcmp strlen wcslen
    ceil ceilf floor floorf trunc truncf rint rintf nearbyint nearbyintf round roundf roundeven roundevenf
    fma fmaf fmax fmaxf fmin fminf fmod fmodf frexp frexpf ldexp ldexpf
    __extendhfsf2 __truncsfhf2 __truncdfhf2
    __divti3 __modti3 __udivti3 __umodti3
}
