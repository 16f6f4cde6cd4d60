//! Runs real compute kernels of the WGSL corpus on a device, and compares each result with that of the original
//! text run by wgpu. With `--time`, also times five of them at a large size.

mod data;
mod kernels;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use kiln_testsuite::{map_in_parallel, tools};

use crate::kernels::Kernel;

const WARMUP_RUNS: &str = "3";

#[derive(Parser)]
struct Cli {
    /// The corpus's top folder
    corpus: PathBuf,
    /// The device to check
    #[arg(long, default_value = "cuda")]
    device: String,
    /// Also time that device, `vulkan` and wgpu, by the median of this many runs
    #[arg(long, value_name = "RUNS")]
    time: Option<u32>,
    /// Only the kernels whose paths hold this
    #[arg(long, default_value = "")]
    only: String,
    /// More flags for `krun`, but not for the original's run
    #[arg(last = true)]
    flags: Vec<String>,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let pick = |kernels: Vec<Kernel>| -> Vec<Kernel> {
        kernels.into_iter().filter(|kernel| kernel.path.contains(&cli.only)).collect()
    };
    let checked = pick(kernels::checked());
    let verdicts = map_in_parallel(&checked, |kernel| check(&cli, kernel));
    for (kernel, verdict) in checked.iter().zip(&verdicts) {
        match verdict {
            Ok(error) => println!("ok   {} (greatest error {error:.1e})", kernel.path),
            Err(complaint) => println!("FAIL {}: {complaint}", kernel.path),
        }
    }
    let passed = verdicts.iter().filter(|verdict| verdict.is_ok()).count();
    println!("{passed} of {} kernels agree on {} with the original on wgpu", checked.len(), cli.device);
    let timed = cli.time.map_or(Ok(()), |runs| print_times(&cli, &pick(kernels::timed()), runs));
    if timed.inspect_err(|complaint| println!("FAIL {complaint}")).is_ok() && passed == checked.len() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// The greatest error, if it is within the kernel's tolerance.
fn check(cli: &Cli, kernel: &Kernel) -> Result<f64, String> {
    let job = Job::new(&cli.corpus, kernel)?;
    let (expected, _) = job.run_original(&[])?;
    let (found, _) = job.run(&cli.device, &cli.flags)?;
    data::compare(kernel, &expected, &found)
}

fn print_times(cli: &Cli, kernels: &[Kernel], runs: u32) -> Result<(), String> {
    let timing = ["--time", "--warmup", WARMUP_RUNS, "--runs", &runs.to_string()].map(String::from);
    let devices = [cli.device.as_str(), "vulkan"];
    println!("\nkernel\t{}_ms\t{}_ms\twgpu_ms", devices[0], devices[1]);
    let mut log_speeds = [0.0; 2];
    for kernel in kernels {
        let job = Job::new(&cli.corpus, kernel)?;
        let (expected, said) = job.run_original(&timing)?;
        let (original, mut ours) = (milliseconds(&said)?, [0.0; 2]);
        for (index, device) in devices.into_iter().enumerate() {
            let (found, said) = job.run(device, &[&timing[..], &cli.flags].concat())?;
            data::compare(kernel, &expected, &found)
                .map_err(|complaint| format!("{} on {device}: {complaint}", kernel.path))?;
            ours[index] = milliseconds(&said)?;
            log_speeds[index] += (original / ours[index]).ln();
        }
        println!("{}\t{:.4}\t{:.4}\t{original:.4}", kernel.path, ours[0], ours[1]);
    }
    let [first, second] = log_speeds.map(|sum| (sum / kernels.len() as f64).exp());
    println!("speed against wgpu (geometric mean)\t{first:.3}\t{second:.3}\t1");
    Ok(())
}

/// The sum of the times that `krun --time` gave, an entry point a line.
fn milliseconds(said: &str) -> Result<f64, String> {
    let times =
        said.lines().filter_map(|line| line.split_once(" ms")?.0.rsplit(' ').next()?.parse::<f64>().ok());
    times.reduce(|sum, time| sum + time).ok_or_else(|| format!("krun gave no time: {said}"))
}

/// A kernel with its inputs written out.
struct Job {
    scratch: tempfile::TempDir,
    arguments: Vec<String>,
}

impl Job {
    fn new(corpus: &Path, kernel: &Kernel) -> Result<Job, String> {
        let scratch = tempfile::tempdir().map_err(|cause| cause.to_string())?;
        let write = |name: &str, bytes: &[u8]| {
            std::fs::write(scratch.path().join(name), bytes).map_err(|cause| cause.to_string())
        };
        let path = corpus.join("wgsl").join(kernel.path);
        let source =
            std::fs::read_to_string(&path).map_err(|cause| format!("{}: {cause}", path.display()))?;
        write("kernel.wgsl", source.as_bytes())?;
        // wgpu has subgroups without the directive, and refuses it.
        write("original.wgsl", source.replace("enable subgroups;", "").as_bytes())?;

        let mut arguments = vec!["kernel.wgsl".to_owned(), format!("--save={}=result.bin", kernel.result)];
        for (seed, (name, fill)) in (0..).zip(&kernel.buffers) {
            write(&format!("{name}.bin"), &fill.bytes(seed))?;
            arguments.push(format!("--bind={name}={name}.bin"));
        }
        let (block, members) = kernel.parameters.split_once(": ").unwrap_or_default();
        arguments.push(format!("--bind={block}=zeros:1"));
        arguments.extend(members.split_whitespace().map(|member| {
            format!("--bind={block}{}{member}", if member.starts_with('[') { "" } else { "." })
        }));
        arguments.extend(kernel.launches.split(' ').map(|launch| format!("--launch={launch}")));
        Ok(Job { scratch, arguments })
    }

    fn run_original(&self, flags: &[String]) -> Result<(Vec<u8>, String), String> {
        self.run("webgpu", &[flags, &["--code=original.wgsl".into()]].concat())
    }

    /// The result's bytes, and what `krun` said.
    fn run(&self, device: &str, flags: &[String]) -> Result<(Vec<u8>, String), String> {
        let mut command = tools::command("krun");
        command.current_dir(&self.scratch).args(&self.arguments).args(["--device", device]).args(flags);
        let output = command.output().map_err(|cause| format!("cannot run krun: {cause}"))?;
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        if !output.status.success() {
            return Err(format!("on {device}: {}", said.trim_end()));
        }
        Ok((std::fs::read(self.scratch.path().join("result.bin")).map_err(|cause| cause.to_string())?, said))
    }
}
