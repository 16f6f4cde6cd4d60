//! C's arguments, checked. Each function takes the parameter's name, for its message.

use std::ffi::{CStr, c_char};

use crate::call::{Failure, Status};

pub fn required<T>(name: &str, pointer: Option<T>) -> Result<T, Failure> {
    pointer.ok_or_else(|| Failure::of_argument(Status::NullPointer, format!("`{name}` is NULL")))
}

/// A `const char *` that the caller has given: null, or a string that lasts for the call. Only C makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn read(&self, name: &str) -> Result<&str, Failure> {
        let start = required(name, Some(self.0).filter(|start| !start.is_null()))?;
        // SAFETY: it is not null, so `kiln.h` has it end in NUL and stay as it is until the call returns.
        let text = unsafe { CStr::from_ptr(start) };
        text.to_str().map_err(|cause| {
            Failure::of_argument(Status::InvalidUtf8, format!("`{name}` is not UTF-8: {cause}"))
        })
    }
}

/// `start` may be null if `count` is 0.
///
/// # Safety
///
/// Unless it is null, `start` leads to `count` items that stay as they are for `'a`.
pub unsafe fn array<'a, T>(name: &str, start: *const T, count: usize) -> Result<&'a [T], Failure> {
    if count == 0 {
        return Ok(&[]);
    }
    let start = required(name, Some(start).filter(|start| !start.is_null()))?;
    // Such as the -1 of a failed `ftell`.
    if std::alloc::Layout::array::<T>(count).is_err() {
        return Err(Failure::of_argument(
            Status::OutOfRange,
            format!("`{name}` cannot have a length of {count}"),
        ));
    }
    // SAFETY: it is not null and not too long, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts(start, count) })
}
