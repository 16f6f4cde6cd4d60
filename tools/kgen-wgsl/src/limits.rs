//! The sizes past which a browser's compiler may refuse a module.
//!
//! WGSL promises the limits in section 2.4 of its specification, and Tint takes more. Functions and switches are
//! lowered to fit the promise. A type past Tint's limit is an error; anything between the two gets a warning, since
//! a browser that cannot take it says so. [`print`](crate::print) and `literals` see to nesting and constructors.

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Builder, Case, Diagnostic, Exit, InstId, InstKind, Length, Module, Op, Rewrite, SideTable, Space,
    Span, Type, TypeKind, Types,
};
use kiln_passes::optimize::inline_calls;
use rustc_hash::FxHashSet;

use crate::PAST_DEFAULT_LIMIT;

/// Of a struct's members, and of a switch's values with its `default`.
const PROMISED_COUNT: usize = 1023;
const TINT_COUNT: usize = 16383;
const PROMISED_DEPTH: u32 = 15;
const TINT_DEPTH: u32 = 255;
/// Tint's parser goes 128 deep, counting the statement around a type.
const MAX_ARRAYS_IN_ARRAYS: u32 = 100;
/// Tint's limit on an array that is not in a storage buffer.
pub const MAX_ELEMENTS: u32 = 65535;
/// Of a function's variables, and of the private ones that an entry point uses.
const PROMISED_BYTES: u64 = 8192;
const MAX_PARAMETERS: usize = 255;
/// The printer hands built-in values down as parameters. No stage has more than this.
const ROOM_FOR_BUILTINS: usize = 10;
/// A longer switch gets longer pieces, since each piece nests deeper.
const USUAL_PIECES: usize = 16;

/// Inlines the functions that have too many parameters.
pub fn inline_wide_functions(module: &mut Module) -> Result<(), Diagnostic> {
    let is_wide =
        |module: &Module, id| module.functions[id].params.len() + ROOM_FOR_BUILTINS > MAX_PARAMETERS;
    if !module.functions.ids().any(|id| is_wide(module, id)) {
        return Ok(());
    }
    inline_calls(module, is_wide)
}

/// Moves the cases that a switch has no room for to another in its `default`.
pub fn split_switches(module: &mut Module) {
    let is_long = |kind: &InstKind| matches!(kind, InstKind::Switch { cases, .. } if count_values(cases) >= PROMISED_COUNT);
    for func in module.functions.ids() {
        let body = module.functions[func].body.as_ref();
        if body.is_some_and(|body| body.insts.values().any(|inst| is_long(&inst.kind))) {
            module.rewrite(func, |b, id| {
                if is_long(&b.body[id].kind) {
                    split_switch(b, id);
                }
                Rewrite::Keep
            });
        }
    }
}

fn count_values(cases: &[Case]) -> usize {
    cases.iter().map(|case| case.values.len()).sum()
}

fn split_switch(b: &mut Builder, id: InstId) {
    let InstKind::Switch { cases, mut default } = b.body[id].kind.clone() else { return };
    let room = count_values(&cases).div_ceil(USUAL_PIECES).clamp(PROMISED_COUNT - 1, TINT_COUNT - 1);
    let (mut pieces, mut filled) = (Vec::<Vec<Case>>::new(), room);
    for case in cases {
        for (index, values) in case.values.chunks(room).enumerate() {
            if filled + values.len() > room {
                pieces.push(Vec::new());
                filled = 0;
            }
            filled += values.len();
            let region = match index {
                0 => case.region,
                _ => b.region(|b| b.append_copy(None, case.region, &mut SideTable::default())),
            };
            pieces.last_mut().expect("pushed above").push(Case { values: values.to_vec(), region });
        }
    }
    let results: Vec<Type> = b.body[id].results.iter().map(|&result| b.body[result].ty).collect();
    for cases in pieces.drain(1..).rev() {
        let (inner, selector) = (InstKind::Switch { cases: cases.into(), default }, b.body[id].args.clone());
        default = b.region(|b| Exit::Yield(b.push(inner, selector, &results)));
    }
    b.body[id].kind = InstKind::Switch { cases: pieces.remove(0).into(), default };
}

/// The errors and warnings for a module that is ready to print.
pub fn check_limits(module: &Module) -> Vec<Diagnostic> {
    let mut checker = Checker { types: &module.types, seen: FxHashSet::default(), found: Vec::new() };
    for global in module.globals.values() {
        checker.whole_type(global.ty, matches!(global.space, Space::Storage(_)), global.span);
    }
    for (id, body) in module.bodies() {
        let function = &module.functions[id];
        if function.params.len() > MAX_PARAMETERS {
            let message = format!("`{}` has more than {MAX_PARAMETERS} parameters", function.name);
            checker.found.push(past_tint(message, function.span));
        }
        for &ty in function.params.iter().chain(&function.result) {
            checker.whole_type(ty, false, function.span);
        }
        let mut bytes = 0;
        body.walk(Body::ROOT, &mut |_, inst| {
            for &arg in &inst.args {
                checker.whole_type(module.type_of(body, arg), false, inst.span.or(function.span));
            }
            if inst.op() == Some(Op::Var) {
                bytes += body[inst.results[0]].ty.as_pointer().map_or(0, |(_, ty)| module.types.size(ty));
            }
        });
        if bytes > PROMISED_BYTES {
            let what = format!("`{}` has {bytes} bytes of variables", function.name);
            checker.found.push(past_promise(what, PROMISED_BYTES, function.span));
        }
    }
    checker.found.extend(private_warnings(module));
    checker.found
}

