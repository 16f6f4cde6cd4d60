//! Leaves a function with no `Return` but at its end, so that its body can stand in for a call.
//!
//! Where [`join_exits`] cannot, the body goes into a loop that runs once, and each return breaks out of it:
//! through every loop between, with a flag. As after a call, the invocations meet again after that loop.

use kiln_ir::{Body, Builder, Exit, InstId, InstKind, RegionId, Type, Unroll, Value, Values};

use super::join_exits::{ExitKind, join_exits};
use crate::analysis::LoopExits;

pub(crate) fn merge_returns(b: &mut Builder) {
    if join_exits(b, Body::ROOT, ExitKind::Return) {
        return;
    }
    let result = b.module.functions[b.func].result;
    b.span = b.module.functions[b.func].span;
    b.refill(Body::ROOT, |b, insts, exit| {
        let once = b.region(|b| {
            insts.into_iter().for_each(|id| b.append(id));
            exit
        });
        let mut returns = Vec::new();
        find_returns(b, once, result, &mut returns);
        for region in returns {
            b.body[region].exit = Exit::Break(b.body[region].exit.args().into());
        }
        let continuing = b.region(|_| Exit::DONE);
        Exit::Return(b.push_loop(&[], once, continuing, result.as_slice(), Unroll::Never).first().copied())
    });
}

/// Lists the regions that return, from `region` down, after bringing the returns out of its loops.
fn find_returns(b: &mut Builder, region: RegionId, result: Option<Type>, returns: &mut Vec<RegionId>) {
    b.refill(region, |b, insts, exit| {
        for id in insts {
            b.append(id);
            if let InstKind::Loop { body, .. } = b.body[id].kind {
                returns.extend(return_after_loop(b, id, body, result));
            } else {
                b.body[id].regions().into_iter().for_each(|arm| find_returns(b, arm, result, returns));
            }
        }
        if matches!(exit, Exit::Return(_)) {
            returns.push(region);
        }
        exit
    });
}

/// Makes the loop break where it returned, and appends `if returned { return value }`, whose arm it gives.
fn return_after_loop(b: &mut Builder, id: InstId, body: RegionId, result: Option<Type>) -> Option<RegionId> {
    let mut returns = Vec::new();
    find_returns(b, body, result, &mut returns);
    if returns.is_empty() {
        return None;
    }
    let (yes, no, nothing) = (b.bool(true), b.bool(false), result.map(|ty| b.zero(ty)));
    for region in LoopExits::new(&b.body, body).breaks {
        if let Exit::Break(values) = &mut b.body[region].exit {
            values.extend([no].into_iter().chain(nothing));
        }
    }
    let unused: Values =
        b.body[id].results.clone().into_iter().map(|local| b.zero(b.body[local].ty)).collect();
    for region in returns {
        let values = unused.iter().chain([&yes]).chain(b.body[region].exit.args());
        b.body[region].exit = Exit::Break(values.copied().collect());
    }
    let mut add_result = |ty: Type, name: &str| -> Value {
        let local = b.new_local(ty, Some(id));
        b.body[id].results.push(local);
        b.name(local.into(), name)
    };
    let (returned, value) = (add_result(Type::BOOL, "returned"), result.map(|ty| add_result(ty, "result")));
    let (then, otherwise) = (b.region(|_| Exit::Return(value)), b.region(|_| Exit::DONE));
    b.stand_in_for(id);
    b.push_if(returned, then, otherwise);
    Some(then)
}
