//! The pointers that applications pass, as types that say what they point to.

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

use opencl_sys::{
    CL_INVALID_PROPERTY, CL_INVALID_VALUE, cl_image_desc, cl_image_format, cl_int, cl_properties, cl_uint,
};

use crate::error::{Result, reject, require};
use crate::object::Handle;

/// Lets an entry point declare this type for a parameter that C declares as `Raw`.
///
/// # Safety
/// The C calling convention passes the two types in the same way.
pub unsafe trait Receives<Raw> {}

macro_rules! receives {
    ($(<$($parameter:ident)?> $ours:ty => $raw:ty;)*) => {$(
        // SAFETY: each pair is one type twice, or two thin pointers, perhaps in a transparent wrapper.
        unsafe impl<$($parameter)?> Receives<$raw> for $ours {}
    )*};
}

receives! {
    <T> T => T;
    <T> Handle<T> => *mut c_void;
    <T> *const Handle<T> => *const *mut c_void;
    <T> Out<T> => *mut T;
    <T> Properties<T> => *const T;
    <> Text => *const c_char;
    <> *const Text => *mut *const c_char;
    <> Option<&[usize; 3]> => *const usize;
    <> Option<&cl_image_format> => *const cl_image_format;
    <> Option<&cl_image_desc> => *const cl_image_desc;
    <> UserData => *mut c_void;
}

/// A pointer to three sizes, such as an origin or a region. It may be null.
pub type Triple<'a> = Option<&'a [usize; 3]>;

/// An output parameter: null, or where the application wants a result.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const NOWHERE: Self = Self(ptr::null_mut());

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn set(&self, value: T) {
        if self.is_wanted() {
            // SAFETY: only a C caller can make an `Out` that is not null, and it must pass a writable `T`.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

/// Null, or a C string.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the application's string lasts for the call, and so outlives `self`.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn string(&self) -> Option<String> {
        self.bytes().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }
}

/// Null, or names and values that end with the name 0.
#[repr(transparent)]
pub struct Properties<T>(*const T);

impl<T: Copy + Default + PartialEq> Properties<T> {
    /// The whole list with its final 0; empty for null.
    pub fn as_slice(&self) -> &[T] {
        if self.0.is_null() {
            return &[];
        }
        let mut end = 0;
        // SAFETY: the application ends the list with the name 0. Any other name is followed by a value
        // and another name.
        unsafe {
            while *self.0.add(end) != T::default() {
                end += 2;
            }
            slice::from_raw_parts(self.0, end + 1)
        }
    }

    /// The items before the first 0, for a list in which no value can be 0.
    pub fn until_zero(&self) -> &[T] {
        if self.0.is_null() {
            return &[];
        }
        // SAFETY: the application ends the list with 0.
        unsafe {
            slice::from_raw_parts(
                self.0,
                (0..).take_while(|&index| *self.0.add(index) != T::default()).count(),
            )
        }
    }

    /// The names and values. A name that comes twice gets `code`.
    pub fn pairs(&self, code: cl_int) -> Result<&[[T; 2]]> {
        let (pairs, _) = self.as_slice().as_chunks();
        for (index, [name, _]) in pairs.iter().enumerate() {
            require!(
                pairs[..index].iter().all(|[other, _]| other != name),
                code,
                "property {index} is a repeat"
            );
        }
        Ok(pairs)
    }
}

/// Properties of which some have a list for their value.
pub struct ListedProperties<'a> {
    /// Each name, with its one value or its list.
    pub items: Vec<(cl_properties, &'a [cl_properties])>,
    /// As in [`Properties::as_slice`].
    pub whole: &'a [cl_properties],
}

