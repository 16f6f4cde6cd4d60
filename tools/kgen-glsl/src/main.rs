use std::process::ExitCode;

use clap::Parser;
use kgen_glsl::{Choice, Glsl};
use kiln_filter::{CodeOutput, Input, PassFlags};
use kiln_ir::Stage;
use kiln_passes::{TargetOptions, backend};

/// Writes one entry point of a module as GLSL, for OpenGL, OpenGL ES or WebGL 2
#[derive(Parser)]
#[command(
    name = "kgen-glsl",
    mut_arg("dump_after", |arg| arg.value_parser(kiln_flags::pass_names::<Glsl>())),
    after_help = "Example:\n  kparse sky.nzsl | kresolve | kopt | kgen-glsl --glsl-version 300es --stage frag > sky.frag"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    /// Write the entry point of this stage
    #[arg(long, value_enum)]
    stage: Option<StageName>,
    /// Write the entry point of this name
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    #[command(flatten)]
    options: kgen_glsl::Options,
    #[command(flatten)]
    target: kiln_flags::TargetFlags,
    #[command(flatten)]
    passes: PassFlags,
    #[command(flatten)]
    output: CodeOutput,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StageName {
    Vert,
    Frag,
    Comp,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let (module, encoding, again) = cli.input.read_module_and_again(report)?;
        let stage = cli.stage.map(|stage| match stage {
            StageName::Vert => Stage::Vertex,
            StageName::Frag => Stage::Fragment,
            StageName::Comp => Stage::Compute,
        });
        let options = kgen_glsl::Options { choice: Choice::One { stage, name: cli.entry }, ..cli.options };
        let target = TargetOptions { verify_each: cli.passes.verifies_each(), ..cli.target.0 };
        if let Some(pass) = &cli.passes.dump_after {
            let module = backend::lower_until::<Glsl>(module, pass, &options, &target, report)?;
            return cli.passes.dump(module, encoding, cli.output, report);
        }
        let generated = kgen_glsl::generate(module, &again, &options, &target, report)?;
        cli.output.write(&generated.code, &generated.reflection, report)
    })
}
