//! Removes the pointer and handle arguments that a target cannot pass, by copying the callee once for each
//! shape of access path that it is called with.
//!
//! ```text
//! Scan(&tiles[i].rows)   becomes   Scan'(i)        which starts with   p = &tiles[i].rows
//! Swap(&v.x, &v.y)       becomes   Swap'(&v, 0, 1)
//! ```
//!
//! Leaves: each pointer or handle argument of a function with a body is one that the target can pass, or a
//! whole variable or parameter; no two pointer arguments of a call lead to one root; none that can be written
//! through has an index that may be out of range, so that the callee can test it. That holds in the functions that
//! an entry point or an export runs; the others may be dropped, and all ids may change.

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Builder, Diagnostic, DiagnosticCode, FuncId, Function, GlobalId, Module, Op, Rewrite, SideTable,
    Space, Symbol, Type, Value, Values, limits,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::{AccessPath, Selector, may_stray};

pub(crate) const TOO_MANY_COPIES: DiagnosticCode = E0960;

/// A module is refused if it needs both this many copies beyond one for each call, and so many instructions in them.
/// Programs that merely call a function with each of many resources stay below the first.
const MOST_EXTRA_COPIES: usize = 1_000;
const MOST_COPIED_INSTS: usize = 250_000;

/// `can_pass(space, is_whole)` says whether the target passes such a pointer (or, for [`Space::Handle`], such
/// a handle) as it is. A pointer is whole if it points at a variable and not into one. A target with rules
/// against aliasing passes nothing that leads to a global.
pub fn specialize_pointer_parameters(
    module: &mut Module,
    can_pass: impl Fn(Space, bool) -> bool,
) -> Result<(), Diagnostic> {
    let takes_reference = |function: &Function| function.params.iter().any(|&ty| space(module, ty).is_some());
    if !module.functions.values().any(takes_reference) {
        return Ok(());
    }
    forecast_copies(module, |space| !can_pass(space, true) && !can_pass(space, false))?;
    let mut pending: Vec<FuncId> = module.roots().collect();
    let mut reached = SideTable::<FuncId, bool>::default();
    let mut copies = FxHashMap::<(FuncId, Vec<Passing>), FuncId>::default();
    let mut copied_insts = 0;
    while let Some(func) = pending.pop() {
        if std::mem::replace(&mut reached[func], true) {
            continue;
        }
        module.rewrite(func, |b, id| {
            let Some(Op::Call(callee)) = b.body[id].op() else {
                pending.extend(b.body[id].callee());
                return Rewrite::Keep;
            };
            let (passings, args) = describe_arguments(b, &b.body[id].args, &can_pass);
            if b.module.functions[callee].body.is_none() || passings.iter().all(|way| *way == Passing::AsIs) {
                pending.push(callee);
                return Rewrite::Keep;
            }
            if copied_insts > limits::INSTS {
                return Rewrite::Keep;
            }
            let types: Vec<Type> = args.iter().map(|&arg| b.type_of(arg)).collect();
            let copy = *copies.entry((callee, passings)).or_insert_with_key(|(_, passings)| {
                let copy = specialize(b.module, callee, passings, &types);
                copied_insts += b.module.functions[copy].body.as_ref().map_or(0, |body| body.insts.len());
                copy
            });
            pending.push(copy);
            b.call(copy, &args).into()
        });
        if copied_insts > limits::INSTS {
            return Err(too_many_copies(
                &module.functions[func],
                format!("the program has more than {} instructions", limits::INSTS),
            ));
        }
    }
    if !copies.is_empty() {
        module.retain(|symbol| !matches!(symbol, Symbol::Function(id) if !reached[id]));
    }
    Ok(())
}

fn too_many_copies(function: &Function, message: String) -> Diagnostic {
    Diagnostic::error(TOO_MANY_COPIES, message)
        .at(function.span)
        .note("this target needs a copy of a function for each place that a reference to it names")
}

/// Refuses a module whose copies grow out of all proportion, before any is built: calls that hand on their references in changing
/// order need a copy for each permutation. It counts only the globals in spaces that are `never_passed`, so it
/// never counts too many.
fn forecast_copies(module: &Module, never_passed: impl Fn(Space) -> bool) -> Result<(), Diagnostic> {
    /// The global that each argument leads to.
    type Targets = SmallVec<[Option<GlobalId>; 8]>;

    let is_never_passed = |ty: Type| space(module, ty).is_some_and(&never_passed);
    let can_permute =
        |function: &Function| function.params.iter().filter(|&&ty| is_never_passed(ty)).count() > 1;
    if !module.functions.values().any(can_permute) {
        return Ok(());
    }
    let (mut sizes, mut calls) =
        (module.functions.side_table::<usize>(), module.functions.side_table::<Vec<_>>());
    for (func, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            sizes[func] += 1;
            if let Some(Op::Call(callee)) = inst.op() {
                let root = |&arg: &Value| is_never_passed(module.type_of(body, arg)).then(|| body.root(arg));
                calls[func].push((callee, inst.args.iter().map(root).collect::<Vec<_>>()));
            }
        });
    }
    let roots = module.roots();
    let mut pending: Vec<_> = roots.map(|func| (func, Targets::new())).collect();
    let most_copies = MOST_EXTRA_COPIES + module.functions.ids().map(|func| calls[func].len()).sum::<usize>();
    let (mut seen, mut copied_insts) = (FxHashSet::default(), 0);
    while let Some((func, given)) = pending.pop() {
        let Some(body) = &module.functions[func].body else { continue };
        let target = |root: &Option<Value>| match (*root)? {
            Value::Local(local) => *given.get(body.params().iter().position(|&param| param == local)?)?,
            root => root.as_global(),
        };
        for (callee, roots) in &calls[func] {
            let form = (*callee, roots.iter().map(target).collect::<Targets>());
            if seen.insert(form.clone()) {
                copied_insts += if form.1.iter().any(Option::is_some) { sizes[*callee] } else { 0 };
                pending.push(form);
            }
        }
        if seen.len() > most_copies && copied_insts > MOST_COPIED_INSTS {
            let message =
                format!("the program's functions would need more than {MOST_EXTRA_COPIES} extra copies");
            return Err(too_many_copies(&module.functions[func], message));
        }
    }
    Ok(())
}

