//! Graphics interoperation. The stand-in drives no display, so it refuses all of it, as a GPU does whose OpenGL runs elsewhere.

use crate::call::{Scope, code};

macro_rules! refusals {
    ($($name:ident)*) => {
        functions! {
            $(fn $name() in Scope::Current, with _ => { Err(code::INVALID_VALUE)? })*
        }
    };
}

refusals! {
    cuGraphicsGLRegisterBuffer cuGraphicsGLRegisterImage cuGraphicsUnregisterResource cuGraphicsMapResources
    cuGraphicsUnmapResources cuGraphicsResourceGetMappedPointer_v2 cuGraphicsSubResourceGetMappedArray cuMemcpy3DAsync_v2
}
