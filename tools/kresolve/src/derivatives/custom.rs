//! Gives functions their custom derivatives.
//!
//! ```text
//! [derivative(Slope)] fn F(x) { .. }   becomes   fn F_value(x) { .. }
//!                                                fn F(x) { return CustomDerivative(Slope, F_value(x), x); }
//! ```
//!
//! The wrapper keeps the id and any export of `F`, so every caller gets the derivative, also after linking.

use kiln_ir::{
    Body, Builder, Convention, Effects, Exit, FuncId, Function, Inline, InstKind, Module, Op, SideTable,
    Value,
};

use super::cycles::Cycles;

/// How many times a function can be differentiated whose custom derivative leads back to it.
pub const MOST_ORDERS: usize = 4;

pub type MissingOrders = SideTable<FuncId, Option<FuncId>>;

pub fn wrap(module: &mut Module, id: FuncId, derivative: FuncId) {
    let function = &mut module.functions[id];
    let body = function.body.take();
    let names: Vec<_> =
        body.iter().flat_map(|body| body.params().iter().map(|&it| body[it].name.clone())).collect();
    let mut inner = Function { body, ..function.clone() };
    if inner.body.is_some() {
        inner.name = format!("{}_value", inner.name).into();
        (inner.link_name, inner.convention) = (None, Convention::Kiln);
    } else {
        (function.link_name, function.convention) = (None, Convention::Kiln);
    }
    // What the author promises is about the value, and the derivative may read more.
    function.effects = None;
    if function.link_name.is_none() {
        function.inline = Inline::Always;
    }
    let inner = module.functions.push(inner);

    let mut b = Builder::new(module, id);
    let args: Vec<Value> = b.body.params().iter().map(|&param| param.into()).collect();
    for (&arg, name) in args.iter().zip(names) {
        if let Some(name) = name {
            b.name(arg, name);
        }
    }
    let value = b.op(Op::Call(inner), &args);
    let result = b.op(Op::CustomDerivative(derivative), &[&[value], &args[..]].concat());
    b.finish(Exit::Return(Some(result)));
}

/// Breaks the cycles that arise where a derivative calls its function, as that of `tanh` would.
///
/// The functions of a cycle get a copy for each order, and a `CustomDerivative` names the copy of the next one. The last
/// names an import, so that a derivative of a still higher order is an error, and never silently that of the body.
/// Gives those imports, each with the function that it belongs to.
pub fn unroll(module: &mut Module, cycles: &Cycles) -> MissingOrders {
    let mut missing = MissingOrders::default();
    let mut orders = SideTable::<FuncId, Vec<FuncId>>::default();
    for &id in &cycles.members {
        orders[id].push(id);
        for _ in 0..MOST_ORDERS {
            let copy = Function { link_name: None, ..module.functions[id].clone() };
            orders[id].push(module.functions.push(copy));
        }
    }
    for &id in &cycles.members {
        for (order, &copy) in orders[id].iter().enumerate() {
            let mut body: Body = module.functions[copy].body.take().expect("an import calls nothing");
            for inst in body.insts.values_mut() {
                let InstKind::Op(op) = &mut inst.kind else { continue };
                let next = order + usize::from(matches!(op, Op::CustomDerivative(_)));
                let Some(callee) = op.callee_mut().filter(|callee| cycles.joins(id, **callee)) else {
                    continue;
                };
                *callee = match orders[*callee].get(next) {
                    Some(&copy) => copy,
                    None => {
                        let import = add_missing_order(module, id, *callee);
                        missing[import] = Some(id);
                        import
                    }
                };
            }
            module.functions[copy].body = Some(body);
        }
    }
    missing
}

/// An import with the signature of `derivative`, which no module can define.
fn add_missing_order(module: &mut Module, function: FuncId, derivative: FuncId) -> FuncId {
    let Function { params, result, span, .. } = &module.functions[derivative];
    let name = format!("{}_derivative_of_order_{}", module.functions[function].name, MOST_ORDERS + 1);
    // The linker wants one signature for one symbol, also of a generic function.
    let types: Vec<String> = params.iter().map(|&ty| module.types.display(ty)).collect();
    let link_name = Some(format!("{name}({})", types.join(", ")).into());
    let import = Function {
        link_name,
        effects: Some(Effects::PURE),
        span: *span,
        ..Function::new(name, params, *result)
    };
    module.functions.push(import)
}