/// How one parameter of the original reaches the copy.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Passing {
    AsIs,
    Path(Root, Vec<Step>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Root {
    Global(GlobalId),
    /// The copy's parameter at this position, which has this type.
    Parameter(usize, Type),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Member(u32),
    /// The index is the copy's parameter at this position, which has this type.
    Index(usize, Type),
    /// An element of an array of handles: a device may be unable to choose one at run time.
    ConstantIndex(Value),
    LoadHandle,
}

fn space(module: &Module, ty: Type) -> Option<Space> {
    let pointer = ty.as_pointer().map(|(space, _)| space);
    pointer.or_else(|| module.types.contents(ty).handles.then_some(Space::Handle))
}

/// How each argument is passed, and the arguments of the copy.
fn describe_arguments(
    b: &Builder,
    args: &[Value],
    can_pass: impl Fn(Space, bool) -> bool,
) -> (Vec<Passing>, Values) {
    let roots: Vec<_> = args
        .iter()
        .map(|&arg| space(b.module, b.type_of(arg)).map(|space| (space, b.body.root(arg))))
        .collect();
    let mut passed = Values::new();
    let passings = args.iter().zip(&roots).map(|(&arg, &rooted)| {
        let needs_path = rooted.filter(|&(space, root)| {
            let is_whole = arg == root || b.body.def_op(arg) == Some((Op::Load, &[root]));
            let is_aliased =
                space.is_writable() && roots.iter().filter(|&&other| other == rooted).count() > 1;
            // No path can stand for a whole variable or parameter.
            is_aliased
                || space.is_writable() && may_stray(b.module, &b.body, arg)
                || !(can_pass(space, is_whole) || arg == root && root.as_local().is_some())
        });
        let Some((space, root)) = needs_path else {
            passed.push(arg);
            return Passing::AsIs;
        };
        let root = match root {
            Value::Global(global) => Root::Global(global),
            _ => Root::Parameter(pass_once(&mut passed, root), b.type_of(root)),
        };
        Passing::Path(root, steps_to(b, arg, space, &mut passed))
    });
    (passings.collect(), passed)
}

fn pass_once(passed: &mut Values, value: Value) -> usize {
    passed.iter().position(|&other| other == value).unwrap_or_else(|| {
        passed.push(value);
        passed.len() - 1
    })
}

fn steps_to(b: &Builder, reference: Value, space: Space, passed: &mut Values) -> Vec<Step> {
    let mut steps = Vec::new();
    // The indices are passed from the last to the first.
    for step in AccessPath::new(b.module, &b.body, reference).steps.iter().rev() {
        steps.push(match step.selector {
            Selector::Member(member) => Step::Member(member),
            Selector::Index(index @ Value::Const(_)) if space == Space::Handle => Step::ConstantIndex(index),
            Selector::Index(index) => {
                passed.push(index);
                Step::Index(passed.len() - 1, b.type_of(index))
            }
        });
    }
    steps.reverse();
    steps.extend(matches!(b.body.def_op(reference), Some((Op::Load, _))).then_some(Step::LoadHandle));
    steps
}

fn specialize(module: &mut Module, original: FuncId, passings: &[Passing], params: &[Type]) -> FuncId {
    let Some(source) = module.functions[original].body.take() else { return original };
    let function = Function {
        params: params.to_vec(),
        link_name: None,
        convention: kiln_ir::Convention::Kiln,
        // A promise about what the parameters point at says nothing about the globals that replace them.
        effects: None,
        ..module.functions[original].clone()
    };
    let copy = module.functions.push(function);
    let mut b = Builder::new(module, copy);
    let mut map = SideTable::default();
    let mut next = 0;
    for (&param, passing) in source.params().iter().zip(passings) {
        let value = match passing {
            Passing::AsIs => {
                next += 1;
                b.param(next - 1)
            }
            Passing::Path(root, steps) => follow(&mut b, *root, steps, &mut next),
        };
        if let Some(name) = &source[param].name {
            b.name(value, name.clone());
        }
        map[param] = Some(value);
    }
    let exit = b.append_copy(Some(&source), Body::ROOT, &mut map);
    b.finish(exit);
    module.functions[original].body = Some(source);
    copy
}

/// Rebuilds an argument inside the copy, and moves `next` past the parameters that it takes.
fn follow(b: &mut Builder, root: Root, steps: &[Step], next: &mut usize) -> Value {
    let mut param = |b: &Builder, position: usize| {
        *next = (*next).max(position + 1);
        b.param(position)
    };
    let root = match root {
        Root::Global(global) => global.into(),
        Root::Parameter(position, _) => param(b, position),
    };
    steps.iter().fold(root, |pointer, &step| match step {
        Step::Member(member) => b.op(Op::Member(member), &[pointer]),
        Step::Index(position, _) => b.index(pointer, param(b, position)),
        Step::ConstantIndex(index) => b.index(pointer, index),
        Step::LoadHandle => b.load(pointer),
    })
}