fn private_warnings(module: &Module) -> Vec<Diagnostic> {
    let private_bytes = |id| {
        let global = &module.globals[id];
        if global.space == Space::Private { module.types.size(global.ty) } else { 0 }
    };
    if module.globals.ids().map(private_bytes).sum::<u64>() <= PROMISED_BYTES {
        return Vec::new();
    }
    let warnings = module.entry_points().filter_map(|(id, function, _)| {
        let bytes: u64 = module.globals_used_by(id).into_iter().map(private_bytes).sum();
        let what = format!("`{}` uses {bytes} bytes of private variables", function.name);
        (bytes > PROMISED_BYTES).then(|| past_promise(what, PROMISED_BYTES, function.span))
    });
    warnings.collect()
}

struct Checker<'m> {
    types: &'m Types,
    /// Each with whether it is in a storage buffer.
    seen: FxHashSet<(Type, bool)>,
    found: Vec<Diagnostic>,
}

impl Checker<'_> {
    fn whole_type(&mut self, ty: Type, is_in_storage: bool, span: Span) {
        let (ty, is_in_storage) = match ty.as_pointer() {
            Some((space, pointee)) => (pointee, matches!(space, Space::Storage(_))),
            None => (ty, is_in_storage),
        };
        if ty.is_builtin() || self.seen.contains(&(ty, is_in_storage)) {
            return;
        }
        // A vector adds a level, and a matrix two.
        if self.types.depth(ty) + 2 > PROMISED_DEPTH {
            let depth = nesting_depth(self.types, ty, &mut Default::default());
            let what = format!("a type nests {depth} deep");
            if depth > TINT_DEPTH {
                self.found.push(past_tint(format!("{what}, and browsers take {TINT_DEPTH}"), span));
            } else if depth > PROMISED_DEPTH {
                self.found.push(past_promise(what, PROMISED_DEPTH.into(), span));
            }
        }
        self.parts(ty, is_in_storage, 0, span);
    }

    /// `arrays` is how many arrays directly enclose `ty`.
    fn parts(&mut self, ty: Type, is_in_storage: bool, arrays: u32, span: Span) {
        if ty.is_builtin() || !self.seen.insert((ty, is_in_storage)) && self.types.as_struct(ty).is_some() {
            return;
        }
        if let TypeKind::Array { element, length, .. } = self.types.kind(ty) {
            if !is_in_storage && matches!(length, Length::Fixed(count) if count > MAX_ELEMENTS) {
                return self.found.push(long_array().at(span));
            }
            if arrays == MAX_ARRAYS_IN_ARRAYS {
                return self.found.push(past_tint(format!("arrays nest more than {arrays} deep"), span));
            }
            self.parts(element, is_in_storage, arrays + 1, span);
        }
        let Some(definition) = self.types.as_struct(ty) else { return };
        let count = definition.members.len();
        if count > PROMISED_COUNT {
            let what = format!("`{}` has {count} members", definition.name);
            self.found.push(match count > TINT_COUNT {
                true => past_tint(format!("{what}, and browsers take {TINT_COUNT}"), span),
                false => past_promise(what, PROMISED_COUNT as u64, span),
            });
        }
        for member in &definition.members {
            self.parts(member.ty, is_in_storage, 0, span);
        }
    }
}

/// As WGSL counts it.
fn nesting_depth(types: &Types, ty: Type, known: &mut rustc_hash::FxHashMap<Type, u32>) -> u32 {
    if let Some(&depth) = known.get(&ty) {
        return depth;
    }
    let members = types.as_struct(ty).into_iter().flat_map(|definition| &definition.members);
    let parts = members.map(|member| member.ty).chain(types.element(ty).map(|(element, _)| element));
    let depth = parts.map(|part| 1 + nesting_depth(types, part, known)).max().unwrap_or(0);
    known.insert(ty, depth);
    depth
}

/// The refusal of an array of more than [`MAX_ELEMENTS`].
pub fn long_array() -> Diagnostic {
    let message = format!("WGSL has no arrays of over {MAX_ELEMENTS} elements outside storage buffers");
    Diagnostic::error(E0735, message)
}

fn past_tint(message: String, span: Span) -> Diagnostic {
    Diagnostic::error(E0761, message).at(span)
}

fn past_promise(what: String, limit: u64, span: Span) -> Diagnostic {
    Diagnostic::warning(PAST_DEFAULT_LIMIT, format!("{what}, and a browser may refuse more than {limit}"))
        .at(span)
}
