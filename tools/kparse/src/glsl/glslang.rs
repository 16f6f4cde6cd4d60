//! Runs glslang, and turns its log into diagnostics.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::Output;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, DiagnosticCode, Severity, SourceId, Sources, Span};

use super::includes::{MISSING, Unit};
use super::opengl::PREFIX;
use super::version::Dialect;
use crate::GlslStage;
use crate::spirv::line_spans;
use kiln_build::Result;

/// The program's name today, and in older packages.
#[cfg(not(target_family = "wasm"))]
const NAMES: [&str; 2] = ["glslang", "glslangValidator"];

const VULKAN_FLAGS: &str = "-V --target-env vulkan1.2";
/// glslang takes this extension only from SPIR-V 1.6 on.
const NEWER_EXTENSION: &str = "GL_NV_cooperative_matrix2";
const NEWER_VULKAN_FLAGS: &str = "-V --target-env vulkan1.3";
/// Without `--aml` and `--amb`, each variable would have to state its place. What they choose is not kept. From
/// SPIR-V 1.4 on, an entry point would list its resources too.
const OPENGL_FLAGS: &str = "-G --target-env spirv1.3 --aml --amb -i";

/// The code of an error in the source.
pub const REFUSED: DiagnosticCode = E0433;

pub struct Compiled {
    pub spirv: Vec<u8>,
    /// For a library and for OpenGL, this holds the syntax tree.
    pub log: String,
}

/// One run of glslang.
pub struct Job<'a> {
    pub text: &'a str,
    pub dialect: Dialect,
    pub stage: GlslStage,
    pub macros: &'a [&'a str],
    pub is_library: bool,
}

/// The job's text has the lines of `unit`. Warnings, and errors but the last, go to `others`.
pub fn compile(job: &Job, unit: &Unit, sources: &Sources, others: &mut Vec<Diagnostic>) -> Result<Compiled> {
    let folder = tempfile::tempdir().map_err(cannot_run)?;
    let product = folder.path().join("out.spv");
    let stage = ["vert", "frag", "comp"][job.stage as usize];
    let mut args: Vec<OsString> = ["--stdin", "-S", stage, "-g"].map(Into::into).into();
    let is_vulkan = job.dialect == Dialect::Vulkan;
    let flags = match is_vulkan {
        true if job.text.contains(NEWER_EXTENSION) => NEWER_VULKAN_FLAGS,
        true => VULKAN_FLAGS,
        false => OPENGL_FLAGS,
    };
    args.extend(flags.split(' ').map(Into::into));
    args.extend(job.macros.iter().map(|define| format!("-D{define}").into()));
    if job.is_library {
        args.extend(["--keep-uncalled".into(), "-i".into()]);
    }
    args.extend(["-o".into(), product.clone().into()]);
    let output = run(&args, job.text).map_err(cannot_run)?;
    let mut log = String::from_utf8_lossy(&output.stdout).into_owned();
    if !is_vulkan {
        log = log.replace(PREFIX, "");
    }
    let (mut errors, warnings): (Vec<_>, Vec<_>) =
        diagnose(&log, unit, sources).partition(|diagnostic| diagnostic.severity == Severity::Error);
    others.extend(warnings);
    if output.status.success() {
        return Ok(Compiled { spirv: std::fs::read(product).map_err(cannot_run)?, log });
    }
    // glslang stops within a line of its first error, and what it says of that line, or of linking, follows from it.
    let line_of = |error: &Diagnostic| sources.position(error.span).map(|at| (at.file, at.line));
    errors.dedup_by(|later, first| {
        !first.span.is_none() && (later.span.is_none() || line_of(later) == line_of(first))
    });
    let Some((last, earlier)) = errors.split_last() else {
        let error = Diagnostic::error(E0432, format!("glslang failed with {}", output.status));
        return Err(log
            .lines()
            .filter(|line| !["", "stdin"].contains(line))
            .take(3)
            .fold(error, Diagnostic::note));
    };
    others.extend_from_slice(earlier);
    Err(last.clone())
}

#[cfg(target_family = "wasm")]
fn run(_: &[OsString], _: &str) -> io::Result<Output> {
    Err(ErrorKind::Unsupported.into())
}

#[cfg(not(target_family = "wasm"))]
fn run(args: &[OsString], text: &str) -> io::Result<Output> {
    let attempt =
        |name| duct::cmd(name, args).stdin_bytes(text).stderr_to_stdout().stdout_capture().unchecked().run();
    attempt(NAMES[0])
        .or_else(|error| if error.kind() == ErrorKind::NotFound { attempt(NAMES[1]) } else { Err(error) })
}

fn cannot_run(cause: io::Error) -> Diagnostic {
    if cause.kind() != ErrorKind::NotFound {
        return Diagnostic::error(E0432, format!("cannot run glslang: {cause}"));
    }
    Diagnostic::error(E0431, "reading GLSL needs `glslang`, which is not on PATH")
        .help(
            "install `glslang-tools` (apt), `glslang` (conda-forge, Homebrew, dnf, pacman) or the Vulkan SDK",
        )
        .help("or compile the shader elsewhere, and give Kiln the SPIR-V")
}

/// Reads lines such as `ERROR: stdin:4: 'K' : undeclared identifier`.
fn diagnose<'a>(log: &'a str, unit: &'a Unit, sources: &'a Sources) -> impl Iterator<Item = Diagnostic> + 'a {
    const NOISE: [&str; 3] = ["compilation terminated", "compilation errors.", "node is still EOpNull"];
    let lines = log.lines().filter(|line| !NOISE.iter().any(|noise| line.contains(noise)));
    lines.filter_map(move |line| {
        let (severity, rest) =
            line.split_once(": ").filter(|(severity, _)| ["ERROR", "WARNING"].contains(severity))?;
        let (mut span, rest) = place(rest, unit, sources).unwrap_or((Span::NONE, rest));
        let (token, problem) =
            rest.trim().strip_prefix('\'').and_then(|rest| rest.split_once("' : ")).unwrap_or(("", rest));
        let problem = problem.split_whitespace().collect::<Vec<_>>().join(" ");
        if problem == MISSING {
            return Some(
                Diagnostic::error(E0434, "cannot find this file").at(span).help("name its folder with `-I`"),
            );
        }
        // glslang gives no column, but the token that it names is often on the line just once.
        if let Some((source, range)) = sources.find(span)
            && let [(offset, _)] = source.text[range].match_indices(token).collect::<Vec<_>>()[..]
        {
            span.start += offset as u32;
            span.end = span.start + token.len() as u32;
        }
        let message = if token.is_empty() { problem } else { format!("`{token}`: {problem}") };
        let diagnostic = if severity == "ERROR" {
            Diagnostic::error(REFUSED, message)
        } else {
            Diagnostic::warning(W0433, message)
        };
        Some(diagnostic.at(span))
    })
}

/// The line that a message starts with, and the rest of it.
fn place<'m>(message: &'m str, unit: &Unit, sources: &Sources) -> Option<(Span, &'m str)> {
    let (file, rest) = message.split_once(':')?;
    let (line, rest) = rest.split_once(':')?;
    Some((find_line(&unit.files, sources, file, line.parse().ok()?)?, rest))
}

/// A line of the file that glslang knows by this name; the last, for one past its end.
pub fn find_line(files: &[(String, SourceId)], sources: &Sources, file: &str, line: usize) -> Option<Span> {
    let &(_, source) = files.iter().find(|(name, _)| name == file)?;
    let lines = line_spans(sources, source);
    Some(lines.get(line.saturating_sub(1)).or(lines.last()).copied().unwrap_or_default())
}
