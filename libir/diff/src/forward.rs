//! Forward mode: a copy of the code in which each active value has its tangent beside it, and each active cell its shadow.

use kiln_ir::{
    AtomicOp, Body, Builder, Diagnostic, Exit, Flags, FuncId, Function, Inst, InstId, InstKind, Layout,
    Local, Locals, Member, Module, Op, RegionId, SideTable, Type, Value, Values,
};
use rustc_hash::FxHashMap;

use crate::accumulate::{Sharing, add_to};
use crate::analysis::Cell;
use crate::buffers::Buffers;
use crate::derivatives::{Derivatives, Subject, Variant};
use crate::rules::{self, Dependence, Site};
use crate::shadows::Shadows;
use crate::tangent;

pub(crate) fn differentiate(
    module: &mut Module,
    derivatives: &mut Derivatives,
    variant: &Variant,
) -> Result<FuncId, Diagnostic> {
    let original = module.functions[variant.func].clone();
    let subject = derivatives.analyse(module, variant, original.body.clone().expect("a body"))?;
    let mut callees = FxHashMap::default();
    for &id in &subject.code.order {
        let inst = &subject.code.body[id];
        if let Some(Op::Call(func)) = inst.op()
            && subject.has_active_result(id)
        {
            let variant = Variant { func, wrt: subject.active_among(&inst.args), may_be_unused: false };
            callees.insert(id, derivatives.of_callee(module, &subject, id, variant)?);
        }
    }

    let mut params = original.params.clone();
    params.extend(
        variant.wrt.iter().map(|&position| tangent::type_of(&mut module.types, original.params[position])),
    );
    let result = original.result.map(|ty| {
        let members =
            vec![Member::new("value", ty), Member::new("tangent", tangent::type_of(&mut module.types, ty))];
        module.types.lay_out_struct(format!("{}_dual", original.name).into(), members, Layout::Std430, None)
    });
    let name = format!("{}_forward", original.name);
    let func = module.functions.push(Function {
        entry: original.entry,
        span: original.span,
        ..Function::new(name, &params, result)
    });

    let mut b = Builder::new(module, func);
    let mut copier = Copier {
        subject: &subject,
        buffers: derivatives.buffers,
        callees,
        primals: SideTable::default(),
        tangents: SideTable::default(),
        shadows: Shadows::default(),
        result,
    };
    let sources = subject.code.body.params();
    for (position, &param) in sources.iter().enumerate() {
        copier.primals[param] = Some(b.param(position));
    }
    for (position, &wrt) in (sources.len()..).zip(&variant.wrt) {
        copier.tangents[sources[wrt]] = Some(b.param(position));
    }
    let exit = copier.region(&mut b, Body::ROOT, Targets::default());
    b.finish(exit);
    Ok(func)
}

struct Copier<'a> {
    subject: &'a Subject,
    buffers: &'a Buffers,
    callees: FxHashMap<InstId, (FuncId, Vec<usize>)>,
    primals: SideTable<Local, Option<Value>>,
    tangents: SideTable<Local, Option<Value>>,
    shadows: Shadows,
    result: Option<Type>,
}

/// The locals that each kind of exit gives its values to.
#[derive(Clone, Copy, Default)]
struct Targets<'a> {
    yields: &'a [Local],
    breaks: &'a [Local],
    continues: &'a [Local],
}

