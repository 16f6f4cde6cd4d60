//! Has OpenGL link the GLSL of every corpus shader, in every version that can express it, and compares the offsets that
//! it reports with the reflection's. The stages of a program are compiled apart.

use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::Parser;
use kgen_glsl::Version;
use kiln_testsuite::corpus::Selection;
use kiln_testsuite::judges::Shader;
use kiln_testsuite::programs::{self, Program};
use kiln_testsuite::{map_in_parallel, opengl, tools};

/// Links the corpus's shaders in OpenGL
#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "330,430,450,300es,310es")]
    versions: Vec<Version>,
    /// More flags for `kiln`
    #[arg(last = true)]
    flags: Vec<String>,
}

fn main() -> ExitCode {
    let Cli { selection, versions, flags } = Cli::parse();
    let mut holds = true;
    for (language, programs) in [("NZSL", programs::nzsl(&selection)), ("GLSL", programs::glsl(&selection))] {
        let sources: Vec<_> =
            map_in_parallel(&programs.iter().collect::<Vec<_>>(), |program| entry_points(program));
        let sources: Vec<Source> = sources.into_iter().flatten().collect();
        for version in &versions {
            let mut flags: Vec<&str> = flags.iter().map(String::as_str).collect();
            flags.extend(["--glsl-version", version.name()]);
            holds &= check(&format!("{language} programs as {}", version.name()), &sources, &flags);
        }
    }
    ExitCode::from(u8::from(!holds))
}

/// The stages that go into one OpenGL program.
struct Source<'p> {
    program: &'p Program,
    /// For each, its file and the flags that pick it.
    stages: Vec<(usize, Vec<String>)>,
}

/// One vertex stage goes with one fragment stage. Any other entry point is a program by itself.
fn entry_points(program: &Program) -> Vec<Source<'_>> {
    let mut entries = Vec::new();
    for file in 0..program.files.len() {
        // The other corpus runs answer for the shaders that Kiln does not read.
        let args = program.arguments(file..file + 1).chain(["--emit=json".as_ref()]);
        let Ok(text) = tools::run("kiln", args, &[]) else { continue };
        let reflection: kiln_ir::reflect::Reflection = serde_json::from_slice(&text).expect("a reflection");
        entries.extend(reflection.entry_points.into_iter().map(|entry| (entry.stage, file, entry.name)));
    }
    entries.sort();
    let is_pair = entries.iter().map(|entry| entry.0).eq([kiln_ir::Stage::Vertex, kiln_ir::Stage::Fragment]);
    let stages = entries.iter().map(|(stage, file, name)| {
        let by_name = (!is_pair).then(|| format!("--entry={name}"));
        (*file, by_name.into_iter().chain([format!("--stage={}", &stage.name()[..4])]).collect())
    });
    let stages: Vec<_> = stages.collect();
    stages
        .chunks(if is_pair { 2 } else { 1 })
        .map(|stages| Source { program, stages: stages.into() })
        .collect()
}

impl Source<'_> {
    fn compile(&self, flags: &[&str], is_apart: bool) -> Result<Vec<Shader>, String> {
        let compile = |(file, own): &(usize, Vec<String>)| {
            let files = if is_apart { *file..file + 1 } else { 0..self.program.files.len() };
            let flags: Vec<&str> = own.iter().map(String::as_str).chain(flags.iter().copied()).collect();
            let shader = opengl::compile(self.program.arguments(files), &flags)?;
            opengl::glslang(&shader).map(|()| shader)
        };
        self.stages.iter().map(compile).collect()
    }
}

/// Prints what became of `sources`, and says whether each was linked or refused by name.
fn check(heading: &str, sources: &[Source], flags: &[&str]) -> bool {
    let (mut refusals, mut failures, mut compiled) =
        (BTreeMap::<String, usize>::new(), Vec::new(), Vec::new());
    let mut unjudged = 0;
    for (source, shaders) in
        sources.iter().zip(map_in_parallel(sources, |source| source.compile(flags, true)))
    {
        match shaders {
            Ok(shaders) if shaders.iter().any(opengl::needs_subgroups) => unjudged += 1,
            Ok(shaders) => compiled.push((source, shaders)),
            Err(said) => {
                match said.split_once("exit status: 1:").and_then(|(_, rest)| rest.split_once("error[E0")) {
                    Some((_, rest)) if said.starts_with("kiln") => {
                        *refusals
                            .entry(format!("[E0{}", rest.lines().next().unwrap_or_default()))
                            .or_default() += 1;
                    }
                    _ => failures.push(format!("{}: {said}", source.program.name)),
                }
            }
        }
    }
    let verdicts = opengl::link(&compiled.iter().map(|(_, shaders)| shaders).collect::<Vec<_>>());
    let (mut linked, mut offsets, mut mended) = (0, 0, Vec::new());
    for ((source, _), verdict) in compiled.iter().zip(verdicts) {
        let verdict = verdict.or_else(|apart| {
            let together = opengl::link(&[source.compile(flags, false)?]).remove(0)?;
            mended.push(format!("{}: {apart}", source.program.name));
            Ok::<_, String>(together)
        });
        match verdict {
            Ok(count) => (linked, offsets) = (linked + 1, offsets + count),
            Err(complaint) => failures.push(format!("{}: {complaint}", source.program.name)),
        }
    }
    println!("{linked} of {} {heading} link in OpenGL, with {offsets} offsets as reflected", sources.len());
    mended.iter().for_each(|line| println!("  only when `kiln` is given both stages: {line}"));
    if unjudged > 0 {
        println!("  {unjudged} need subgroups, and were shown to glslang alone");
    }
    refusals.iter().for_each(|(message, count)| println!("  {count} refused: {message}"));
    failures.iter().for_each(|line| println!("  FAILED {line}"));
    failures.is_empty()
}
