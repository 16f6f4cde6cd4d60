//! Has Dawn make the pipelines of every corpus shader that reaches WGSL, since it refuses some whose modules it
//! takes. Each refusal is listed under its reason, and one that has no known reason fails the run.

mod reasons;

use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::Parser;
use kiln_testsuite::corpus::Selection;
use kiln_testsuite::judges::{self, Shader};
use kiln_testsuite::map_in_parallel;
use kiln_testsuite::programs::{self, Program};

/// Makes WebGPU pipelines from the corpus's shaders, by their reflections
#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    selection: Selection,
}

fn main() -> ExitCode {
    let Cli { selection } = Cli::parse();
    let mut holds = true;
    for (language, programs) in [
        ("WGSL", programs::wgsl(&selection)),
        ("NZSL", programs::nzsl(&selection)),
        ("GLSL", programs::glsl(&selection)),
    ] {
        holds &= check(language, &programs);
    }
    ExitCode::from(u8::from(!holds))
}

/// Prints what became of `programs`, and says whether every refusal has a reason outside Kiln.
fn check(language: &str, programs: &[Program]) -> bool {
    // The other corpus runs answer for the shaders that do not reach WGSL.
    let compiled = programs.iter().zip(map_in_parallel(programs, Program::compile_apart));
    let (programs, shaders): (Vec<&Program>, Vec<Vec<Shader>>) =
        compiled.filter(|(_, shaders)| !shaders.is_empty()).unzip();

    let mut mended = Vec::new();
    let mut refused = BTreeMap::<Option<&str>, Vec<String>>::new();
    for ((program, shaders), verdict) in programs.iter().zip(&shaders).zip(judges::dawn(&shaders)) {
        let Err(mut complaint) = verdict else { continue };
        if shaders.len() > 1 {
            match program.compile_together().and_then(|shader| judges::dawn(&[[shader]]).remove(0)) {
                Ok(()) => {
                    mended.push(format!("{}: {}", program.name, reasons::gist(&complaint)));
                    continue;
                }
                Err(together) => complaint = together,
            }
        }
        let line = format!("{}: {}", program.name, reasons::gist(&complaint));
        refused.entry(reasons::of(&complaint)).or_default().push(line);
    }

    let made = programs.len() - refused.values().map(Vec::len).sum::<usize>();
    let modules: usize = shaders.iter().map(Vec::len).sum();
    println!(
        "{made} of {} {language} programs ({modules} modules) make their pipelines in Dawn",
        programs.len()
    );
    list("of them only when `kiln` is given both stages", &mended);
    for (reason, lines) in &refused {
        list(&format!("do not: {}", reason.unwrap_or("FAILED, for no known reason")), lines);
    }
    !refused.contains_key(&None)
}

fn list(heading: &str, lines: &[String]) {
    if !lines.is_empty() {
        println!("  {} {heading}\n    {}", lines.len(), lines.join("\n    "));
    }
}
