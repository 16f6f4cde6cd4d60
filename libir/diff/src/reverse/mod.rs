//! Reverse mode. The new function runs the code forwards as far as it needs the values, and then backwards.
//!
//! | Construct | Forwards | Backwards |
//! |---|---|---|
//! | an op | kept if a derivative needs its value, which stays in a register | the transpose of its derivative |
//! | a load | likewise, so no store is ever undone | adds into the cell's shadow |
//! | a store | kept if a kept load may see it | takes what the shadow holds, and clears it |
//! | a barrier | kept with the stores that it orders | a barrier, for the shadows |
//! | a branch | its arm leaves the values in variables | the same arm |
//! | a call | kept if its result is needed | a call of the callee's derivative, which runs it again |
//! | a loop | leaves checkpoints, if it must | each trip is run again and then reversed: see [`schedule`] |
//!
//! [`plan`] decides all of that, and [`sweep`] builds it.

mod adjoint;
mod loops;
mod memory_states;
mod plan;
mod primal;
mod private_views;
mod schedule;
mod sharing;
mod sinking;
mod slice;
mod structure;
mod sure_uses;
mod sweep;
mod tape;

use kiln_ir::{Builder, Diagnostic, FuncId, Function, Layout, Member, Module};

use self::plan::{Outcome, Plan};
use self::sinking::Originals;
use crate::derivatives::{Derivatives, Variant};
use crate::tangent;

pub(crate) fn differentiate(
    module: &mut Module,
    derivatives: &mut Derivatives,
    variant: &Variant,
) -> Result<FuncId, Diagnostic> {
    let body = structure::structured_body(module, variant.func);
    let mut subject = derivatives.analyse(module, variant, body)?;
    let mut originals = Originals::default();
    // Branches stay where they are made, so picks are moved first.
    for rewrite in [sinking::sink_into_arms, sinking::branch_on_picks, sinking::sink_into_arms] {
        if let Some(body) = rewrite(module, &subject, &mut originals) {
            subject = derivatives.analyse(module, variant, body)?;
        }
    }
    let plan = loop {
        match Plan::new(module, derivatives, &subject, variant, &originals)? {
            Outcome::Planned(plan) => break plan,
            Outcome::NeedsViews(views) => {
                let body = private_views::add(module, &subject, &views)?;
                subject = derivatives.analyse(module, variant, body)?;
            }
        }
    };

    let original = &module.functions[variant.func];
    let (name, mut params, span) = (original.name.clone(), original.params.clone(), original.span);
    let (entry, result) = (original.entry.clone(), original.result);
    let gradients = variant
        .wrt
        .iter()
        .map(|&at| Member::new(format!("d{at}"), tangent::type_of(&mut module.types, params[at])));
    let gradients: Vec<Member> = gradients.collect();
    let gradients = (!gradients.is_empty()).then(|| {
        module.types.lay_out_struct(format!("{name}_gradients").into(), gradients, Layout::Std430, None)
    });
    params.extend(result.map(|ty| tangent::type_of(&mut module.types, ty)));
    let func = module.functions.push(Function {
        entry,
        span,
        ..Function::new(format!("{name}_backward"), &params, gradients)
    });
    sweep::build(Builder::new(module, func), &subject, &plan, derivatives.buffers, &variant.wrt);
    Ok(func)
}
