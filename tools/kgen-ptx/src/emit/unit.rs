//! The file as a whole: its header, its data and the order of its functions.

use std::fmt::Write;

use indexmap::IndexSet;
use kiln_ir::codes::*;
use kiln_ir::reflect::Reflection;
use kiln_ir::{ConstId, Diagnostic, FuncId, GlobalId, Mode, Module, Scalar, SideTable};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Emitter;
use super::debug_info::Lines;
use super::inputs::Inputs;
use super::kernel::{register_limit, threads_of};
use super::symbols::Symbols;
use super::values::Shapes;
use crate::arch::{Arch, Version};
use kiln_passes::lower::functions_under;
use kiln_passes::tiles::TensorMaps;

/// CUDA's limit for one thread.
pub const MOST_LOCAL_BYTES: u64 = 512 << 10;

pub struct Settings {
    pub arch: Arch,
    pub debug_info: bool,
    pub tensor_maps: TensorMaps,
}

/// What the functions of one file share.
pub(super) struct Unit<'a> {
    pub module: &'a Module,
    pub settings: &'a Settings,
    pub symbols: Symbols,
    pub inputs: SideTable<FuncId, Inputs>,
    /// Whether an entry point that runs the function asks to preserve `f32` subnormals.
    pub keeps_subnormals: SideTable<FuncId, bool>,
    /// The registers that a function may use, if a large block that calls it has fewer than usual.
    pub register_limits: SideTable<FuncId, Option<u32>>,
    pub shapes: Shapes,
    pub lines: Option<Lines>,
    /// The globals that the host provides: the reflection counts in this list.
    pub resources: Vec<GlobalId>,
    /// What the file needs of the architecture that was asked for.
    arch: Arch,
    version: Version,
    /// Variables and imports, each once, in the order in which they were first needed.
    declarations: IndexSet<String, FxBuildHasher>,
    tables: IndexSet<Vec<u8>, FxBuildHasher>,
    pub constant_tables: FxHashMap<ConstId, usize>,
}

/// Writes the PTX of `module`, and describes each kernel in `reflection`.
pub fn emit_module(
    module: &Module,
    settings: &Settings,
    reflection: &mut Reflection,
) -> Result<String, Diagnostic> {
    let order = module.callees_first(module.roots());
    let (arch, version) = settings.arch.nearest_known();
    let mut unit = Unit {
        module,
        settings,
        symbols: Symbols::new(module, &order)?,
        inputs: Inputs::of_all(module, &order)?,
        keeps_subnormals: SideTable::default(),
        register_limits: register_limits(module, &order),
        shapes: Shapes::new(&module.types),
        lines: settings.debug_info.then(|| Lines::new(&module.sources)),
        resources: module.globals.ids().filter(|&id| module.globals[id].is_resource()).collect(),
        arch,
        version,
        declarations: IndexSet::default(),
        tables: IndexSet::default(),
        constant_tables: FxHashMap::default(),
    };
    for func in functions_under(module, Mode::PreserveSubnormals(Scalar::F32)) {
        unit.keeps_subnormals[func] = true;
    }
    let entries: Vec<FuncId> = module.entry_points().map(|(func, ..)| func).collect();
    let mut functions = String::new();
    let mut kernel_texts = vec![0..0; entries.len()];
    for &func in &order {
        let start = functions.len();
        functions.push('\n');
        let Some(body) = &module.functions[func].body else {
            unit.declare_import(func, &mut functions);
            continue;
        };
        let mut emitter = Emitter::new(&mut unit, func, body);
        match entries.binary_search(&func) {
            Ok(position) => emitter.begin_kernel(&mut reflection.entry_points[position], &mut functions)?,
            Err(_) => emitter.begin_device_function(&mut functions),
        }
        let local_bytes = emitter.finish(&mut functions)?;
        if local_bytes > MOST_LOCAL_BYTES {
            return Err(too_much_local_memory(module, func, local_bytes));
        }
        if let Ok(position) = entries.binary_search(&func) {
            kernel_texts[position] = start..functions.len();
        }
    }
    reflection.features = vec![unit.arch.to_string()];
    let mut text = unit.preamble();
    for (entry, own) in reflection.entry_points.iter_mut().zip(kernel_texts) {
        if let Some(kernel) = &mut entry.kernel {
            kernel.text = text.len() + own.start..text.len() + own.end;
        }
    }
    text.push_str(&functions);
    unit.take_addresses(&order, &mut text);
    Ok(text)
}

