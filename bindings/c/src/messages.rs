//! `kiln_messages`, and what their codes mean.

use std::ffi::{CString, c_char};

use kiln::Severity;

use crate::arguments::Text;
use crate::strings::{Strings, c_string};

pub struct Messages {
    text: CString,
    diagnostics: Vec<Diagnostic>,
    /// What `diagnostics` point into.
    _storage: (Strings, Vec<Vec<Note>>),
}

#[repr(C)]
struct Diagnostic {
    severity: i32,
    code: *const c_char,
    message: *const c_char,
    place: Place,
    notes: *const Note,
    note_count: usize,
}

#[repr(C)]
struct Note {
    severity: i32,
    message: *const c_char,
    place: Place,
}

#[repr(C)]
struct Place {
    file: *const c_char,
    line: u32,
    column: u32,
    end_line: u32,
    end_column: u32,
}

impl Messages {
    pub fn new(text: String, all: &[kiln::Diagnostic]) -> Messages {
        let (mut strings, mut note_lists) = (Strings::default(), Vec::new());
        let mut diagnostics = Vec::new();
        for diagnostic in all {
            let convert = |note: &kiln::Note| Note {
                severity: number_of(note.severity),
                message: strings.add(&note.message),
                place: Place::new(note.place.as_ref(), &mut strings),
            };
            let notes: Vec<Note> = diagnostic.notes.iter().map(convert).collect();
            diagnostics.push(Diagnostic {
                severity: number_of(diagnostic.severity),
                code: strings.add(diagnostic.code),
                message: strings.add(&diagnostic.message),
                place: Place::new(diagnostic.place.as_ref(), &mut strings),
                notes: notes.as_ptr(),
                note_count: notes.len(),
            });
            note_lists.push(notes);
        }
        Messages { text: c_string(text), diagnostics, _storage: (strings, note_lists) }
    }

    pub fn of_error(error: &kiln::Error) -> Messages {
        Messages::new(format!("{error}\n"), error.diagnostics())
    }
}

impl Place {
    fn new(place: Option<&kiln::Place>, strings: &mut Strings) -> Place {
        let file = strings.add_optional(place.map(|at| &at.file));
        let [line, column, end_line, end_column] =
            place.map_or([0; 4], |at| [at.line, at.column, at.end_line, at.end_column]);
        Place { file, line, column, end_line, end_column }
    }
}

fn number_of(severity: Severity) -> i32 {
    match severity {
        Severity::Help => 0,
        Severity::Note => 1,
        Severity::Remark => 2,
        Severity::Warning => 3,
        Severity::InternalError => 5,
        _ => 4,
    }
}

#[unsafe(no_mangle)]
extern "C" fn kiln_messages_text(messages: Option<&Messages>) -> *const c_char {
    messages.map_or(c"", |messages| &messages.text).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn kiln_messages_count(messages: Option<&Messages>) -> usize {
    messages.map_or(0, |messages| messages.diagnostics.len())
}

#[unsafe(no_mangle)]
extern "C" fn kiln_messages_get(messages: Option<&Messages>, index: usize) -> Option<&Diagnostic> {
    messages?.diagnostics.get(index)
}

#[unsafe(no_mangle)]
extern "C" fn kiln_messages_free(_: Option<Box<Messages>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn kiln_explain(code: Text, buffer: *mut u8, capacity: usize) -> usize {
    let found = kiln::guarded(|_| Ok(code.read("code").ok().and_then(kiln::explain)));
    let text = found.ok().and_then(|(text, _)| text).unwrap_or_default();
    if !buffer.is_null() && capacity > 0 {
        let length = text.floor_char_boundary(capacity - 1);
        // SAFETY: `buffer` has room for `capacity` bytes, which is more than `length`, and is no part of static text.
        unsafe {
            buffer.copy_from_nonoverlapping(text.as_ptr(), length);
            buffer.add(length).write(0);
        }
    }
    text.len()
}