impl<'a> Copier<'a> {
    fn source(&self) -> &'a Body {
        &self.subject.code.body
    }

    fn region(&mut self, b: &mut Builder, region: RegionId, targets: Targets<'a>) -> Exit {
        for &id in &self.source()[region].insts {
            match self.source()[id].op() {
                Some(op) => self.op(b, id, op),
                None => self.control(b, &self.source()[id], targets),
            }
        }
        match &self.source()[region].exit {
            Exit::Yield(values) => Exit::Yield(self.pass(b, values, targets.yields)),
            Exit::Break(values) => Exit::Break(self.pass(b, values, targets.breaks)),
            Exit::Continue(values) => Exit::Continue(self.pass(b, values, targets.continues)),
            &Exit::Return(Some(value)) => {
                let both = [self.primal(value), self.tangent(b, value)];
                Exit::Return(Some(b.construct(self.result.expect("a result"), &both)))
            }
            exit => exit.clone(),
        }
    }

    fn control(&mut self, b: &mut Builder, inst: &'a Inst, targets: Targets<'a>) {
        let source = self.source();
        let (args, of_regions) = match inst.kind {
            InstKind::Loop { body, continuing, .. } => {
                let (variables, passed) = (&source[body].params[..], &source[continuing].params[..]);
                (
                    self.pass(b, &inst.args, variables),
                    Targets { yields: variables, breaks: &inst.results, continues: passed },
                )
            }
            _ => {
                (smallvec::smallvec![self.primal(inst.args[0])], Targets { yields: &inst.results, ..targets })
            }
        };
        // A loop's two regions must have the same parameters, so a variable has a tangent in both if in either.
        let kind = inst.kind.map_regions(|region| {
            let types = self.types_of(b, &source[region].params);
            let open = b.begin_region(&types);
            self.bind(b, &source[region].params, &open.values());
            let exit = self.region(b, region, of_regions);
            b.end_region(open, exit)
        });
        b.span = inst.span;
        let types = self.types_of(b, &inst.results);
        let results = b.push(kind, args, &types);
        self.bind(b, &inst.results, &results);
    }

    fn has_tangent(&self, local: Local) -> bool {
        let (code, activity) = (&self.subject.code, &self.subject.activity);
        let Some(owner) = code.owner(code.home(local)).filter(|_| code.body[local].def.is_none()) else {
            return activity.is_active(local.into());
        };
        let slot = code.slot(local);
        code.body[owner]
            .regions()
            .iter()
            .any(|&region| activity.is_active(code.body[region].params[slot].into()))
    }

    /// Those of `locals`, and then those of their tangents.
    fn types_of(&self, b: &mut Builder, locals: &[Local]) -> Vec<Type> {
        let own = locals.iter().map(|&local| self.source()[local].ty);
        let active = locals.iter().filter(|&&local| self.has_tangent(local));
        own.chain(active.map(|&local| tangent::type_of(&mut b.module.types, self.source()[local].ty)))
            .collect()
    }

    fn pass(&self, b: &mut Builder, values: &[Value], to: &[Local]) -> Values {
        let mut passed: Values = values.iter().map(|&value| self.primal(value)).collect();
        for (&value, _) in values.iter().zip(to).filter(|&(_, &local)| self.has_tangent(local)) {
            passed.push(self.tangent(b, value));
        }
        passed
    }

    fn bind(&mut self, b: &mut Builder, locals: &[Local], values: &[Value]) {
        let active: Locals = locals.iter().copied().filter(|&local| self.has_tangent(local)).collect();
        for (&local, &value) in locals.iter().zip(values) {
            self.primals[local] = Some(value);
            self.source()[local].name.iter().for_each(|name| _ = b.name(value, name.clone()));
        }
        for (local, &value) in active.into_iter().zip(&values[locals.len()..]) {
            self.set_tangent(b, local, value);
        }
    }

    fn op(&mut self, b: &mut Builder, id: InstId, op: Op) {
        let inst = &self.source()[id];
        let args: Values = inst.args.iter().map(|&arg| self.primal(arg)).collect();
        b.span = inst.span;
        if let Some((derivative, wrt)) = self.callees.get(&id) {
            let tangents: Vec<Value> =
                wrt.iter().map(|&position| self.tangent(b, inst.args[position])).collect();
            let both =
                b.call(*derivative, &[&args[..], &tangents].concat()).expect("a result and its tangent");
            let both = b.parts(both);
            return self.bind(b, &inst.results, &both);
        }
        b.flags = inst.flags.without(Flags::RELAXED_PRECISION);
        let copy = b.emit(op, &args, inst.result().map(|result| self.source()[result].ty));
        b.flags = Flags::NONE;
        if let (Some(result), Some(copy)) = (inst.result(), copy) {
            self.primals[result] = Some(copy);
            self.source()[result].name.iter().for_each(|name| _ = b.name(copy, name.clone()));
        }
        if self.subject.has_active_result(id) {
            let tangent = self.derive(b, inst, op);
            self.set_tangent(b, inst.results[0], tangent);
        } else if self.writes_shadow(b.module, id) {
            self.write(b, inst, op);
        } else if op == Op::Var && self.subject.activity.is_active_cell(Cell::Variable(inst.results[0])) {
            let stored = b.pointee(copy.expect("a variable"));
            let ty = tangent::type_of(&mut b.module.types, stored);
            let initial = inst.args.first().map(|&initial| self.tangent(b, initial));
            self.shadows.variables.insert(inst.results[0], b.var(ty, initial));
        }
    }

    /// An output that no input reaches has tangents too, which are zero.
    fn writes_shadow(&self, module: &Module, id: InstId) -> bool {
        let Subject { code, cells, .. } = self.subject;
        let stores_output = code.body[id].op() == Some(Op::Store)
            && cells.of(id).is_some_and(|cell| self.buffers.outputs.binary_search(&cell).is_ok())
            && tangent::has_floats(module, module.type_of(&code.body, code.body[id].args[1]));
        stores_output || self.subject.writes_active_floats(module, id)
    }

    fn write(&mut self, b: &mut Builder, inst: &Inst, op: Op) {
        let (place, value) = (self.shadow(b, inst.args[0]), self.tangent(b, inst.args[1]));
        if let Op::Atomic(AtomicOp::Add, _) = op {
            return add_to(b, place, value, Sharing::Shared);
        }
        let ty = b.module.types.plain(b.pointee(place));
        let value = tangent::convert(b, value, ty);
        b.effect(op, &[place, value]);
    }

    fn derive(&mut self, b: &mut Builder, inst: &Inst, op: Op) -> Value {
        let source = self.source();
        let ty = tangent::type_of(&mut b.module.types, source[inst.results[0]].ty);
        match op {
            Op::Load | Op::Atomic(AtomicOp::Load, _) => {
                let place = self.shadow(b, inst.args[0]);
                let value = b.op(op, &[place]);
                tangent::convert(b, value, ty)
            }
            Op::CustomDerivative(derivative) => {
                let mut args: Vec<Value> = inst.args[1..].iter().map(|&arg| self.primal(arg)).collect();
                for &arg in &inst.args[1..] {
                    let own = b.module.type_of(source, arg);
                    if tangent::has_floats(b.module, own) {
                        let tangent = self.tangent(b, arg);
                        args.push(tangent::convert(b, tangent, own));
                    }
                }
                let tangent = b.call(derivative, &args).expect("a tangent");
                tangent::convert(b, tangent, ty)
            }
            Op::Select | Op::ExtractDynamic => {
                let chooser = usize::from(op == Op::ExtractDynamic);
                let operand =
                    |(at, &arg)| if at == chooser { self.primal(arg) } else { self.tangent(b, arg) };
                let args: Values = inst.args.iter().enumerate().map(operand).collect();
                b.op(op, &args)
            }
            _ if rules::is_structural(op) => {
                let args: Values = inst.args.iter().map(|&arg| self.tangent(b, arg)).collect();
                b.typed(op, ty, &args)
            }
            _ => {
                let mut fetch = |_: &mut Builder, value| self.primal(value);
                let mut site = Site { body: source, inst, has_uniform_lane: false, fetch: &mut fetch };
                let mut sum = None;
                for operand in self.subject.active_among(&inst.args) {
                    if rules::dependence(b.module, source, inst, operand) != Dependence::Smooth {
                        continue;
                    }
                    let tangent = self.tangent(b, inst.args[operand]);
                    for term in site.terms(b, operand) {
                        let part = term.push_forward(b, tangent);
                        sum = Some(sum.map_or(part, |sum| b.op(Op::Add, &[sum, part])));
                    }
                }
                sum.expect("an active result has an active operand")
            }
        }
    }

    fn primal(&self, value: Value) -> Value {
        value
            .as_local()
            .map_or(value, |local| self.primals[local].expect("a value is copied before its uses"))
    }

    fn tangent(&self, b: &mut Builder, value: Value) -> Value {
        value.as_local().and_then(|local| self.tangents[local]).unwrap_or_else(|| {
            let ty = b.module.type_of(self.source(), value);
            let ty = tangent::type_of(&mut b.module.types, ty);
            b.zero(ty)
        })
    }

    fn set_tangent(&mut self, b: &mut Builder, local: Local, tangent: Value) {
        self.source()[local].name.iter().for_each(|name| _ = b.name(tangent, format!("d_{name}")));
        self.tangents[local] = Some(tangent);
    }

    fn shadow(&mut self, b: &mut Builder, pointer: Value) -> Value {
        let primals = &self.primals;
        let mut fetch = |_: &mut Builder, value: Value| {
            value.as_local().and_then(|local| primals[local]).unwrap_or(value)
        };
        self.shadows.pointer(b, self.buffers, &self.subject.code.body, pointer, &mut fetch)
    }
}
