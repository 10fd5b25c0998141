//! The functions of libc through which ROCr finds the driver. Calls about anything else
//! go on to libc.

use std::collections::{BTreeMap, btree_set};
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use libc::{DIR, FILE, dirent, mode_t};
use ochre_os::Mutex;

use super::{drm, file, topology};
use crate::setup::SETUP;

/// Defines functions that take the place of libc's. A body that gives `None` leaves the call to libc.
macro_rules! hooks {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $type),*) -> $result {
            static NEXT: OnceLock<unsafe extern "C" fn($($type),*) -> $result> = OnceLock::new();
            // SAFETY: the caller keeps to the contract of libc's function, which has this signature.
            unsafe {
                let answer = || $body;
                answer().unwrap_or_else(|| {
                    let name = concat!(stringify!($name), "\0").as_ptr().cast();
                    NEXT.get_or_init(|| mem::transmute_copy(&libc::dlsym(libc::RTLD_NEXT, name)))($($arg),*)
                })
            }
        }
    )*};
}

hooks! {
    fn open(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
        open_file(text(path)?)
    }

    fn open64(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
        open_file(text(path)?)
    }

    fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
        let [number, group, ..] = request.to_le_bytes();
        if group != b'K' || !file::is_open_as(fd) {
            return None;
        }
        Some(match super::ioctl::handle(number, argument) {
            Ok(()) => 0,
            Err(code) => fail(code, -1),
        })
    }

    fn fopen(path: *const c_char, mode: *const c_char) -> *mut FILE {
        Some(match topology::read(text(path)?.strip_prefix(topology::ROOT)?) {
            Some(contents) => libc::fmemopen(contents.as_ptr().cast_mut().cast(), contents.len(), c"r".as_ptr()),
            None => fail(libc::ENOENT, ptr::null_mut()),
        })
    }

    fn opendir(path: *const c_char) -> *mut DIR {
        let names = topology::list(text(path)?.strip_prefix(topology::ROOT)?).into_iter();
        let entry = Box::into_raw(Box::new(mem::zeroed::<dirent>()));
        LISTINGS.lock().insert(entry as usize, names);
        Some(entry.cast())
    }

    fn readdir(directory: *mut DIR) -> *mut dirent {
        let name = LISTINGS.lock().get_mut(&(directory as usize))?.next();
        Some(name.map_or(ptr::null_mut(), |name| {
            let entry = &mut *directory.cast::<dirent>();
            entry.d_name.fill(0);
            for (to, from) in entry.d_name.iter_mut().zip(name.bytes()) {
                *to = from as c_char;
            }
            entry
        }))
    }

    fn closedir(directory: *mut DIR) -> c_int {
        drop(LISTINGS.lock().remove(&(directory as usize))?);
        drop(Box::from_raw(directory.cast::<dirent>()));
        Some(0)
    }
}

/// The names that each open directory of the topology has yet to give. Its handle is the address of
/// its one `dirent`.
static LISTINGS: Mutex<BTreeMap<usize, btree_set::IntoIter<&str>>> = Mutex::new(BTreeMap::new());

/// # Safety
/// `path` is null or a C string that outlives the result.
unsafe fn text<'a>(path: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(path.as_ref()?) }.to_str().ok()
}

fn open_file(path: &str) -> Option<c_int> {
    if let Some(name) = path.strip_prefix(topology::ROOT) {
        return Some(topology::read(name).map_or_else(|| fail(libc::ENOENT, -1), file::holding));
    }
    let render_minor = match path {
        "/dev/kfd" => None,
        _ => Some(path.strip_prefix("/dev/dri/renderD")?.parse().ok()?),
    };
    Some(match (SETUP.open_error, render_minor) {
        (Some(code), _) => fail(code, -1),
        (None, Some(minor)) => drm::open_render_node(minor),
        (None, None) => file::open(),
    })
}

fn fail<T>(code: c_int, result: T) -> T {
    // SAFETY: `errno` is this thread's own.
    unsafe { *libc::__errno_location() = code };
    result
}
