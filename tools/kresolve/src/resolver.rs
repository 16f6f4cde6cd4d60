//! The state of one resolution, and how it collects errors.

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use kiln_ir::codes::*;
use kiln_ir::{
    Arena, Builder, Diagnostic, DiagnosticCode, Flags, FuncId, GlobalId, PipeId, Severity, SideTable,
    SourceOption, Span, Value, limits,
};
use kiln_syntax::{Dialect, Expr, Language};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::code::{Instance, InstanceKey, Loop, Usage};
use crate::declare::{Block, ExternalBlock, FunctionDecl};
use crate::derivatives::Placeholder;
use crate::library::THIS_FILE;
use crate::names::{Scopes, Symbol};
use crate::types::{EnumDef, StructDef, Ty};
use crate::{Define, Library};

kiln_ir::id!(ModuleId);
kiln_ir::id!(DeclId);
kiln_ir::id!(BlockId);
kiln_ir::id!(StructId);
kiln_ir::id!(EnumId);

pub const ROOT: ModuleId = ModuleId(0);

/// Past this many errors, the rest are likely to be echoes.
const MOST_ERRORS: usize = 50;
/// Walking this many nodes costs about as much as making one instruction.
const STEPS_PER_INST: usize = 4;

/// Why a construct was given up: an error, or nothing if it only uses something whose error is reported.
pub struct Stop(pub Option<Diagnostic>);

pub type Res<T> = Result<T, Stop>;

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Stop {
        Stop(Some(error))
    }
}

/// A `-D`, and what its value parses to.
pub type ParsedDefine<'a> = (&'a Define, Result<Expr, Vec<Diagnostic>>);

pub struct Resolver<'a> {
    /// Holds the body being lowered. Between bodies it takes what a failed constant expression leaves.
    pub b: Builder<'a>,
    pub frame: Frame<'a>,
    pub library: &'a Library,
    pub defines: &'a [ParsedDefine<'a>],
    pub dependencies: Vec<PathBuf>,

    pub modules: Arena<ModuleId, ModuleScope<'a>>,
    /// `None` for a module that could not be loaded.
    pub modules_by_name: FxHashMap<&'a str, Option<ModuleId>>,
    /// How many modules have all their items declared.
    pub finished_modules: usize,
    pub option_names: FxHashSet<&'a str>,
    /// Those whose types are right, in the order of their declarations.
    pub options: Vec<SourceOption>,
    /// Whether the options are only listed, so that one without a value is no error.
    pub lists_options: bool,

    pub structs: Arena<StructId, StructDef>,
    pub enums: Arena<EnumId, EnumDef<'a>>,
    /// Each array type's element and length.
    pub arrays: IndexSet<(Ty, Option<u32>), FxBuildHasher>,

    /// The structs that `frexp` and `modf` give, by name and operand.
    pub result_structs: FxHashMap<(&'static str, Ty), Ty>,

    pub blocks: Arena<BlockId, Block<'a>>,
    pub externals: Vec<ExternalBlock>,
    pub workgroup_variables: Vec<(GlobalId, Ty)>,
    pub pipe_elements: Arena<PipeId, Ty>,
    /// What the output keeps: all that the root declares, and what is used of the rest.
    pub kept_globals: SideTable<GlobalId, bool>,
    pub kept_pipes: SideTable<PipeId, bool>,

    pub functions: Arena<DeclId, FunctionDecl<'a>>,
    /// The functions to lower even if nothing calls them.
    pub wanted: Vec<DeclId>,
    pub instances: Arena<FuncId, Instance>,
    pub instance_ids: FxHashMap<InstanceKey, FuncId>,
    /// The functions that are made for an intrinsic or an operator on elements, by its name and its operands.
    pub element_functions: FxHashMap<(String, Vec<Ty>, Flags), FuncId>,
    /// The declared functions that are applied to the elements of a matrix, and where.
    pub applied_functions: Vec<(FuncId, Span)>,
    /// By the function that is differentiated, and whether in reverse.
    pub placeholders: IndexMap<(FuncId, bool), Placeholder, FxBuildHasher>,

    /// The work done so far, in nodes walked, but for the instructions of the body at hand.
    pub steps: usize,
    /// Set once going on would be a waste.
    pub is_halted: bool,
    pub diagnostics: Vec<Diagnostic>,
    /// Counts an error each time it is met, though it is listed once.
    pub errors: usize,
    listed: FxHashSet<(Span, DiagnosticCode)>,
}

pub struct ModuleScope<'a> {
    pub name: &'a str,
    pub language: Language,
    /// What stands for [`THIS_FILE`] in this module's spans.
    pub source: u32,
    pub symbols: FxHashMap<&'a str, Symbol<'a>>,
    pub exports: Vec<&'a str>,
    /// The root, or a module inside its file.
    pub is_root: bool,
    /// For an inline module, the one that holds it.
    pub outer: Option<ModuleId>,
    /// Where it stands in the order in which modules are finished; `None` until then.
    pub rank: Option<usize>,
    /// A failed `import *` may have left out any name.
    pub is_incomplete: bool,
}

/// Where the construct at hand stands.
pub struct Frame<'a> {
    pub module: ModuleId,
    pub language: Language,
    pub source: u32,
    pub locals: Scopes<'a, Symbol<'a>>,
    /// `None` outside a body.
    pub function: Option<FuncId>,
    pub usage: Usage,
    pub loops: Vec<Loop>,
    /// For each parameter of an entry point.
    pub input_locations: FxHashMap<Value, u32>,
}

