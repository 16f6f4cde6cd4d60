//! A graph of kernels on a device that runs one at a time.

use kiln_ir::Diagnostic;

use crate::error::{self, Result};
use crate::interface::Interface;
use crate::machine::Dispatch;

/// The given order, except that each kernel waits for those that write what it reads.
pub fn writers_first(
    interface: &Interface,
    mut waiting: Vec<Dispatch>,
    device: &str,
) -> Result<Vec<Dispatch>> {
    let name = |dispatch: &Dispatch| &interface.entry(dispatch.entry).name;
    let feeds = |writer: &Dispatch, reader: &Dispatch| {
        let ends = (Some(name(writer)), Some(name(reader)));
        writer.entry != reader.entry
            && interface.pipes.iter().any(|pipe| (pipe.writer.as_ref(), pipe.reader.as_ref()) == ends)
    };
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let Some(next) =
            waiting.iter().position(|reader| !waiting.iter().any(|writer| feeds(writer, reader)))
        else {
            let names = error::list(waiting.iter().map(name));
            let error = error::unsupported(format!(
                "the pipes among {names} form a cycle, so none of them can run first"
            ));
            return Err(error
                .note(one_at_a_time(device))
                .help("run the graph on cpu or cuda, or launch the kernels in turn with `--repeat`"));
        };
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}

/// Says why a pipe that would do elsewhere was too small.
pub fn explain(error: Diagnostic, device: &str) -> Diagnostic {
    if error.message.starts_with("deadlock") { error.note(one_at_a_time(device)) } else { error }
}

fn one_at_a_time(device: &str) -> String {
    format!("the {device} device runs one kernel at a time, writers before readers")
}
