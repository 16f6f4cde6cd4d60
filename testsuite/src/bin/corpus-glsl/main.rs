//! Ports the corpus's Vulkan shaders to WGSL and back to SPIR-V, from glslang's output, from that after
//! `spirv-opt -O`, and from the GLSL itself.
//!
//! The checks use nothing of Kiln's: rspirv reads the SPIR-V and naga the WGSL.

mod interface;
mod spirv;
mod wgsl;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use kiln_testsuite::corpus::{Outcome, Selection, ask_tint, summarize};
use kiln_testsuite::{judges, map_in_parallel, preservation, tools};

/// How many portable shaders each route may fail on.
const ALLOWED_FAILURES: usize = 3;

/// Ports the corpus's GLSL to WGSL, and checks offsets and bindings
#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    selection: Selection,
    /// The optimisation level
    #[arg(short = 'O', default_value_t = 2)]
    level: u8,
}

/// One shader as glslang gives it, and after spirv-opt.
struct Compiled {
    plain: Vec<u8>,
    optimized: Vec<u8>,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let (portable, others): (Vec<_>, Vec<_>) =
        cli.selection.rows("glsl").into_iter().partition(|(_, row)| row["portable"] == "yes");
    let shaders =
        map_in_parallel(&portable, |(path, row)| (path.clone(), row["path"].clone(), compile(path)));
    let kiln = |path: &Path, stdin: &[u8], target: &str| {
        let flags = [format!("-O{}", cli.level), format!("--emit={target}")];
        tools::run("kiln", flags.iter().map(Path::new).chain([path]), stdin)
    };

    let mut holds = true;
    for route in ["glslang's output", "spirv-opt's output", "GLSL"] {
        let port = |path: &Path, compiled: &Compiled, target| match route {
            "GLSL" => kiln(path, &[], target),
            "glslang's output" => kiln("-".as_ref(), &compiled.plain, target),
            _ => kiln("-".as_ref(), &compiled.optimized, target),
        };
        let checked = map_in_parallel(&shaders, |(path, name, compiled)| {
            let ported = compiled.as_ref().map_err(String::clone).and_then(|compiled| {
                let code = port(path, compiled, "wgsl")?;
                let input = if route == "spirv-opt's output" { &compiled.optimized } else { &compiled.plain };
                Ok((interface::compare(input, &compiled.optimized, &code)?, code))
            });
            let counts = ported.as_ref().map(|&(counts, _)| counts).unwrap_or_default();
            ((name.clone(), ported.map(|(_, code)| code)), counts)
        });
        let (mut wgsl, counts): (Vec<_>, Vec<_>) = checked.into_iter().unzip();
        ask_tint(&mut wgsl);
        let (bindings, offsets) =
            counts.iter().fold((0, 0), |sum, counts| (sum.0 + counts.bindings, sum.1 + counts.offsets));
        let claim = format!(
            "portable shaders become WGSL that Tint takes, from {route} ({bindings} bindings, {offsets} offsets checked)"
        );
        holds &= summarize(&claim, &wgsl, ALLOWED_FAILURES);
        if route == "GLSL" {
            continue;
        }
        let spirv: Vec<Outcome> = map_in_parallel(&shaders, |(path, name, compiled)| {
            let code =
                compiled.as_ref().map_err(String::clone).and_then(|compiled| port(path, compiled, "spirv"));
            (name.clone(), code.and_then(|code| judges::spirv_val(&code, "vulkan1.2", &[])))
        });
        holds &= summarize(&format!("come back as valid SPIR-V, from {route}"), &spirv, ALLOWED_FAILURES);
    }

    let other_shaders =
        map_in_parallel(&others, |(path, row)| (path.clone(), row["path"].clone(), compile(path)));
    let compiled = shaders
        .iter()
        .chain(&other_shaders)
        .filter_map(|(_, name, compiled)| Some((name, compiled.as_ref().ok()?)));
    holds &= check_preservation(&compiled.collect::<Vec<_>>(), |input| kiln("-".as_ref(), input, "spirv"));

    let mut unportable =
        map_in_parallel(&others, |(path, row)| (row["path"].clone(), kiln(path, &[], "wgsl")));
    ask_tint(&mut unportable);
    for (_, result) in &mut unportable {
        if result.as_ref().is_err_and(|refusal| refusal.contains("exit status: 1") && refusal.contains("-->"))
        {
            *result = Ok(Vec::new());
        }
    }
    let ported =
        unportable.iter().filter(|(_, result)| result.as_ref().is_ok_and(|code| !code.is_empty())).count();
    holds &= summarize(
        &format!("other shaders are refused with a place, or ({ported}) ported all the same"),
        &unportable,
        0,
    );
    ExitCode::from(u8::from(!holds))
}

/// Compares each module that `port` takes with what it gives, as glslang wrote it and after spirv-opt.
fn check_preservation(
    shaders: &[(&String, &Compiled)],
    port: impl Fn(&[u8]) -> Result<Vec<u8>, String> + Sync,
) -> bool {
    let outcomes = map_in_parallel(shaders, |&(name, Compiled { plain, optimized })| {
        [(plain, ""), (optimized, ", after spirv-opt")].map(|(input, route)| {
            let output = port(input).ok()?;
            Some((format!("{name}{route}"), preservation::compare(input, optimized, &output)))
        })
    });
    let outcomes: Vec<_> = outcomes.into_iter().flatten().flatten().collect();
    let kept = || outcomes.iter().filter_map(|(_, kept)| kept.as_ref().ok());
    let facts: usize = kept().map(|kept| kept.facts).sum();
    let hints: BTreeSet<_> = kept().flat_map(|kept| &kept.hints_gone).map(String::as_str).collect();
    let claim = format!(
        "SPIR-V modules keep their decorations, modes and memory semantics ({facts} facts; hints gone: [{}])",
        Vec::from_iter(hints).join(", ")
    );
    summarize(&claim, &outcomes, 0)
}

fn compile(path: &Path) -> Result<Compiled, String> {
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let output = scratch.path().join("out.spv");
    let flags = ["-V", "--target-env", "vulkan1.0", "-o"].map(Path::new);
    tools::run("glslang", flags.into_iter().chain([&*output, path]), &[])?;
    let plain = std::fs::read(output).expect("glslang's output");
    Ok(Compiled { optimized: preservation::optimize(&plain)?, plain })
}