impl Frame<'_> {
    pub fn new(module: ModuleId, language: Language, source: u32) -> Self {
        let (locals, usage, input_locations) = Default::default();
        Frame { module, language, source, locals, function: None, usage, loops: Vec::new(), input_locations }
    }
}

impl<'a> Resolver<'a> {
    pub fn new(b: Builder<'a>, library: &'a Library, defines: &'a [ParsedDefine<'a>]) -> Resolver<'a> {
        Resolver {
            b,
            frame: Frame::new(ROOT, Language::FULL, 0),
            library,
            defines,
            dependencies: Vec::new(),
            modules: Arena::default(),
            modules_by_name: FxHashMap::default(),
            finished_modules: 0,
            option_names: FxHashSet::default(),
            options: Vec::new(),
            lists_options: false,
            structs: Arena::default(),
            enums: Arena::default(),
            arrays: IndexSet::default(),
            result_structs: FxHashMap::default(),
            blocks: Arena::default(),
            externals: Vec::new(),
            workgroup_variables: Vec::new(),
            pipe_elements: Arena::default(),
            kept_globals: SideTable::default(),
            kept_pipes: SideTable::default(),
            functions: Arena::default(),
            wanted: Vec::new(),
            instances: Arena::default(),
            instance_ids: FxHashMap::default(),
            element_functions: FxHashMap::default(),
            applied_functions: Vec::new(),
            placeholders: IndexMap::default(),
            steps: 0,
            is_halted: false,
            diagnostics: Vec::new(),
            errors: 0,
            listed: FxHashSet::default(),
        }
    }

    /// Runs `work` at the top level of `module`.
    pub fn inside<T>(&mut self, module: ModuleId, work: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        let ModuleScope { language, source, .. } = self.modules[module];
        let outer = std::mem::replace(&mut self.frame, Frame::new(module, language, source));
        let result = work(self).map_err(|Stop(error)| Stop(error.map(|error| self.located(error))));
        self.frame = outer;
        result
    }

    /// A span of the tree at hand as the output numbers it. Any span that is kept goes through here.
    pub fn locate(&self, span: Span) -> Span {
        if span.source == THIS_FILE { Span { source: self.frame.source, ..span } } else { span }
    }

    /// Gives `span` to the instructions that follow.
    pub fn at(&mut self, span: Span) {
        self.b.span = self.locate(span);
    }

    pub fn is_kiln(&self) -> bool {
        self.frame.language.dialect == Dialect::Kiln
    }

    /// Fails unless the module at hand has `feature(kiln)`.
    pub fn require_kiln(&self, span: Span, what: impl std::fmt::Display) -> Res<()> {
        self.require(Dialect::Kiln, span, what)
    }

    pub fn require(&self, dialect: Dialect, span: Span, what: impl std::fmt::Display) -> Res<()> {
        self.frame.language.require(dialect, what).map_err(|error| error.at(span).into())
    }

    /// Reports the error of `result`, if any, so that the walk can go on.
    pub fn recover<T>(&mut self, result: Res<T>) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(Stop(Some(error))) => self.report(error),
            Err(Stop(None)) => self.errors += 1,
        }
        None
    }

    /// Lists an error or a warning, once for each place, however often unrolling and generics meet it.
    pub fn report(&mut self, diagnostic: Diagnostic) {
        let diagnostic = self.located(diagnostic);
        let is_error = diagnostic.severity != Severity::Warning;
        self.errors += usize::from(is_error);
        let is_new = diagnostic.span.is_none() || self.listed.insert((diagnostic.span, diagnostic.code));
        if is_new && !self.is_halted && (is_error || self.diagnostics.len() < MOST_ERRORS) {
            let diagnostic = self.with_uses(diagnostic);
            self.diagnostics.push(diagnostic);
            let errors = self.diagnostics.iter().filter(|listed| listed.severity != Severity::Warning);
            self.is_halted = errors.count() >= MOST_ERRORS;
        }
    }

    pub fn warn(&mut self, code: DiagnosticCode, span: Span, message: String, outcome: &str) {
        self.report(Diagnostic::warning(code, message).at(span).note(outcome));
    }

    /// The work done so far, in steps.
    pub fn spent(&self) -> usize {
        self.steps + self.b.body.insts.len() * STEPS_PER_INST
    }

    /// Counts the making of `insts` instructions.
    pub fn spend(&mut self, insts: usize) {
        self.steps += insts * STEPS_PER_INST;
    }

    /// Halts if `more` steps would take the program past the limit on instructions.
    pub fn afford(&mut self, more: usize, span: Span) -> Res<()> {
        if !self.is_halted && self.spent().saturating_add(more) > limits::INSTS * STEPS_PER_INST {
            let limit = limits::INSTS;
            let error = error!(E0904, span, "this takes the program past the limit of {limit} instructions");
            self.report(
                error.note("each trip of an unrolled loop counts, and so does each form of a generic"),
            );
            self.is_halted = true;
        }
        if self.is_halted { Err(Stop(None)) } else { Ok(()) }
    }

    fn located(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.span = self.locate(diagnostic.span);
        diagnostic.notes.iter_mut().for_each(|note| note.span = self.locate(note.span));
        diagnostic
    }
}
