//! Lowers pipes to rings in storage buffers.
//!
//! Each access becomes a call of a function from [`ring_access`](super::ring_access). An invocation whose wait
//! gives up reads zeros from then on, so it also leaves the loops around its accesses: they may never end now.
//!
//! Needs: nothing. Leaves: no pipe.

use kiln_ir::codes::*;
use kiln_ir::reflect::{self, End, PipeSite};
use kiln_ir::{
    Access, Body, Builder, Diagnostic, Exit, Failed, FuncId, Global, GlobalId, Id, InstId, InstKind, Length,
    Local, Member, Module, Op, PipeId, Qualifiers, RegionId, Report, Rewrite, Role, Scope, SideTable, Space,
    Span, Stage, Struct, Type, TypeKind, Value, Values,
};
use rustc_hash::FxHashMap;

use super::ring::{self, HEADER, RING_HEADER_BYTES};
use super::ring_access::Accessor;
use super::words::when;
use super::{add_aux_buffer, functions_with, positions};
use crate::{AuxBuffer, TargetOptions};

/// A ring with marks moves its elements word by word.
const MAX_MARKED_ELEMENT_BYTES: u32 = 16 << 10;

/// What a target offers a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PipeTarget {
    /// The most lanes in a subgroup, if subgroup ops work in divergent code. A subgroup then shares one atomic.
    pub subgroup_lanes: Option<u32>,
    /// Whether atomics can acquire and release.
    pub ordered_atomics: bool,
}

/// Gives the pipes as the reflection shows them.
pub fn lower_pipes(
    module: &mut Module,
    options: &TargetOptions,
    target: PipeTarget,
    report: &mut Report,
) -> Result<Vec<reflect::Pipe>, Failed> {
    if module.pipes.is_empty() {
        return Ok(Vec::new());
    }
    lower(module, options, target).map_err(|error| report.fail(&module.sources, error))
}

fn lower(
    module: &mut Module,
    options: &TargetOptions,
    target: PipeTarget,
) -> Result<Vec<reflect::Pipe>, Diagnostic> {
    let uses_pipes = functions_with(module, |op| End::of(op).is_some());
    if let Some((_, function, entry)) =
        module.entry_points().find(|&(id, _, entry)| uses_pipes[id] && entry.stage != Stage::Compute)
    {
        let message =
            format!("{} stage `{}` uses a pipe, which only kernels can", entry.stage.name(), function.name);
        return Err(Diagnostic::error(E0682, message).at(function.span));
    }
    let mut pipes = reflect::Pipe::list(module);
    let rings = module.pipes.ids().zip(&mut pipes).map(|(id, pipe)| add_ring(module, options, id, pipe));
    let rings: Vec<GlobalId> = rings.collect::<Result<_, _>>()?;
    let has_marks: Vec<bool> =
        pipes.iter().map(|pipe| pipe.ring.as_ref().is_some_and(|ring| ring.mark_offset.is_some())).collect();
    let gave_up = leave_loops(module, |op| {
        End::of(op).is_some_and(|(id, _)| has_marks[id.index()] || waits(op, &pipes[id.index()]))
    });
    let gave_up = gave_up.or_else(|| has_marks.contains(&true).then(|| add_flag(module, Space::Private)));

    let mut accessors = FxHashMap::default();
    let mut sites = vec![indexmap::IndexSet::<(Span, End, bool)>::new(); pipes.len()];
    module.rewrite_ops(|b, op, args, _| {
        let Some((id, end)) = End::of(op) else { return Rewrite::Keep };
        let (index, waits) = (id.index(), waits(op, &pipes[id.index()]));
        let accessor = *accessors.entry((id, end, waits)).or_insert_with(|| {
            let (ring, has_marks, element) = (rings[index], has_marks[index], b.module.pipes[id].element);
            Accessor { ring, element, end, waits, has_marks, gave_up, target }
                .add_to(b.module, &pipes[index].name)
        });
        let site = b.u32(sites[index].insert_full((b.span, end, waits)).0 as u32);
        replace_access(b, op, args, accessor, site)
    });

    for (pipe, sites) in pipes.iter_mut().zip(sites) {
        let positions = positions(&module.sources, &sites.iter().map(|site| site.0).collect::<Vec<_>>());
        let sites = sites.into_iter().zip(positions).map(|((_, end, waits), position)| PipeSite {
            end,
            waits,
            position,
        });
        pipe.ring.as_mut().expect("a ring for each pipe").sites = sites.collect();
    }
    for func in module.functions.ids().filter(|&func| uses_pipes[func]) {
        // An access may now talk to its subgroup, which the author could not have known.
        module.functions[func].effects.iter_mut().for_each(|effects| effects.convergent = true);
    }
    module.pipes = Default::default();
    Ok(pipes)
}

