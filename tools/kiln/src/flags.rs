//! Command-line flags, laid over options that are set already.

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{Args, Command, FromArgMatches};
use kiln_ir::Diagnostic;
use kiln_ir::codes::*;

use crate::{Checks, Options};

impl Options {
    /// Changes only what `words` name. A list, such as that of `-M`, grows. After an error nothing has changed.
    pub(crate) fn apply_flags(&mut self, words: &[OsString]) -> Result<(), Diagnostic> {
        let command =
            Command::new("kiln").no_binary_name(true).args_override_self(true).disable_help_flag(true);
        let command = Checks::augment_args(Options::augment_args(command));
        let mut given = command.try_get_matches_from(words).map_err(wrong_flag)?;
        let checks = Checks::from_arg_matches(&given).map_err(wrong_flag)?;
        // A default would undo what an earlier call has set.
        let is_default = |id: &&clap::Id| given.value_source(id.as_str()) == Some(ValueSource::DefaultValue);
        for id in given.ids().filter(is_default).cloned().collect::<Vec<_>>() {
            given.try_clear_id(id.as_str()).expect("the id is one of the matches");
        }

        let mut updated = self.clone();
        macro_rules! update_keeping {
            ($($stage:ident.$list:ident)*) => {
                $(updated.$stage.$list.clear();)*
                updated.update_from_arg_matches_mut(&mut given).map_err(wrong_flag)?;
                $(updated.$stage.$list.splice(..0, self.$stage.$list.iter().cloned());)*
            };
        }
        update_keeping! {
            parse.includes resolve.modules resolve.defines differentiate.wrt optimize.passes
            spirv.coop_shapes spirv.coop_granularities ptx.surface_formats style.derive
        }
        // They may have come in different calls, where clap cannot see it.
        if updated.ptx.no_merge_invocations && updated.target.merges() {
            let message = "`--no-merge-invocations` cannot be used with `--merge` or `--merge-invocations`";
            return Err(Diagnostic::error(E0015, message));
        }
        *self = checks.apply(updated);
        Ok(())
    }
}

/// clap's message, without the usage of a command that the host never ran.
fn wrong_flag(error: clap::Error) -> Diagnostic {
    let text = error.to_string();
    let lines = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let mut lines = lines.map(str::trim).filter(|line| !line.is_empty());
    let message = lines.next().unwrap_or_default().trim_start_matches("error: ");
    lines.fold(Diagnostic::error(E0015, message), |error, line| match line.strip_prefix("tip: ") {
        Some(tip) => error.help(tip),
        None => error.note(line.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(line)),
    })
}
