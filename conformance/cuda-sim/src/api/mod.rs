//! The driver's functions. They are written from `cuda.h`, and share no definition with the agent.

#![allow(non_snake_case, reason = "these are the driver's own names")]

use std::ffi::c_void;

/// Defines and exports functions, and a `find` that looks them up. One with `in` goes through
/// [`call`](crate::call::call) with that scope, and its body gets the GPU's state.
macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(in $scope:expr, with $gpu:pat_param)? => $body:block)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($parameter: $type),*) -> $crate::call::Code {
                functions!(@body $name, $body $(, $scope, $gpu)?)
            }
        )*

        pub(super) fn find(name: &str) -> Option<*const std::ffi::c_void> {
            match name {
                $(stringify!($name) => Some($name as _),)*
                _ => None,
            }
        }
    };
    (@body $name:ident, $body:block) => {{
        $body;
        0
    }};
    (@body $name:ident, $body:block, $scope:expr, $gpu:pat_param) => {
        $crate::call::call(stringify!($name), $scope, |$gpu| {
            $body;
            Ok(())
        })
    };
}

mod device;
mod graphics;
mod kernel;
mod memory;
mod sharing;
mod stream;
mod texture;

/// The address of the function with this name.
pub fn find(name: &str) -> Option<*const c_void> {
    [device::find, graphics::find, kernel::find, memory::find, sharing::find, stream::find, texture::find]
        .into_iter()
        .find_map(|find| find(name))
}
