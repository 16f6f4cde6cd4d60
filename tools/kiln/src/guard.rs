//! Keeps Kiln's work from harming its host, by a stack overflow, a panic or a line on stderr.

use std::cell::Cell;
use std::ops::Deref;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use kiln_filter::with_deep_stack;
use kiln_ir::{Diagnostic, Failed, Report};

use crate::Error;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    /// Where in Kiln's source this thread last panicked, which only the hook is told.
    static PANIC_PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `work` on a deep stack, and gives its result with its warnings. A panic becomes an internal error.
pub fn guarded<T>(work: impl FnOnce(&mut Report) -> Result<T, Failed>) -> Result<(T, Report), Error> {
    install_hook();
    let mut report = Report::default();
    let was_guarded = IS_GUARDED.replace(true);
    // What outlives a panic is the report, and caches that take only finished entries.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| with_deep_stack(|| work(&mut report))));
    IS_GUARDED.set(was_guarded);
    let bug = match outcome {
        Ok(Ok(value)) if report.check().is_ok() => return Ok((value, report)),
        Ok(_) if report.check().is_err() => return Err(Error::from_report(&report)),
        Ok(_) => Diagnostic::bug("a stage failed without saying why"),
        Err(payload) => kiln_ir::panic_as_bug(&*payload, PANIC_PLACE.take()),
    };
    report.fail_with(bug);
    Err(Error::from_report(&report))
}

/// Wraps the host's panic hook, which still gets every panic that is not Kiln's.
fn install_hook() {
    static INSTALLED: Once = Once::new();
    // Where a panic aborts, the hook's message is all that the host will get.
    if cfg!(panic = "abort") || std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let hosts = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if IS_GUARDED.get() {
                _ = PANIC_PLACE.try_with(|place| place.set(info.location().map(ToString::to_string)));
            } else {
                hosts(info);
            }
        }));
    });
}

/// Holds trees, which take as deep a stack to drop as to build, for a host that may drop them on any thread.
pub(crate) struct DeepDrop<T>(Option<T>);

impl<T> DeepDrop<T> {
    pub fn new(value: T) -> DeepDrop<T> {
        DeepDrop(Some(value))
    }
}

impl<T> Deref for DeepDrop<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only `drop` takes it")
    }
}

impl<T> Drop for DeepDrop<T> {
    fn drop(&mut self) {
        with_deep_stack(|| self.0 = None);
    }
}
