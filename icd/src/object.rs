//! Handles, and the objects behind them.
//!
//! A handle is the address of an [`Object`] in an `Arc`. Objects refer to each other with the `Arc`. The
//! application's references have a count of their own, which is the one that queries report. While that is
//! above 0, it holds one reference to the `Arc`. So an object that the application has released stays
//! usable, and can be retained again, for as long as another object refers to it.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use ochre_runtime::process;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_OUT_OF_RESOURCES, cl_int, cl_uint};

use crate::dispatch;
use crate::error::{Error, Result, entry, require};

/// What a handle can name.
pub trait Kind: Send + Sync + Sized {
    /// The C type of its handles.
    const NAME: &str;
    /// The code for a handle that is not of this kind.
    const INVALID: cl_int;
    /// What marks its objects. No other kind has the same.
    const TAG: cl_int = Self::INVALID;
    /// Whether it stays usable in a forked child.
    const SURVIVES_FORK: bool = false;
}

/// A kind that the application retains and releases.
pub trait Counted: Kind {
    /// The names of those two calls.
    const RETAIN: &str;
    const RELEASE: &str;

    /// Runs at each release by the application.
    fn released(&self) {}
}

/// One object's reference to another.
pub type Ref<T> = Arc<Object<T>>;

#[repr(C)]
struct Header {
    /// The ICD loader expects every object to start with a pointer to its dispatch table.
    dispatch: &'static cl_icd_dispatch,
    /// The kind's [`Kind::TAG`], or 0 once the object is gone.
    tag: cl_int,
    /// The [`process::generation`] that made the object.
    generation: u32,
    /// The application's references.
    references: AtomicU32,
}

impl Drop for Header {
    fn drop(&mut self) {
        // Until the memory is reused, a stale handle is rejected instead of followed.
        // SAFETY: this is a live field. The write is volatile only so that the compiler does not remove it.
        unsafe { (&raw mut self.tag).write_volatile(0) };
    }
}

#[repr(C)]
pub struct Object<T> {
    header: Header,
    body: T,
}

impl<T: Kind> Object<T> {
    /// Makes an object to which the application has no reference yet.
    #[inline]
    pub fn new(body: T) -> Ref<T> {
        Self::with_references(body, 0)
    }

    /// Makes an object, and returns the application's first reference to it.
    #[inline]
    pub fn publish(body: T) -> *mut c_void {
        Arc::into_raw(Self::with_references(body, 1)).cast_mut().cast()
    }

    #[inline]
    fn with_references(body: T, references: u32) -> Ref<T> {
        let header = Header {
            dispatch: &dispatch::TABLE,
            tag: T::TAG,
            generation: process::generation(),
            references: references.into(),
        };
        Arc::new(Self { header, body })
    }

    pub fn handle(&self) -> *mut c_void {
        (&raw const *self).cast_mut().cast()
    }

    /// The application's references.
    pub fn references(&self) -> cl_uint {
        self.header.references.load(Ordering::Relaxed)
    }

    /// Gives the application one more reference.
    pub fn retain(self: &Arc<Self>) -> *mut c_void {
        if self.header.references.fetch_add(1, Ordering::Relaxed) == 0 {
            // This is the reference to the `Arc` that `release` drops.
            std::mem::forget(self.clone());
        }
        Arc::as_ptr(self).cast_mut().cast()
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.body
    }
}

/// What the application passed as a handle of kind `T`: null, or any live OpenCL object.
#[repr(transparent)]
pub struct Handle<T>(*const Object<T>);

/// The object behind a [`Handle`], for as long as the call lasts.
pub struct Borrowed<'a, T> {
    object: ManuallyDrop<Ref<T>>,
    _handle: &'a Handle<T>,
}

impl<T> Deref for Borrowed<'_, T> {
    type Target = Ref<T>;

    fn deref(&self) -> &Ref<T> {
        &self.object
    }
}

impl<T: Kind> Handle<T> {
    /// # Safety
    /// `raw` is null, or an OpenCL object that outlives the result.
    pub unsafe fn from_raw(raw: *mut c_void) -> Self {
        Self(raw.cast())
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// The same handle, if it names an object of another kind that has the same C type.
    #[inline]
    pub fn of_kind<Other: Kind>(&self) -> Option<Handle<Other>> {
        self.header().filter(|header| header.tag == Other::TAG).map(|_| Handle(self.0.cast()))
    }

    #[inline]
    fn header(&self) -> Option<&Header> {
        // SAFETY: every vendor's objects start with a pointer to their dispatch table, and only
        // those with Ochre's are read any further.
        unsafe {
            let ours = !self.is_null()
                && self.0.is_aligned()
                && *self.0.cast::<*const cl_icd_dispatch>() == &dispatch::TABLE;
            ours.then(|| &*self.0.cast::<Header>())
        }
    }

    /// The object, if it is one of Ochre's and of the right kind.
    #[inline]
    pub fn get(&self) -> Result<Borrowed<'_, T>> {
        self.get_or(T::INVALID)
    }

    /// Like [`Self::get`], for the calls that give a bad handle another code.
    #[inline]
    pub fn get_or(&self, code: cl_int) -> Result<Borrowed<'_, T>> {
        require!(!self.is_null(), code, "a {} is null", T::NAME);
        let Some(header) = self.header().filter(|header| header.tag == T::TAG) else {
            return Err(Error::new(code, format_args!("{:p} is not a {} of this platform", self.0, T::NAME)));
        };
        let usable = T::SURVIVES_FORK || header.generation == process::generation();
        require!(usable, CL_OUT_OF_RESOURCES, "the {} was made before this process was forked", T::NAME);
        // SAFETY: the tag shows that this came from an `Arc<Object<T>>`. `ManuallyDrop` leaves its
        // count alone.
        Ok(Borrowed { object: ManuallyDrop::new(unsafe { Arc::from_raw(self.0) }), _handle: self })
    }
}

pub extern "C" fn retain<T: Counted>(handle: Handle<T>) -> cl_int {
    entry(T::RETAIN, || {
        handle.get()?.retain();
        Ok(())
    })
}

pub extern "C" fn release<T: Counted>(handle: Handle<T>) -> cl_int {
    entry(T::RELEASE, || {
        let object = handle.get()?;
        object.released();
        let references = &object.header.references;
        match references.fetch_update(Ordering::AcqRel, Ordering::Relaxed, |count| count.checked_sub(1)) {
            // That was the application's last reference, so its reference to the `Arc` is dropped.
            Ok(1) => drop(ManuallyDrop::into_inner(object.object)),
            Ok(_) => {}
            Err(_) => {
                return Err(Error::new(T::INVALID, format_args!("the {} is already released", T::NAME)));
            }
        }
        Ok(())
    })
}
