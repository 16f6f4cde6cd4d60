//! The corpus's shaders, grouped as a host would use them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::PathBuf;

use crate::corpus::Selection;
use crate::judges::Shader;

/// One module, or the vertex and fragment files of one GLSL program.
pub struct Program {
    pub name: String,
    pub files: Vec<PathBuf>,
    flags: Vec<OsString>,
}

impl Program {
    /// Those of its files that reach WGSL, each compiled alone.
    pub fn compile_apart(&self) -> Vec<Shader> {
        (0..self.files.len())
            .filter_map(|file| Shader::compile(self.arguments(file..file + 1)).ok())
            .collect()
    }

    pub fn compile_together(&self) -> Result<Shader, String> {
        Shader::compile(self.arguments(0..self.files.len()))
    }

    /// What `kiln` takes to compile these of its files.
    pub fn arguments(&self, files: Range<usize>) -> impl Iterator<Item = &OsStr> {
        self.files[files].iter().map(|file| file.as_os_str()).chain(self.flags.iter().map(|flag| &**flag))
    }
}

pub fn wgsl(selection: &Selection) -> Vec<Program> {
    let rows = selection.rows("wgsl").into_iter();
    rows.map(|(path, row)| Program { name: row["path"].clone(), files: vec![path], flags: Vec::new() })
        .collect()
}

pub fn nzsl(selection: &Selection) -> Vec<Program> {
    let mut programs = Vec::new();
    for (path, row) in selection.rows("nzsl") {
        let listed = |column: &str| row[column].split(',').filter(|word| *word != "-");
        let (mut name, mut flags) = (row["path"].clone(), Vec::new());
        for folder in listed("modules") {
            flags.extend(["-M".into(), selection.corpus.join("nzsl").join(folder).into()]);
        }
        for define in listed("options") {
            name += &format!(" -D{define}");
            flags.push(format!("-D{define}").into());
        }
        programs.push(Program { name, files: vec![path], flags });
    }
    programs
}

/// `x.vert` goes with `x.frag`.
pub fn glsl(selection: &Selection) -> Vec<Program> {
    let mut programs = BTreeMap::<PathBuf, Program>::new();
    for (path, row) in selection.rows("glsl") {
        let is_drawn = ["vert", "frag"].contains(&row["stage"].as_str());
        let key = if is_drawn { path.with_extension("") } else { path.clone() };
        let new = || Program { name: row["path"].clone(), files: Vec::new(), flags: Vec::new() };
        let program = programs.entry(key).or_insert_with(new);
        if !program.files.is_empty() {
            program.name += &format!(" and .{}", row["stage"]);
        }
        program.files.push(path);
    }
    programs.into_values().collect()
}
