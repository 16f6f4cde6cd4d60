//! Matches the uniforms of OpenGL's stages by name, and joins their default blocks into one.

use kiln_build::{default_block, linking_name};
use kiln_ir::codes::*;
use kiln_ir::{
    Diagnostic, Global, GlobalId, Member, Module, Name, Op, Placement, Rewrite, SideTable, Span, Symbol,
    Type, Value,
};
use rustc_hash::FxHashMap;

use crate::unify::same_bytes;

/// Needs bindings that were assigned over all the modules. Gives the errors.
pub(crate) fn match_uniforms(module: &mut Module) -> Vec<Diagnostic> {
    let mut errors = check_resources(module);
    let is_block = |id: &GlobalId| module.globals[*id].placement == Placement::DefaultBlock;
    let blocks: Vec<GlobalId> = module.globals.ids().filter(is_block).collect();
    if blocks.len() > 1 {
        let members = all_members(module, &blocks, &mut errors);
        if errors.is_empty() {
            join_blocks(module, &blocks, members);
        }
    }
    errors
}

/// Resources of one name share a binding, so they must be of one type.
fn check_resources(module: &Module) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let mut firsts = FxHashMap::default();
    let is_matched = |global: &&Global| matches!(global.placement, Placement::PerKind | Placement::Assigned);
    for global in module.globals.values().filter(is_matched) {
        let name = linking_name(&module.types, global);
        let first = *firsts.entry((name, global.binding)).or_insert(global);
        if !same_bytes(&module.types, first.ty, global.ty) {
            errors.push(mismatch(module, name, (global.ty, global.span), (first.ty, first.span)));
        }
    }
    errors
}

fn members(module: &Module, block: GlobalId) -> &[Member] {
    module.types.as_struct(module.globals[block].ty).map_or(&[], |block| &block.members)
}

/// One member of each name.
fn all_members(module: &Module, blocks: &[GlobalId], errors: &mut Vec<Diagnostic>) -> Vec<Member> {
    let mut all = Vec::new();
    let mut firsts = FxHashMap::<&Name, (Type, GlobalId)>::default();
    for &block in blocks {
        for member in members(module, block) {
            let (ty, first) = *firsts.entry(&member.name).or_insert((member.ty, block));
            if first == block {
                all.push(member.clone());
            } else if ty != member.ty {
                let place = |block: GlobalId| find_word(module, module.globals[block].span, &member.name);
                errors.push(mismatch(module, &member.name, (member.ty, place(block)), (ty, place(first))));
            }
        }
    }
    all
}

/// The first block takes all the `joined` members, and the place of the others.
fn join_blocks(module: &mut Module, blocks: &[GlobalId], joined: Vec<Member>) {
    let first = blocks[0];
    let ty = default_block(&mut module.types, joined, Span::NONE).ty;
    let joined = &module.types.as_struct(ty).expect("a block is a struct").members;
    let by_name: FxHashMap<&Name, u32> = joined.iter().map(|member| &member.name).zip(0..).collect();
    let mut new_indices = SideTable::<GlobalId, Vec<u32>>::default();
    for &block in blocks {
        new_indices[block] = members(module, block).iter().map(|member| by_name[&member.name]).collect();
    }
    module.globals[first].ty = ty;
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| match (b.body[id].op(), &b.body[id].args[..]) {
            (Some(Op::Member(old)), &[Value::Global(block)]) if blocks.contains(&block) => {
                Rewrite::Replace(b.op(Op::Member(new_indices[block][old as usize]), &[first.into()]))
            }
            _ => Rewrite::Keep,
        });
    }
    // A stage of someone's own may have left another use, and then that block stays for the verifier to find.
    let used: Vec<GlobalId> = module.functions.ids().flat_map(|func| module.globals_used_by(func)).collect();
    module.retain(
        |symbol| !matches!(symbol, Symbol::Global(id) if blocks[1..].contains(&id) && !used.contains(&id)),
    );
}

fn mismatch(module: &Module, name: &str, here: (Type, Span), there: (Type, Span)) -> Diagnostic {
    let [ty, earlier] = [here.0, there.0].map(|ty| module.types.display(module.types.plain(ty)));
    let difference =
        if ty == earlier { "has other members".into() } else { format!("is `{ty}`, but `{earlier}`") };
    Diagnostic::error(E0637, format!("the uniform `{name}` {difference} in an earlier stage"))
        .at(here.1)
        .note_at(there.1, "this is the first")
}

/// Where `word` first stands in the file of `near`, or else `near`. Members and varyings have no span of their own.
pub(crate) fn find_word(module: &Module, near: Span, word: &str) -> Span {
    let Some((source, _)) = module.sources.find(near) else { return near };
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_whole = |&start: &usize| {
        let (before, after) = (&source.text[..start], &source.text[start + word.len()..]);
        let is_in_comment = before.rsplit('\n').next().is_some_and(|line| line.contains("//"));
        !before.ends_with(is_in_word) && !after.starts_with(is_in_word) && !is_in_comment
    };
    let found = source.text.match_indices(word).map(|(start, _)| start).find(is_whole);
    found.map_or(near, |start| Span { start: start as u32, end: (start + word.len()) as u32, ..near })
}
