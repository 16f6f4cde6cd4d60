//! What every call that can fail does: it keeps a panic from C, and gives a status and messages.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use kiln::{Error, Severity};

use crate::messages::Messages;

/// The code of a wrong flag.
const WRONG_FLAG: &str = "E0015";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    Ok,
    Failed,
    WrongFlag,
    InternalError,
    NullPointer,
    InvalidUtf8,
    OutOfRange,
}

/// In the order of [`Status`].
const STATUS_TEXTS: [&CStr; 7] = [
    c"done",
    c"the input is wrong, or the target cannot express it",
    c"a flag or a define is malformed",
    c"a bug in Kiln",
    c"an argument is NULL",
    c"a string is not UTF-8",
    c"a number is out of range",
];

/// Where a call puts a new handle. What is there before may be anything.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<Option<Box<T>>>>;

pub struct Failure {
    status: Status,
    error: Error,
}

impl Failure {
    /// A mistake of the caller's, as in "`name` is NULL".
    pub fn of_argument(status: Status, message: String) -> Failure {
        Failure { status, error: Error::of_argument(message) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let diagnostics = error.diagnostics();
        let status = if diagnostics.iter().any(|it| it.severity == Severity::InternalError) {
            Status::InternalError
        } else if diagnostics.iter().any(|it| it.code == WRONG_FLAG) {
            Status::WrongFlag
        } else {
            Status::Failed
        };
        Failure { status, error }
    }
}

/// Runs `work` on Kiln's own stack. Its failure, or its panic, goes to `messages`.
pub fn call(messages: Out<Messages>, work: impl FnOnce() -> Result<(), Failure>) -> Status {
    call_with_warnings(messages, || work().map(|()| None))
}

/// [`call`], for work that may have something to say even if it succeeds.
fn call_with_warnings(
    messages: Out<Messages>,
    work: impl FnOnce() -> Result<Option<Messages>, Failure>,
) -> Status {
    let outcome = kiln::guarded(|_| Ok(work())).map_err(Failure::from).and_then(|(outcome, _)| outcome);
    let status = outcome.as_ref().map_or_else(|failure| failure.status, |_| Status::Ok);
    if let Some(messages) = messages {
        messages
            .write(outcome.unwrap_or_else(|failure| Some(Messages::of_error(&failure.error))).map(Box::new));
    }
    status
}

/// [`call`], for work that makes a handle, and perhaps warnings. `name` is that of the parameter `result`.
pub fn make<T>(
    (name, result): (&str, Out<T>),
    messages: Out<Messages>,
    work: impl FnOnce() -> Result<(T, Option<Messages>), Failure>,
) -> Status {
    let result = result.map(|result| result.write(None));
    call_with_warnings(messages, || {
        let result = crate::arguments::required(name, result)?;
        let (made, warnings) = work()?;
        *result = Some(Box::new(made));
        Ok(warnings)
    })
}

/// Drops a handle, which may hold deep trees and a host's `release`, as [`call`] would run it.
pub fn free<T>(handle: Option<Box<T>>) {
    if handle.is_some() {
        _ = kiln::guarded(|_| {
            drop(handle);
            Ok(())
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn kiln_status_text(status: i32) -> *const c_char {
    let text = usize::try_from(status).ok().and_then(|index| STATUS_TEXTS.get(index));
    text.unwrap_or(&c"an unknown status").as_ptr()
}
