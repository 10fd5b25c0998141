//! What all the `clGet*Info` calls have in common.

use std::ffi::c_void;
use std::ptr;

use ochre_compiler::support::Version;
use opencl_sys::*;

use crate::abi::Out;
use crate::error::{Error, Result, entry, require};
use crate::object::{Handle, Kind, Ref};

/// A kind with a plain `clGet*Info` call.
pub trait Query: Kind {
    /// That call's name.
    const QUERY: &str;

    fn query(object: &Ref<Self>, name: cl_uint, out: InfoOut) -> Result<()>;
}

pub unsafe extern "C" fn get_info<T: Query>(
    object: Handle<T>,
    name: cl_uint,
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application gives `capacity` bytes at `value`.
    let out = unsafe { InfoOut::new(capacity, value, size) };
    entry(T::QUERY, || T::query(&*object.get()?, name, out))
}

/// The last three parameters of a query: the size of the application's memory for the answer, that memory,
/// and where the answer's own size goes.
pub struct InfoOut {
    capacity: usize,
    value: *mut c_void,
    size: Out<usize>,
}

impl InfoOut {
    /// # Safety
    /// Unless it is null, `value` points to `capacity` writable bytes.
    pub unsafe fn new(capacity: usize, value: *mut c_void, size: Out<usize>) -> Self {
        Self { capacity, value, size }
    }

    /// Reports an answer of `len` bytes, and returns where to write them if the application wants them.
    pub fn reserve(self, len: usize) -> Result<Option<*mut u8>> {
        let Self { capacity, value, size } = self;
        require!(
            value.is_null() || capacity >= len,
            CL_INVALID_VALUE,
            "the answer has {len} bytes, not {capacity}"
        );
        size.set(len);
        Ok((!value.is_null()).then_some(value.cast()))
    }

    pub fn list<T: Copy>(self, items: &[T]) -> Result<()> {
        if let Some(destination) = self.reserve(size_of_val(items))? {
            // SAFETY: `reserve` found room for the items.
            unsafe { ptr::copy_nonoverlapping(items.as_ptr().cast(), destination, size_of_val(items)) };
        }
        Ok(())
    }

    pub fn put<T: Copy>(self, value: T) -> Result<()> {
        self.list(&[value])
    }

    pub fn handles<T: Kind>(self, objects: &[Ref<T>]) -> Result<()> {
        self.list(&objects.iter().map(|object| object.handle()).collect::<Vec<_>>())
    }

    pub fn flag(self, value: bool) -> Result<()> {
        self.put::<cl_bool>(value.into())
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Result<()> {
        let text = text.as_ref();
        if let Some(destination) = self.reserve(text.len() + 1)? {
            // SAFETY: `reserve` found room for the text and its NUL.
            unsafe {
                ptr::copy_nonoverlapping(text.as_ptr(), destination, text.len());
                destination.add(text.len()).write(0);
            }
        }
        Ok(())
    }

    /// Answers with the names, separated by spaces. Some programs have a fixed array for them, and ignore the
    /// error that it is too small. So such an array still gets as many whole names as fit.
    pub fn names<'a>(self, items: impl IntoIterator<Item = (&'a str, Version)>) -> Result<()> {
        let all = items.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" ");
        if let Some(fitting) = all.get(..self.capacity).and_then(|start| start.rsplit_once(' ')) {
            Self { size: Out::NOWHERE, ..self }.text(fitting.0)?;
        }
        self.text(all)
    }

    pub fn names_with_versions<'a>(self, items: impl IntoIterator<Item = (&'a str, Version)>) -> Result<()> {
        let items = items.into_iter().map(|(name, (major, minor, patch))| {
            let mut item = cl_name_version { version: make_version(major, minor, patch), name: [0; _] };
            item.name[..name.len()].copy_from_slice(name.as_bytes());
            item
        });
        self.list(&items.collect::<Vec<_>>())
    }
}

/// The answer to a query that the call does not have.
pub fn unknown(name: cl_uint) -> Result<()> {
    Err(Error::new(CL_INVALID_VALUE, format_args!("param_name {name:#x} is not a query of this call")))
}