fn waits(op: Op, pipe: &reflect::Pipe) -> bool {
    match op {
        Op::PipeWrite(_) => pipe.properties.uses_ready,
        Op::PipeRead(_) => pipe.properties.uses_valid,
        _ => false,
    }
}

fn add_ring(
    module: &mut Module,
    options: &TargetOptions,
    id: PipeId,
    pipe: &mut reflect::Pipe,
) -> Result<GlobalId, Diagnostic> {
    let kiln_ir::Pipe { element, span, .. } = module.pipes[id];
    let has_marks = options.concurrent_pipes || pipe.writer.is_some() && pipe.writer == pipe.reader;
    let bytes = pipe.element_stride.max(1).next_multiple_of(4);
    if has_marks && bytes > MAX_MARKED_ELEMENT_BYTES {
        let message = format!("an element of pipe `{}` takes {bytes} bytes", pipe.name);
        let limit = format!("the limit is {MAX_MARKED_ELEMENT_BYTES} where both ends run at once");
        return Err(Diagnostic::error(E0683, message)
            .at(span)
            .note(limit)
            .help("send an index into a buffer"));
    }
    let (element, stride) = if has_marks { (Type::U32, 4) } else { (element, bytes) };
    pipe.ring =
        Some(if has_marks { ring::layout(bytes + 4, Some(bytes)) } else { ring::layout(bytes, None) });

    let slots = module.types.intern(TypeKind::Array { element, length: Length::Runtime, stride });
    let header = HEADER.iter().map(|&(name, offset)| Member { offset, ..Member::new(name, Type::U32) });
    let size = RING_HEADER_BYTES as u32;
    let members = header.chain([Member { offset: size, ..Member::new("slots", slots) }]).collect();
    let align = module.types.align(element, kiln_ir::Layout::Std430).max(4);
    let ty = module.types.intern_struct(Struct {
        name: format!("{}Ring", pipe.name).into(),
        members,
        size,
        align,
        tag: None,
    });
    let global = Global {
        role: Role::PipeRing(pipe.name.clone()),
        qualifiers: Qualifiers {
            coherent: options.concurrent_pipes && (pipe.writer.is_none() || pipe.reader.is_none()),
            ..Qualifiers::default()
        },
        span,
        ..Global::new(pipe.name.clone(), Space::Storage(Access::ReadWrite), ty)
    };
    add_aux_buffer(module, global, options.binding_of(AuxBuffer::Pipe(id.index() as u32)))
}

fn replace_access(b: &mut Builder, op: Op, args: &[Value], accessor: FuncId, site: Value) -> Rewrite {
    if let Op::PipeWrite(_) | Op::PipeTryWrite(_) = op {
        let written = b.op(Op::Call(accessor), &[site, args[0]]);
        return matches!(op, Op::PipeTryWrite(_)).then_some(written).into();
    }
    let outcome = b.op(Op::Call(accessor), &[site]);
    let element = b.extract(outcome, 0);
    let Some(&place) = args.first() else { return Rewrite::Replace(element) };
    b.store(place, element);
    Rewrite::Replace(b.extract(outcome, 1))
}

/// Makes each loop around an op that `may_give_up` end once its invocation has. Gives the private flag that says
/// so, if any loop looks at it.
fn leave_loops(module: &mut Module, may_give_up: impl Fn(Op) -> bool) -> Option<GlobalId> {
    let mut loops = Loops {
        gives_up: functions_with(module, &may_give_up),
        synchronizes: functions_with(module, is_workgroup_barrier),
        may_give_up,
        own_flag: None,
        workgroup_flag: None,
    };
    for func in module.functions.ids() {
        if loops.gives_up[func] {
            let result = module.functions[func].result;
            module.edit(func, |b| {
                loops.visit(b, Body::ROOT, |zeros| Exit::Return(zeros.first().copied()), result.as_slice())
            });
        }
    }
    loops.own_flag
}