/// `order` has callees before their callers.
fn register_limits(module: &Module, order: &[FuncId]) -> SideTable<FuncId, Option<u32>> {
    let mut limits = SideTable::<FuncId, Option<u32>>::default();
    if !module.has_callable_functions() {
        return limits;
    }
    for &func in order.iter().rev() {
        let function = &module.functions[func];
        let own = function.entry.as_ref().map_or(limits[func], |entry| register_limit(threads_of(entry)));
        let Some(limit) = own else { continue };
        for callee in function.callees() {
            limits[callee] = Some(limits[callee].map_or(limit, |other| other.min(limit)));
        }
    }
    limits
}

pub fn too_much_local_memory(module: &Module, func: FuncId, bytes: u64) -> Diagnostic {
    let function = &module.functions[func];
    Diagnostic::error(
        E0773,
        format!("`{}` needs {bytes} bytes of variables for each invocation", function.name),
    )
    .at(function.span)
    .note(format!("CUDA allows {MOST_LOCAL_BYTES}"))
    .help("keep large arrays in a storage buffer")
}

impl Unit<'_> {
    /// Notes that an instruction needs this version.
    pub fn require(&mut self, version: Version) {
        self.version = self.version.max(version);
    }

    /// Notes that the code will run only on the very architecture that was asked for.
    pub fn require_own_features(&mut self) {
        self.arch = self.settings.arch;
        self.require(Version(8, 0));
    }

    /// Puts `text` before the functions, unless it is there.
    pub fn declare(&mut self, text: &str) {
        if !self.declarations.contains(text) {
            self.declarations.insert(text.into());
        }
    }

    /// The number `N` of `$tableN`, which holds `bytes` in global memory.
    pub fn table(&mut self, bytes: Vec<u8>) -> usize {
        self.tables.insert_full(bytes).0
    }

    /// `ptxas` (13.0 to 13.2 at least) lets a function whose callers it knows overwrite uniform registers that
    /// the other side of a divergent branch still needs. One whose address is taken keeps to the standard ABI.
    fn take_addresses(&self, functions: &[FuncId], out: &mut String) {
        let is_called = |func: &&FuncId| {
            let function = &self.module.functions[**func];
            function.body.is_some() && function.entry.is_none()
        };
        let symbols: Vec<&str> =
            functions.iter().filter(is_called).map(|&func| self.symbols.of(func)).collect();
        if !symbols.is_empty() {
            let _ =
                writeln!(out, "\n.global .u64 $functions[{}] = {{{}}};", symbols.len(), symbols.join(", "));
        }
    }

    fn preamble(&self) -> String {
        let (arch, Version(major, minor)) = (self.arch, self.version);
        let mut text =
            format!("// Generated by Kiln\n.version {major}.{minor}\n.target {arch}\n.address_size 64\n");
        if let Some(lines) = &self.lines {
            lines.write_files(&self.module.sources, &mut text);
        }
        for (number, bytes) in self.tables.iter().enumerate() {
            let _ = write!(text, "\n.global .align 16 .b8 $table{number}[{}]", bytes.len());
            // What an initialiser leaves out is zero.
            let written = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            for (position, byte) in bytes[..written].iter().enumerate() {
                let before = match position {
                    0 => " = {\n\t",
                    _ if position % 32 == 0 => ",\n\t",
                    _ => ",",
                };
                let _ = write!(text, "{before}{byte}");
            }
            text.push_str(if written == 0 { ";\n" } else { "\n};\n" });
        }
        self.declarations.iter().for_each(|declaration| text.extend(["\n", declaration, "\n"]));
        text
    }
}
