//! Finding out what one of the application's objects is.

use opencl_sys::*;

use crate::constants::*;
use crate::functions::Gl;
use crate::{PixelFormat, SharedContext};

/// How the application names an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    /// A buffer.
    Buffer(u32),
    /// One level of a texture.
    Texture {
        /// The texture's own name.
        name: u32,
        /// Its target or, for a cube map, that of one face.
        target: u32,
        /// The mipmap level.
        level: i32,
    },
    /// A renderbuffer.
    Renderbuffer(u32),
}

/// An object that can be shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object {
    /// What the application has named.
    pub name: Name,
    /// What holds the bytes. For a buffer texture that is its buffer.
    pub storage: Name,
    /// The bytes, with no gaps between rows.
    pub len: usize,
    /// The format and the extent, unless it is a plain buffer. An array's layers take the place of its next dimension.
    pub pixels: Option<(PixelFormat, [usize; 3])>,
}

/// An object, or OpenCL's error code and the reason why it cannot be shared.
pub type Description = Result<Object, (cl_int, String)>;

impl SharedContext {
    /// Looks at an object as it is now.
    pub fn describe(&self, name: Name) -> Description {
        self.finish_current();
        self.run(move |gl| Ok(gl.describe(name))).map_err(|reason| (CL_OUT_OF_RESOURCES, reason))?
    }
}

/// The target that a texture is bound to, given that of one of its images.
pub(crate) fn binding_of(target: u32) -> u32 {
    if (TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z).contains(&target) {
        TEXTURE_CUBE_MAP
    } else {
        target
    }
}

fn invalid(name: Name, why: &str) -> Description {
    Err((CL_INVALID_GL_OBJECT, format!("{name:?} {why}")))
}

/// Only the context's thread calls these.
impl Gl {
    pub(crate) fn describe(&self, name: Name) -> Description {
        let description = match name {
            Name::Buffer(buffer) => self.describe_buffer(buffer),
            Name::Texture { name: texture, target, level } => self.describe_texture(texture, target, level),
            Name::Renderbuffer(renderbuffer) => self.describe_renderbuffer(renderbuffer),
        };
        _ = self.check();
        description
            .and_then(|object| if object.len > 0 { Ok(object) } else { invalid(name, "has no storage") })
    }

    fn describe_buffer(&self, buffer: u32) -> Description {
        let (name, mut len) = (Name::Buffer(buffer), 0);
        // SAFETY: the context is current, and the query has one result.
        unsafe {
            if (self.glIsBuffer)(buffer) == 0 {
                return invalid(name, "does not exist");
            }
            (self.glBindBuffer)(COPY_READ_BUFFER, buffer);
            (self.glGetBufferParameteri64v)(COPY_READ_BUFFER, BUFFER_SIZE, &mut len);
            (self.glBindBuffer)(COPY_READ_BUFFER, 0);
        }
        Ok(Object { name, storage: name, len: len as usize, pixels: None })
    }

    fn describe_texture(&self, texture: u32, target: u32, level: i32) -> Description {
        let name = Name::Texture { name: texture, target, level };
        // SAFETY: the context is current, and each query has one result.
        let [width, height, depth, internal, buffer, offset] = unsafe {
            if (self.glIsTexture)(texture) == 0 {
                return invalid(name, "does not exist");
            }
            (self.glBindTexture)(binding_of(target), texture);
            if self.check().is_err() {
                return invalid(name, "has another target");
            }
            let queries = [
                TEXTURE_WIDTH,
                TEXTURE_HEIGHT,
                TEXTURE_DEPTH,
                TEXTURE_INTERNAL_FORMAT,
                TEXTURE_BUFFER_DATA_STORE_BINDING,
                TEXTURE_BUFFER_OFFSET,
            ];
            let answers = queries.map(|query| {
                let mut answer = 0;
                (self.glGetTexLevelParameteriv)(target, level, query, &mut answer);
                answer as u32
            });
            (self.glBindTexture)(binding_of(target), 0);
            answers
        };
        match (width, level) {
            (0, 0) => invalid(name, "has no image"),
            (0, _) => Err((CL_INVALID_MIP_LEVEL, format!("{name:?} has no such level"))),
            _ if target != TEXTURE_BUFFER => {
                with_pixels(name, internal, [width, height.max(1), depth.max(1)])
            }
            _ if offset != 0 => invalid(name, "does not start where its buffer does"),
            _ => Ok(Object { storage: Name::Buffer(buffer), ..with_pixels(name, internal, [width, 1, 1])? }),
        }
    }

    fn describe_renderbuffer(&self, renderbuffer: u32) -> Description {
        let name = Name::Renderbuffer(renderbuffer);
        // SAFETY: the context is current, and each query has one result.
        let [width, height, internal, samples] = unsafe {
            if (self.glIsRenderbuffer)(renderbuffer) == 0 {
                return invalid(name, "does not exist");
            }
            (self.glBindRenderbuffer)(RENDERBUFFER, renderbuffer);
            let answers =
                [RENDERBUFFER_WIDTH, RENDERBUFFER_HEIGHT, RENDERBUFFER_INTERNAL_FORMAT, RENDERBUFFER_SAMPLES]
                    .map(|query| {
                        let mut answer = 0;
                        (self.glGetRenderbufferParameteriv)(RENDERBUFFER, query, &mut answer);
                        answer as u32
                    });
            (self.glBindRenderbuffer)(RENDERBUFFER, 0);
            answers
        };
        match (width, samples) {
            (0, _) => invalid(name, "has no storage"),
            (_, 0) => with_pixels(name, internal, [width, height, 1]),
            _ => Err((CL_INVALID_OPERATION, format!("{name:?} is multisampled"))),
        }
    }
}

fn with_pixels(name: Name, internal: u32, extent: [u32; 3]) -> Description {
    let unknown =
        || (CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, format!("OpenCL lacks the format {internal:#x} of {name:?}"));
    let (format, extent) =
        (PixelFormat::of(internal).ok_or_else(unknown)?, extent.map(|length| length as usize));
    Ok(Object {
        name,
        storage: name,
        len: format.size * extent.iter().product::<usize>(),
        pixels: Some((format, extent)),
    })
}
