//! For each engine shader of the NZSL corpus: the Rust and C that `kreflect` writes must compile, with their
//! offset checks, and the GLSL and HLSL of each entry point must pass glslang. MSL only has to be written, since
//! its compiler runs on macOS alone.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use kiln_testsuite::{map_in_parallel, read_table, tools};

#[derive(Parser)]
struct Cli {
    /// The corpus's top folder
    corpus: PathBuf,
    /// Only the shaders whose paths hold this
    #[arg(long, default_value = "")]
    only: String,
}

type Row = HashMap<String, String>;
type Verdict = Result<(), String>;
type Check = fn(&Shader) -> Verdict;

const CHECKS: [(&str, Check); 5] = [
    ("Rust", check_rust),
    ("C and C++", check_c),
    ("GLSL", check_glsl),
    ("HLSL", check_hlsl),
    ("MSL", check_msl),
];

fn main() -> ExitCode {
    let cli = Cli::parse();
    let folder = cli.corpus.join("nzsl");
    let mut rows = read_table(&folder.join("manifest.tsv"));
    rows.retain(|row| {
        row["path"].starts_with("engine/")
            && row["path"].contains(&cli.only)
            && row["verdict"] == "accept"
            && row["stages"] != "-"
    });
    let verdicts = map_in_parallel(&rows, |row| {
        let shader = Shader::new(&folder, row);
        CHECKS.map(|(_, check)| check(&shader))
    });
    let mut all_pass = !rows.is_empty();
    for (index, (language, _)) in CHECKS.iter().enumerate() {
        let mut passed = 0;
        for (row, verdicts) in rows.iter().zip(&verdicts) {
            match &verdicts[index] {
                Ok(()) => passed += 1,
                Err(complaint) => {
                    println!("FAIL {language}: {} {}: {complaint}", row["path"], row["options"])
                }
            }
        }
        println!("{language}: {passed} of {} engine shaders", rows.len());
        all_pass &= passed == rows.len();
    }
    if all_pass { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

struct Shader {
    flags: Vec<String>,
    scratch: tempfile::TempDir,
}

impl Shader {
    fn new(folder: &Path, row: &Row) -> Shader {
        let cells = |name: &str| row[name].split(',').filter(|&cell| cell != "-");
        let mut flags = vec![folder.join(&row["path"]).display().to_string()];
        flags.extend(cells("modules").map(|modules| format!("-M={}", folder.join(modules).display())));
        flags.extend(cells("options").map(|option| format!("-D{option}")));
        Shader { flags, scratch: tempfile::tempdir().expect("a scratch folder") }
    }

    fn compile(&self, more: &[&str]) -> Result<Vec<u8>, String> {
        tools::run("kiln", self.flags.iter().map(String::as_str).chain(more.iter().copied()), &[])
    }

    fn scratch_file(&self, name: &str) -> String {
        self.scratch.path().join(name).display().to_string()
    }

    /// The HLSL, and each entry point's name in the source, its name there, and its stage as glslang spells it.
    fn hlsl(&self) -> Result<(Vec<u8>, Vec<[String; 3]>), String> {
        let path = self.scratch_file("reflection.json");
        let code = self.compile(&["--emit", "hlsl", "--reflect", &path])?;
        let json = std::fs::read(&path).map_err(|cause| cause.to_string())?;
        let reflection: kiln_ir::reflect::Reflection =
            serde_json::from_slice(&json).map_err(|cause| cause.to_string())?;
        let entries = reflection
            .entry_points
            .iter()
            .map(|entry| [&entry.name, &entry.symbol, &entry.stage.name()[..4]].map(String::from));
        Ok((code, entries.collect()))
    }
}

fn check_rust(shader: &Shader) -> Verdict {
    let flags = [
        "--edition=2024",
        "--crate-type=lib",
        "--emit=metadata",
        "-Dwarnings",
        "-o",
        &shader.scratch_file("out"),
        "-",
    ];
    tools::run("rustc", flags, &shader.compile(&["--emit", "rust"])?).map(drop)
}

fn check_c(shader: &Shader) -> Verdict {
    let header = shader.scratch_file("shader.h");
    shader.compile(&["-o", &header])?;
    [["-xc", "-std=c11"], ["-xc++", "-std=c++11"]].iter().try_for_each(|language| {
        let flags = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-include", &header, "-"];
        tools::run("cc", language.iter().chain(&flags), b"int main(void) { return 0; }\n").map(drop)
    })
}

fn check_glsl(shader: &Shader) -> Verdict {
    shader.hlsl()?.1.iter().try_for_each(|[name, _, stage]| {
        let code = shader.compile(&["--emit", "glsl", "--entry", name, "--stage", stage])?;
        tools::run("glslang", ["--stdin", "-S", stage], &code).map(drop)
    })
}

fn check_hlsl(shader: &Shader) -> Verdict {
    let (code, entries) = shader.hlsl()?;
    entries.iter().try_for_each(|[_, symbol, stage]| {
        let flags = ["--stdin", "-D", "-V", "-S", stage, "-e", symbol, "-o", &shader.scratch_file("out")];
        tools::run("glslang", flags, &code).map(drop)
    })
}

fn check_msl(shader: &Shader) -> Verdict {
    shader.compile(&["--emit", "msl"]).map(drop)
}
