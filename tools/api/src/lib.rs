//! The types of `include/ochre_tool.h`, which describes them.

#![allow(missing_docs, reason = "the header is their one description")]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{slice, str};

pub const CALL: u32 = 0x1;
pub const KERNEL: u32 = 0x2;
pub const TRANSFER: u32 = 0x4;
pub const OTHER: u32 = 0x8;
pub const SERIAL: u32 = 0x100;
pub const TOPICS: u32 = CALL | KERNEL | TRANSFER | OTHER;

pub const HOST: u16 = 0;
pub const RING: u16 = 1;
pub const ENGINE: u16 = 2;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text<'a> {
    data: *const u8,
    size: usize,
    _borrow: PhantomData<&'a str>,
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self { data: text.as_ptr(), size: text.len(), _borrow: PhantomData }
    }
}

impl<'a> Text<'a> {
    pub fn as_str(self) -> &'a str {
        // SAFETY: a text is only ever made from a string with this lifetime.
        unsafe { str::from_utf8_unchecked(slice::from_raw_parts(self.data, self.size)) }
    }
}

#[repr(C)]
pub struct Record<'a> {
    pub size: usize,
    pub topic: u32,
    pub ends: u32,
    pub id: u64,
    pub cause: u64,
    pub started: u64,
    pub ended: u64,
    pub queue: u64,
    pub bytes: u64,
    pub status: i32,
    pub unit: u16,
    pub number: u16,
    pub name: Text<'a>,
    pub device: Text<'a>,
    pub path: Text<'a>,
    pub reason: Text<'a>,
}

pub type Callback = unsafe extern "C" fn(record: &Record<'_>, data: *mut c_void);

#[repr(C)]
pub struct Tools {
    pub size: usize,
    pub start:
        unsafe extern "C" fn(topics: u32, Option<Callback>, data: *mut c_void, tool: Option<&mut u64>) -> i32,
    pub stop: extern "C" fn(tool: u64) -> i32,
}
