//! Builds at run time the constants that WGSL has no literal for: infinities, NaNs, and arrays longer than a
//! constructor may be.
//!
//! ```text
//! infinity     becomes     bitcast<f32>(at_run_time(0x7f800000u))
//! long[i]      becomes     rows[i / 1024][i % 1024]
//! ```

use kiln_ir::{
    Body, Builder, ConstId, ConstantKind, FuncId, InstId, Length, Module, Op, Rewrite, Scalar, SideTable,
    Type, Value,
};

use super::constants::Identities;

/// The longest constructor that every WGSL compiler has to take.
const MAX_ARGUMENTS: usize = 2047;
/// A longer array is cut into rows of this length. The limit on constants keeps the rows few enough.
const ROW: usize = 1024;

pub fn build_unspellable(module: &mut Module, identities: &mut Identities) {
    let mut unspellable = SideTable::<ConstId, bool>::default();
    for id in module.constants.ids() {
        unspellable[id] = match &module.constants[id].kind {
            ConstantKind::Parts(parts) => {
                parts.len() > MAX_ARGUMENTS || parts.iter().any(|&part| unspellable[part])
            }
            _ => !is_finite(module, id),
        };
    }
    let has_long_constructor =
        module.bodies().any(|(_, body)| body.insts.values().any(|inst| inst.args.len() > MAX_ARGUMENTS));
    if !has_long_constructor && !module.constants.ids().any(|id| unspellable[id]) {
        return;
    }
    initialize_in_entries(module, &unspellable);
    let mut speller = Speller { unspellable, identities };
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| speller.visit(b, id));
        module.edit(func, |b| {
            b.rewrite_exits(|b, mut exit| {
                exit.args_mut().iter_mut().for_each(|arg| *arg = speller.build(b, *arg));
                exit
            });
        });
    }
}

pub fn is_finite(module: &Module, id: ConstId) -> bool {
    let constant = &module.constants[id];
    match &constant.kind {
        ConstantKind::Scalar(bits) => {
            constant.ty.as_scalar().is_some_and(|scalar| scalar.decode(*bits).is_finite())
        }
        ConstantKind::Parts(parts) => parts.iter().all(|&part| is_finite(module, part)),
        ConstantKind::Zero => true,
    }
}

/// A declaration cannot run code, so each entry point stores such an initial value.
fn initialize_in_entries(module: &mut Module, unspellable: &SideTable<ConstId, bool>) {
    let entries: Vec<FuncId> = module.entry_points().map(|(id, ..)| id).collect();
    for id in module.globals.ids() {
        let init =
            module.globals[id].init.take_if(|value| value.as_const().is_some_and(|id| unspellable[id]));
        for (&entry, value) in entries.iter().zip(init.into_iter().cycle()) {
            module.edit(entry, |b| b.prepend(Body::ROOT, |b| b.store(id.into(), value)));
        }
    }
}

struct Speller<'a> {
    unspellable: SideTable<ConstId, bool>,
    identities: &'a mut Identities,
}

impl Speller<'_> {
    fn visit(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let mut args = b.body[id].args.clone();
        if let (Some(Op::ExtractDynamic), &[table, index]) = (b.body[id].op(), args.as_slice())
            && let Some(rows) = self.rows(b, table)
        {
            return Rewrite::Replace(look_up(b, rows, index));
        }
        args.iter_mut().for_each(|arg| *arg = self.build(b, *arg));
        if b.body[id].op() == Some(Op::Construct) && args.len() > MAX_ARGUMENTS {
            return Rewrite::Replace(construct(b, b.body[b.body[id].results[0]].ty, &args));
        }
        b.body[id].args = args;
        Rewrite::Keep
    }

    /// `value`, or instructions that compute it if it has no literal.
    fn build(&mut self, b: &mut Builder, value: Value) -> Value {
        if value.as_const().is_none_or(|id| !self.unspellable[id]) {
            return value;
        }
        let ty = b.type_of(value);
        if let Some((scalar, bits)) = ty.as_scalar().zip(b.module.as_bits(value)) {
            let bits = if scalar == Scalar::F32 { bits } else { Scalar::F32.encode(scalar.decode(bits)) };
            let bits = b.bits(Type::U32, bits);
            let hidden = self.identities.hide(b, bits);
            let float = b.bitcast(hidden, Type::F32);
            return b.convert(float, ty);
        }
        let Some(rows) = self.rows(b, value) else {
            let parts: Vec<Value> = b.parts(value).into_iter().map(|part| self.build(b, part)).collect();
            return construct(b, ty, &parts);
        };
        let copy = b.var(ty, None);
        let [start, end, step] =
            [0, b.module.types.part_count(ty).unwrap_or(0), 1].map(|number| b.u32(number));
        b.for_range(start, end, step, |b, index| {
            let (element, value) = (b.index(copy, index), look_up(b, rows, index));
            b.store(element, value);
        });
        b.load(copy)
    }

    /// A long constant array whose elements have literals, as an array of rows. Its last element fills the last
    /// row, so that a stray index still gives one of them.
    fn rows(&self, b: &mut Builder, table: Value) -> Option<Value> {
        let ConstantKind::Parts(parts) = &b.module.constants[table.as_const()?].kind else { return None };
        if parts.len() <= MAX_ARGUMENTS || parts.iter().any(|&part| self.unspellable[part]) {
            return None;
        }
        let mut parts = parts.to_vec();
        parts.resize(parts.len().next_multiple_of(ROW), *parts.last()?);
        let (element, _) = b.module.types.element(b.type_of(table))?;
        let row = b.module.types.array(element, Length::Fixed(ROW as u32));
        let rows: Vec<ConstId> = parts.chunks(ROW).map(|parts| b.module.const_parts(row, parts)).collect();
        let ty = b.module.types.array(row, Length::Fixed(rows.len() as u32));
        Some(b.module.const_parts(ty, &rows).into())
    }
}

fn look_up(b: &mut Builder, rows: Value, index: Value) -> Value {
    let operands = [b.convert(index, Type::U32), b.u32(ROW as u32)];
    let (row, column) = (b.op(Op::Div, &operands), b.op(Op::Rem, &operands));
    let row = b.op(Op::ExtractDynamic, &[rows, row]);
    b.op(Op::ExtractDynamic, &[row, column])
}

fn construct(b: &mut Builder, ty: Type, parts: &[Value]) -> Value {
    if parts.len() <= MAX_ARGUMENTS {
        return b.construct(ty, parts);
    }
    let whole = b.var(ty, None);
    for (index, &part) in (0..).zip(parts) {
        let place = b.part_pointer(whole, index);
        b.store(place, part);
    }
    b.load(whole)
}
