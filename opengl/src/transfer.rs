//! Copies between an object and host memory.
//!
//! A buffer's bytes pass through a temporary buffer, because its own flags may forbid maps and updates. A renderbuffer is
//! written by a blit from a temporary texture, because OpenGL has no other way.

use std::ptr;

use crate::constants::*;
use crate::functions::Gl;
use crate::object::binding_of;
use crate::{Address, Name, Object, PixelFormat, Result, SharedContext};

impl SharedContext {
    /// Copies an object's bytes to host memory.
    ///
    /// # Safety
    /// [`Object::len`] bytes at `to` are writable, and nothing else uses them.
    pub unsafe fn read(&self, object: Object, to: Address) -> Result<()> {
        self.with_unchanged(object, move |gl| {
            let to = ptr::with_exposed_provenance_mut(to);
            // SAFETY: the caller's promise, and the object has the size that it had.
            unsafe {
                match (object.storage, object.pixels) {
                    (Name::Buffer(buffer), _) => gl.read_buffer(buffer, object.len, to),
                    (name, Some((format, extent))) => gl.read_pixels(name, format, extent, to),
                    (_, None) => {}
                }
            }
        })
    }

    /// Replaces an object's bytes with those in host memory.
    ///
    /// # Safety
    /// [`Object::len`] bytes at `from` are readable.
    pub unsafe fn write(&self, object: Object, from: Address) -> Result<()> {
        self.with_unchanged(object, move |gl| {
            let from = ptr::with_exposed_provenance(from);
            // SAFETY: the caller's promise, and the object has the size that it had.
            unsafe {
                match (object.storage, object.pixels) {
                    (Name::Buffer(buffer), _) => gl.write_buffer(buffer, object.len, from),
                    (name, Some((format, extent))) => {
                        gl.write_pixels(name, format, extent.map(|n| n as i32), from)
                    }
                    (_, None) => {}
                }
            }
        })
    }

    fn with_unchanged(&self, object: Object, copy: impl FnOnce(&Gl) + Send + 'static) -> Result<()> {
        self.run(move |gl| {
            if gl.describe(object.name) != Ok(object) {
                return Err(format!("{:?} has been deleted or redefined since it was shared", object.name));
            }
            copy(gl);
            gl.finish()
        })
    }
}

/// The caller of each of these is the context's thread, and guarantees the bytes at the pointer.
impl Gl {
    unsafe fn read_buffer(&self, buffer: u32, len: usize, to: *mut u8) {
        // SAFETY: the caller's promise. A mapping has the length that was asked for, and ends with its buffer.
        unsafe {
            with_temporary(self.glGenBuffers, self.glDeleteBuffers, |temporary| {
                (self.glBindBuffer)(COPY_WRITE_BUFFER, temporary);
                (self.glBufferData)(COPY_WRITE_BUFFER, len as isize, ptr::null(), STREAM_READ);
                (self.glBindBuffer)(COPY_READ_BUFFER, buffer);
                (self.glCopyBufferSubData)(COPY_READ_BUFFER, COPY_WRITE_BUFFER, 0, 0, len as isize);
                (self.glBindBuffer)(COPY_READ_BUFFER, 0);
                let mapped = (self.glMapBufferRange)(COPY_WRITE_BUFFER, 0, len as isize, MAP_READ_BIT);
                if !mapped.is_null() {
                    to.copy_from_nonoverlapping(mapped, len);
                }
            });
        }
    }

    unsafe fn write_buffer(&self, buffer: u32, len: usize, from: *const u8) {
        // SAFETY: the caller's promise.
        unsafe {
            with_temporary(self.glGenBuffers, self.glDeleteBuffers, |temporary| {
                (self.glBindBuffer)(COPY_READ_BUFFER, temporary);
                (self.glBufferData)(COPY_READ_BUFFER, len as isize, from, STREAM_DRAW);
                (self.glBindBuffer)(COPY_WRITE_BUFFER, buffer);
                (self.glCopyBufferSubData)(COPY_READ_BUFFER, COPY_WRITE_BUFFER, 0, 0, len as isize);
                (self.glBindBuffer)(COPY_WRITE_BUFFER, 0);
            });
        }
    }

