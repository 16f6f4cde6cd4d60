//! Output as an array, to compile into a host program.

use std::path::Path;

use kiln::Emit;

const ITEMS_PER_LINE: usize = 8;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Write the code as an array in this language: SPIR-V as words, the rest as bytes
    #[arg(id = "array", long, value_enum, value_name = "LANGUAGE")]
    pub language: Option<Language>,
    /// The array's name [default: from the file's name]
    #[arg(long, value_name = "NAME", requires = "array", value_parser = identifier)]
    array_name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    /// Text ends with a zero, so that the array is also a string
    C,
    Rust,
}

impl Options {
    /// Refuses a name that the language has taken.
    pub fn check(&self) -> Result<(), String> {
        let (language, name) = match (self.language, &self.array_name) {
            (Some(Language::C), Some(name)) if kreflect::is_taken_in_c(name) => ("C", name),
            (Some(Language::Rust), Some(name)) if kreflect::is_rust_keyword(name) => ("Rust", name),
            _ => return Ok(()),
        };
        Err(format!("--array-name cannot be `{name}`, which {language} reserves"))
    }

    pub fn wrap(&self, mut code: Vec<u8>, emit: Emit, file: Option<&Path>) -> Vec<u8> {
        let Some(language) = self.language else { return code };
        let has_words = emit == Emit::Spirv && code.starts_with(&SPIRV_MAGIC.to_le_bytes());
        if language == Language::C && !has_words && emit != Emit::BinaryIr {
            code.push(0);
        }
        let (bits, items): (_, Vec<String>) = if has_words {
            (
                32,
                code.as_chunks()
                    .0
                    .iter()
                    .map(|&word| format!("{:#010x},", u32::from_le_bytes(word)))
                    .collect(),
            )
        } else {
            (8, code.iter().map(|byte| format!("{byte:#04x},")).collect())
        };
        let lines: String =
            items.chunks(ITEMS_PER_LINE).map(|line| format!("    {}\n", line.join(" "))).collect();
        let (name, count) = (self.name(language, emit, file), items.len());
        match language {
            Language::C => {
                format!("#include <stdint.h>\n\nstatic const uint{bits}_t {name}[{count}] = {{\n{lines}}};\n")
            }
            Language::Rust => format!("pub static {name}: [u{bits}; {count}] = [\n{lines}];\n"),
        }
        .into_bytes()
    }

    /// The extension on a name from a file keeps it from being a keyword.
    fn name(&self, language: Language, emit: Emit, file: Option<&Path>) -> String {
        self.array_name.clone().unwrap_or_else(|| {
            let stem = file.and_then(Path::file_prefix).unwrap_or_default().to_string_lossy();
            let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let prefix = if stem.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "shader" };
            let name = format!("{prefix}{stem}_{}", emit.extension());
            if language == Language::Rust { name.to_uppercase() } else { name }
        })
    }
}

const SPIRV_MAGIC: u32 = 0x0723_0203;

fn identifier(name: &str) -> Result<String, &'static str> {
    let is_valid = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_valid {
        Ok(name.into())
    } else {
        Err("a name has letters, digits and `_`, and starts with no digit")
    }
}