fn is_workgroup_barrier(op: Op) -> bool {
    op == Op::WorkgroupUniformLoad
        || matches!(op, Op::Barrier(barrier) if barrier.waits && barrier.scope == Scope::Workgroup)
}

/// Adds the flag that says that this invocation has given up, or that one of this workgroup has.
fn add_flag(module: &mut Module, space: Space) -> GlobalId {
    let name = if space == Space::Private { "pipe_gave_up" } else { "pipe_any_gave_up" };
    let init = Some(module.const_zero(Type::BOOL).into());
    module.globals.push(Global { init, ..Global::new(name, space, Type::BOOL) })
}

fn zeros(b: &mut Builder, types: &[Type]) -> Values {
    types.iter().map(|&ty| b.zero(ty)).collect()
}

/// What some code may do.
#[derive(Clone, Copy, Default)]
struct Found {
    gives_up: bool,
    synchronizes: bool,
}

impl std::ops::BitOrAssign for Found {
    fn bitor_assign(&mut self, other: Found) {
        self.gives_up |= other.gives_up;
        self.synchronizes |= other.synchronizes;
    }
}

struct Loops<F> {
    may_give_up: F,
    gives_up: SideTable<FuncId, bool>,
    synchronizes: SideTable<FuncId, bool>,
    own_flag: Option<GlobalId>,
    workgroup_flag: Option<GlobalId>,
}

impl<F: Fn(Op) -> bool> Loops<F> {
    /// `way_out` makes the exit that leaves `region` for the code after it, given the `results` to pass.
    fn visit(
        &mut self,
        b: &mut Builder,
        region: RegionId,
        way_out: fn(Values) -> Exit,
        results: &[Type],
    ) -> Found {
        let mut found = Found::default();
        for id in b.body[region].insts.clone() {
            found |= match b.body[id].op() {
                Some(Op::Call(callee)) => {
                    Found { gives_up: self.gives_up[callee], synchronizes: self.synchronizes[callee] }
                }
                Some(op) => {
                    Found { gives_up: (self.may_give_up)(op), synchronizes: is_workgroup_barrier(op) }
                }
                None => self.visit_construct(b, id),
            };
        }
        // What follows a loop that had no `Break` can be reached now.
        if found.gives_up && b.body[region].exit == Exit::Unreachable {
            b.body[region].exit = way_out(zeros(b, results));
        }
        found
    }

    fn visit_construct(&mut self, b: &mut Builder, id: InstId) -> Found {
        let types = |locals: &[Local]| locals.iter().map(|&local| b.body[local].ty).collect::<Vec<_>>();
        let (results, mut found) = (types(&b.body[id].results), Found::default());
        let InstKind::Loop { body, continuing, .. } = b.body[id].kind else {
            b.body[id]
                .regions()
                .into_iter()
                .for_each(|arm| found |= self.visit(b, arm, Exit::Yield, &results));
            return found;
        };
        let variables = types(&b.body[body].params);
        found |= self.visit(b, body, Exit::Break, &results);
        found |= self.visit(b, continuing, Exit::Yield, &variables);
        if found.gives_up {
            b.stand_in_for(id);
            b.prepend(body, |b| {
                let must_leave = self.must_leave(b, found.synchronizes);
                b.if_then(must_leave, |b| Exit::Break(zeros(b, &results)));
            });
        }
        found
    }

    /// A loop with a barrier must be left by the whole workgroup at once.
    fn must_leave(&mut self, b: &mut Builder, has_barrier: bool) -> Value {
        let own = *self.own_flag.get_or_insert_with(|| add_flag(b.module, Space::Private));
        let gave_up = b.load(own.into());
        if !has_barrier {
            return gave_up;
        }
        let shared =
            Value::Global(*self.workgroup_flag.get_or_insert_with(|| add_flag(b.module, Space::Workgroup)));
        when(b, gave_up, |b| b.store(shared, gave_up));
        b.op(Op::WorkgroupUniformLoad, &[shared])
    }
}