impl Properties<cl_properties> {
    /// Reads properties in which each of `list_names` is followed by values up to a 0. No name may come twice.
    pub fn with_lists(&self, list_names: &[cl_properties]) -> Result<ListedProperties<'_>> {
        let (mut items, mut end) = (Vec::new(), 0);
        if self.0.is_null() {
            return Ok(ListedProperties { items, whole: &[] });
        }
        // SAFETY: the application ends each list, and the whole, with 0. Any other name has one value.
        unsafe {
            while let name @ 1.. = *self.0.add(end) {
                require!(
                    items.iter().all(|&(other, _)| other != name),
                    CL_INVALID_PROPERTY,
                    "{name:#x} comes twice"
                );
                let (values, is_list) = (self.0.add(end + 1), list_names.contains(&name));
                let len =
                    if is_list { (0..).take_while(|&index| *values.add(index) != 0).count() } else { 1 };
                items.push((name, slice::from_raw_parts(values, len)));
                end += 1 + len + usize::from(is_list);
            }
            Ok(ListedProperties { items, whole: slice::from_raw_parts(self.0, end + 1) })
        }
    }
}

/// A pointer that Ochre only hands back to the application, and never dereferences.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct UserData(*mut c_void);

// SAFETY: the specification makes the application's callbacks responsible for their thread safety.
unsafe impl Send for UserData {}

impl UserData {
    pub fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    pub fn get(self) -> *mut c_void {
        self.0
    }

    /// Rejects data that comes without a callback to take it.
    pub fn require_callback<F>(self, callback: &Option<F>) -> Result<()> {
        require!(
            callback.is_some() || self.0.is_null(),
            CL_INVALID_VALUE,
            "user_data comes without a callback"
        );
        Ok(())
    }
}

/// An array and its count as the application passed them. The call decides what a mismatch means.
pub struct List<'a, T> {
    name: &'static str,
    /// None if just one of the pointer and the count is zero.
    items: Option<&'a [T]>,
}

impl<'a, T> List<'a, T> {
    /// # Safety
    /// Unless it is null, `first` points to `count` items that last for `'a`.
    #[inline]
    pub unsafe fn new(name: &'static str, count: cl_uint, first: *const T) -> Self {
        let items = match (count, first.is_null()) {
            (0, true) => Some(&[][..]),
            (0, false) | (_, true) => None,
            // SAFETY: `first` is not null, so the caller guarantees the items.
            _ => Some(unsafe { slice::from_raw_parts(first, count as usize) }),
        };
        Self { name, items }
    }

    /// The items, if any. A count that does not fit its pointer gets `code`.
    #[inline]
    pub fn optional(&self, code: cl_int) -> Result<&'a [T]> {
        match self.items {
            Some(items) => Ok(items),
            None => reject!(code, "just one of {} and its count is zero", self.name),
        }
    }

    /// The items of a list that may be null whatever its count.
    pub fn or_empty(&self) -> &'a [T] {
        self.items.unwrap_or_default()
    }

    /// The items, of which there must be at least one.
    pub fn required(&self) -> Result<&'a [T]> {
        match self.items {
            Some(items @ [_, ..]) => Ok(items),
            _ => reject!(CL_INVALID_VALUE, "{} is null or empty", self.name),
        }
    }
}

/// Hands out a list of handles, as `clGetPlatformIDs` and `clGetDeviceIDs` do.
///
/// # Safety
/// Unless it is null, `out` points to an array of `capacity` handles.
pub unsafe fn list_handles(
    handles: &[*mut c_void],
    capacity: cl_uint,
    out: *mut *mut c_void,
    count: Out<cl_uint>,
) -> Result<()> {
    require!(out.is_null() || capacity > 0, CL_INVALID_VALUE, "num_entries is 0");
    require!(!out.is_null() || count.is_wanted(), CL_INVALID_VALUE, "there is nowhere to put the answer");
    if !out.is_null() {
        // SAFETY: no more than `capacity` handles are written.
        unsafe { ptr::copy_nonoverlapping(handles.as_ptr(), out, handles.len().min(capacity as usize)) };
    }
    count.set(handles.len() as cl_uint);
    Ok(())
}
