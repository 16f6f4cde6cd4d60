//! The `main` of every tool.

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use clap::{Arg, ArgAction, Args, Command, FromArgMatches, Parser, ValueEnum};
use clap_complete::Shell;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Module, Report};

use crate::inputs::record_inputs;
use crate::{Document, Input, IrOutput, MessageFormat, Product, render, with_deep_stack, write_products};

const EXIT_STATUS: &str =
    "Exit status: 0 done; 1 the input is wrong, or the target cannot express it; 2 usage; 3 a bug in Kiln.";

#[derive(Args)]
#[group(skip)]
struct Common {
    /// How to write diagnostics
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t, display_order = 900)]
    message_format: MessageFormat,
    /// Write the manual page, or a shell's completions, and stop
    #[arg(long, value_name = "WHAT", exclusive = true, display_order = 901)]
    generate: Option<Manual>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Manual {
    Man,
    Bash,
    Zsh,
    Fish,
}

/// Parses the flags, runs `stage`, shows its report and gives the exit status. The `after_help` of `Cli`
/// should be an example.
pub fn run<Cli: Parser>(stage: impl FnOnce(Cli, &mut Report) -> Result<(), Failed>) -> ExitCode {
    let mut command = command::<Cli>();
    let mut matches = match command.try_get_matches_from_mut(std::env::args_os()) {
        Ok(matches) => matches,
        Err(usage) if usage.use_stderr() => usage.exit(),
        Err(help) => return show_help(&help),
    };
    let common = Common::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit());
    render::choose_format(common.message_format);
    record_inputs();
    panic::set_hook(Box::new(|info| {
        let mut report = Report::default();
        report.fail_with(kiln_ir::panic_as_bug(info.payload(), info.location()));
        render::show(&report);
    }));

    let mut report = Report::default();
    let outcome = with_deep_stack(|| {
        panic::catch_unwind(AssertUnwindSafe(|| match common.generate {
            Some(manual) => write_products(&[Product::new(None, &manual.write(command))], &mut report),
            None => stage(
                Cli::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit()),
                &mut report,
            ),
        }))
    });
    render::show(&report);
    match outcome.map(|result| result.and(report.check())) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(Failed)) if !report.has_bug() => ExitCode::from(1),
        _ => ExitCode::from(3),
    }
}

/// Writes `--help` or `--version`, where clap's own exit would ignore a failed write.
fn show_help(help: &clap::Error) -> ExitCode {
    let Some(cause) = help.print().err().filter(|cause| cause.kind() != std::io::ErrorKind::BrokenPipe)
    else {
        return ExitCode::SUCCESS;
    };
    let mut report = Report::default();
    report.fail_with(Diagnostic::error(E0006, format!("cannot write `<stdout>`: {cause}")));
    render::show(&report);
    ExitCode::from(1)
}

/// The `main` of a stage that changes a module, with the flags, encodings and checks of Kiln's own.
pub fn module_filter(change: impl FnOnce(&mut Module)) -> ExitCode {
    /// A stage for Kiln's pipelines
    #[derive(Parser)]
    #[command(name = "stage")]
    struct Cli {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        output: IrOutput,
    }

    run(|cli: Cli, report| {
        let (mut module, encoding) = cli.input.read_module(report)?;
        change(&mut module);
        cli.output.write(Document::Module(module), encoding, report)
    })
}

fn command<Cli: Parser>() -> Command {
    let own = Cli::command();
    let example = own.get_after_help().map(|example| format!("\n\n{example}")).unwrap_or_default();
    accept_encoding_flags(Common::augment_args(own.next_help_heading("Every tool")))
        .version(env!("CARGO_PKG_VERSION"))
        .args_override_self(true)
        .after_help(format!("{EXIT_STATUS}{example}"))
}

/// A tool that writes no IR ignores `-b` and `-t`, so that a script can give them to every stage.
fn accept_encoding_flags(command: Command) -> Command {
    [("binary", 'b'), ("text", 't')].into_iter().fold(command, |command, (name, letter)| {
        if command.get_arguments().any(|arg| arg.get_short() == Some(letter) || arg.get_id() == name) {
            return command;
        }
        command.arg(Arg::new(name).short(letter).long(name).action(ArgAction::SetTrue).hide(true))
    })
}

impl Manual {
    fn write(self, mut command: Command) -> Vec<u8> {
        let (name, mut page) = (command.get_name().to_owned(), Vec::new());
        let mut complete = |shell: Shell| clap_complete::generate(shell, &mut command, &name, &mut page);
        match self {
            Manual::Bash => complete(Shell::Bash),
            Manual::Zsh => complete(Shell::Zsh),
            Manual::Fish => complete(Shell::Fish),
            Manual::Man => {
                clap_mangen::Man::new(command).render(&mut page).expect("a vector takes any bytes")
            }
        }
        page
    }
}
