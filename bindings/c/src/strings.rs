//! The strings that a handle lends to C.

use std::ffi::{CString, c_char};

/// Owns strings, each of which stays where it is until all are dropped.
#[derive(Default)]
pub struct Strings(Vec<CString>);

impl Strings {
    pub fn add(&mut self, text: impl Into<String>) -> *const c_char {
        self.0.push(c_string(text.into()));
        self.0[self.0.len() - 1].as_ptr()
    }

    /// Null for `None`.
    pub fn add_optional(&mut self, text: Option<impl Into<String>>) -> *const c_char {
        text.map_or(std::ptr::null(), |text| self.add(text))
    }
}

/// A NUL would cut the text short, so it becomes U+FFFD.
pub fn c_string(text: String) -> CString {
    CString::new(text).unwrap_or_else(|error| {
        let mended = String::from_utf8_lossy(&error.into_vec()).replace('\0', "\u{fffd}");
        CString::new(mended).unwrap_or_default()
    })
}