    unsafe fn read_pixels(
        &self,
        image: Name,
        format: PixelFormat,
        [width, height, depth]: [usize; 3],
        to: *mut u8,
    ) {
        let (layout, ty) = format.transfer;
        // SAFETY: the caller's promise.
        unsafe {
            // OpenGL ES reads pixels only from a framebuffer.
            if let (Name::Texture { name, target, level }, false) = (image, self.is_embedded()) {
                (self.glBindTexture)(binding_of(target), name);
                (self.glGetTexImage)(target, level, layout, ty, to);
                return (self.glBindTexture)(binding_of(target), 0);
            }
            for layer in 0..depth {
                self.with_framebuffer(READ_FRAMEBUFFER, image, layer as i32, || {
                    (self.glReadPixels)(
                        0,
                        0,
                        width as i32,
                        height as i32,
                        layout,
                        ty,
                        to.add(layer * width * height * format.size),
                    );
                });
            }
        }
    }

    unsafe fn write_pixels(
        &self,
        image: Name,
        format: PixelFormat,
        [width, height, depth]: [i32; 3],
        from: *const u8,
    ) {
        let (layout, ty) = format.transfer;
        // SAFETY: the caller's promise.
        unsafe {
            if let Name::Texture { name, target, level } = image {
                (self.glBindTexture)(binding_of(target), name);
                match target {
                    TEXTURE_1D => (self.glTexSubImage1D)(target, level, 0, width, layout, ty, from),
                    TEXTURE_3D | TEXTURE_2D_ARRAY => {
                        (self.glTexSubImage3D)(target, level, 0, 0, 0, width, height, depth, layout, ty, from)
                    }
                    _ => (self.glTexSubImage2D)(target, level, 0, 0, width, height, layout, ty, from),
                }
                return (self.glBindTexture)(binding_of(target), 0);
            }
            with_temporary(self.glGenTextures, self.glDeleteTextures, |name| {
                (self.glBindTexture)(TEXTURE_2D, name);
                (self.glTexImage2D)(TEXTURE_2D, 0, format.internal, width, height, 0, layout, ty, from);
                let blit = || {
                    (self.glBlitFramebuffer)(
                        0,
                        0,
                        width,
                        height,
                        0,
                        0,
                        width,
                        height,
                        COLOR_BUFFER_BIT,
                        NEAREST,
                    )
                };
                self.with_framebuffer(
                    READ_FRAMEBUFFER,
                    Name::Texture { name, target: TEXTURE_2D, level: 0 },
                    0,
                    || {
                        self.with_framebuffer(DRAW_FRAMEBUFFER, image, 0, blit);
                    },
                );
            });
        }
    }

    /// Calls `body` while one layer of an image is the framebuffer for this `role`.
    fn with_framebuffer(&self, role: u32, image: Name, layer: i32, body: impl FnOnce()) {
        // SAFETY: the context is current, and OpenGL checks the names.
        unsafe {
            with_temporary(self.glGenFramebuffers, self.glDeleteFramebuffers, |framebuffer| {
                (self.glBindFramebuffer)(role, framebuffer);
                match image {
                    Name::Texture { name, target: TEXTURE_3D | TEXTURE_2D_ARRAY, level } => {
                        (self.glFramebufferTextureLayer)(role, COLOR_ATTACHMENT0, name, level, layer);
                    }
                    Name::Texture { name, target, level } => {
                        (self.glFramebufferTexture2D)(role, COLOR_ATTACHMENT0, target, name, level)
                    }
                    Name::Renderbuffer(name) | Name::Buffer(name) => {
                        (self.glFramebufferRenderbuffer)(role, COLOR_ATTACHMENT0, RENDERBUFFER, name)
                    }
                }
                body();
            });
        }
    }
}

/// Calls `body` with the name of a new object.
///
/// # Safety
/// The two are OpenGL's functions for one kind of object, and a context is current.
unsafe fn with_temporary(
    generate: unsafe extern "C" fn(i32, *mut u32),
    delete: unsafe extern "C" fn(i32, *const u32),
    body: impl FnOnce(u32),
) {
    let mut name = 0;
    // SAFETY: the caller's promise, and there is room for one name.
    unsafe { generate(1, &mut name) };
    body(name);
    // SAFETY: as above.
    unsafe { delete(1, &name) };
}
