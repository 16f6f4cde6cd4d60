//! Gives instructions their spans, from `OpLine` or from `NonSemantic.Shader.DebugInfo`.
//!
//! A file whose text the module lacks becomes a source of blank lines, so that messages still name the line.

use kiln_ir::{Name, SourceId, Sources, Span};
use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;

use super::binary::{self, Id, Inst};
use crate::tokens::Tokens;

/// The version follows.
const DEBUG_INFO: &str = "NonSemantic.Shader.DebugInfo.";
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;

/// How many blank lines may stand for missing text, in all.
const MOST_BLANK_LINES: usize = 1 << 20;

/// Where each word first stands in the sources. Global declarations have no line, but they have a name.
#[derive(Default)]
pub struct Declarations(FxHashMap<Name, Span>);

impl Declarations {
    /// A sampler that was taken out of a struct, such as `material.map`, is found by its variable.
    pub fn find(&self, name: &str) -> Span {
        self.0.get(name.split('.').next().unwrap_or(name)).copied().unwrap_or_default()
    }
}

/// Sets the span of each instruction, and adds the sources that are not among `files`.
pub fn locate(insts: &mut [Inst], sources: &mut Sources, files: &[(String, SourceId)]) -> Declarations {
    let mut debug = DebugInfo::default();
    let places: Vec<_> = insts.iter().map(|inst| debug.follow(inst)).collect();
    let mut lines = FxHashMap::default();
    let mut blank_lines = MOST_BLANK_LINES;
    for file in &debug.files {
        let name = debug.strings.get(&file.name).map(|&words| binary::string(words).0).unwrap_or_default();
        let source = match files.iter().find(|(known, _)| *known == name) {
            Some(&(_, source)) => source,
            None if file.text.is_empty() => {
                let count = (file.last_line as usize).min(blank_lines);
                blank_lines -= count;
                sources.add(&name, &"\n".repeat(count))
            }
            None => sources.add(&name, without_prologue(&String::from_utf8_lossy(&file.text))),
        };
        lines.insert(file.name, line_spans(sources, source));
    }
    for (inst, place) in insts.iter_mut().zip(places) {
        let span = place.and_then(|(file, line)| lines.get(&file)?.get(line.checked_sub(1)? as usize));
        inst.span = span.copied().unwrap_or_default();
    }
    let mut declarations = Declarations::default();
    for (index, source) in sources.iter().enumerate() {
        for (start, word) in Tokens::new(&source.text) {
            let span = Span::new(kiln_ir::Id::from_index(index), start..start + word.len());
            declarations.0.entry(word.into()).or_insert(span);
        }
    }
    declarations
}

struct File {
    /// An `OpString`.
    name: Id,
    text: Vec<u8>,
    last_line: u32,
}

#[derive(Default)]
struct DebugInfo<'w> {
    strings: FxHashMap<Id, &'w [u32]>,
    numbers: FxHashMap<Id, u32>,
    set: Option<Id>,
    files: Vec<File>,
    /// The position in `files` of an `OpString` or a `DebugSource`.
    positions: FxHashMap<Id, usize>,
    /// The file that text is added to.
    open: Option<usize>,
    /// The file's name, and the line.
    place: Option<(Id, u32)>,
}

impl<'w> DebugInfo<'w> {
    /// The place of the next instruction. One that is damaged says nothing.
    fn follow(&mut self, inst: &Inst<'w>) -> Option<(Id, u32)> {
        match (inst.op, inst.operands) {
            (Opcode::String, words) => drop(self.strings.insert(inst.id, words)),
            (Opcode::Constant, &[number]) if self.set.is_some() => drop(self.numbers.insert(inst.id, number)),
            (Opcode::ExtInstImport, words) if binary::string(words).0.starts_with(DEBUG_INFO) => {
                self.set = Some(inst.id)
            }
            (Opcode::Source, &[_, _, name, ref text @ ..]) if !text.is_empty() => self.start_text(name, text),
            (Opcode::SourceContinued, text) => self.add_text(text),
            (Opcode::Line, &[name, line, _]) => self.move_to(name, line),
            (Opcode::NoLine | Opcode::FunctionEnd, _) => self.place = None,
            (Opcode::ExtInst, &[set, ref rest @ ..]) if Some(set) == self.set => {
                self.follow_extended(inst.id, rest)
            }
            _ => {}
        }
        // A line before a global is for that one alone.
        let is_global = inst.op == Opcode::Variable && inst.operands.first() != Some(&FUNCTION_CLASS);
        if is_global { self.place.take() } else { self.place }
    }

    fn follow_extended(&mut self, id: Id, operands: &[u32]) {
        let text = |id: Option<&Id>| id.and_then(|id| self.strings.get(id).copied()).unwrap_or(&[]);
        match *operands {
            [DEBUG_SOURCE, name, ref rest @ ..] => {
                self.start_text(name, text(rest.first()));
                self.positions.extend(self.open.map(|position| (id, position)));
            }
            [DEBUG_SOURCE_CONTINUED, more] => self.add_text(text(Some(&more))),
            [DEBUG_LINE, source, line, ..] => {
                self.move_to(source, self.numbers.get(&line).copied().unwrap_or(0))
            }
            [DEBUG_NO_LINE] => self.place = None,
            _ => {}
        }
    }

    fn start_text(&mut self, name: Id, text: &[u32]) {
        let position = self.position(name);
        if !text.is_empty() {
            self.files[position].text.clear();
        }
        self.open = Some(position);
        self.add_text(text);
    }

    fn add_text(&mut self, words: &[u32]) {
        if let Some(text) = self.open.map(|open| &mut self.files[open].text)
            && text.len() < kiln_ir::limits::SOURCE_BYTES
        {
            text.extend(binary::string_bytes(words).0);
        }
    }

    fn move_to(&mut self, file: Id, line: u32) {
        let position = self.position(file);
        let file = &mut self.files[position];
        file.last_line = file.last_line.max(line);
        self.place = Some((file.name, line));
    }

    fn position(&mut self, name: Id) -> usize {
        *self.positions.entry(name).or_insert_with(|| {
            self.files.push(File { name, text: Vec::new(), last_line: 0 });
            self.files.len() - 1
        })
    }
}

const FUNCTION_CLASS: u32 = rspirv::spirv::StorageClass::Function as u32;

/// For SPIR-V 1.0, glslang puts its flags before the text.
fn without_prologue(text: &str) -> &str {
    let after = text.starts_with("// OpModuleProcessed").then(|| text.split_once("\n#line 1\n")).flatten();
    after.map_or(text, |(_, text)| text)
}

/// Each line, without its indentation.
pub fn line_spans(sources: &Sources, source: SourceId) -> Vec<Span> {
    let mut start = 0;
    let spans = sources[source].text.split_inclusive('\n').map(|line| {
        let first = start + line.len() - line.trim_start_matches([' ', '\t']).len();
        start += line.len();
        Span::new(source, first..first + line.trim_start_matches([' ', '\t']).trim_end().len())
    });
    spans.collect()
}
