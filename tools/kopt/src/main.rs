use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{Input, IrOutput};
use kiln_passes::Choice;

/// Optimises a module
#[derive(Parser)]
#[command(
    name = "kopt",
    after_help = "Example:\n  kparse blur.nzsl | kresolve | kopt -O2 | kgen-spirv -o blur.spv"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kopt::Options,
    /// For `merge_invocations`: give each thread this box of invocations
    #[arg(long, value_name = "X,Y,Z", value_parser = kiln_passes::parse_box)]
    merge: Option<[u32; 3]>,
    /// Say by source line what the passes for speed did, and what stood in the way
    #[arg(long)]
    remarks: bool,
    /// List the passes, and stop
    #[arg(long)]
    list_passes: bool,
    #[command(flatten)]
    output: IrOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        if cli.list_passes {
            return cli.output.output.write(pass_list().as_bytes(), &[], report);
        }
        let (mut module, encoding, again) = cli.input.read_module_and_again(report)?;
        let options = kopt::Options { merge: cli.merge, remarks: cli.remarks, ..cli.options };
        kopt::optimize_and_verify(&mut module, &again, &options, report)?;
        cli.output.write_verified(module, encoding, report)
    })
}

fn pass_list() -> String {
    kopt::Pass::ALL.iter().map(|pass| format!("{:<23}{}\n", pass.name(), pass.summary())).collect()
}
