//! Lowers *tiles*, the cooperative matrices of a whole workgroup, to what each invocation does.
//!
//! A tile is spread over the invocations' registers ([`layout`]), but one that only products use goes straight to workgroup
//! memory ([`factors`], [`staged`]). [`plan`] decides between two kinds of code for each kernel:
//!
//! | | For tensor cores | Compact |
//! |---|---|---|
//! | elements | written out | loops over arrays |
//! | factors | staged whole, if possible by added invocations that run ahead ([`pipeline`]) | staged a few steps at a time |
//! | products | [`WarpOp`](kiln_ir::WarpOp)s, or arithmetic in registers | loops |
//!
//! Needs: no override in the size of a tile or of its workgroup. Leaves: no tile, and the same subgroup matrices.

mod bands;
mod compact_products;
mod cores;
mod elements;
mod exchange;
mod expand_warp_ops;
mod factors;
mod held;
mod kernel;
mod layout;
pub(crate) mod numbers;
mod order;
mod pipeline;
mod plan;
mod products;
mod register_products;
mod share_blocks;
mod slice;
mod source;
mod staged;
mod stagger;
mod staging;
mod tensor_maps;
mod variation;
pub(crate) mod window;
mod workers;

pub use bands::split_into_bands;
use kiln_ir::codes::*;
use kiln_ir::reflect::TensorMap;
use kiln_ir::{
    Body, CoopMatrix, Diagnostic, Extent, FuncId, Function, FunctionEffects, Inst, Module, Name, Op,
    OverrideId, SideTable, Stage, Type, TypeKind, Value,
};
pub use order::order_tile_accesses;
pub use staged::STAGING_ALIGNMENT;

use self::expand_warp_ops::expand_warp_ops;
use self::plan::Plan;
use crate::optimize::{self, Pass};
use crate::speed::Speed;

/// A generation of NVIDIA's tensor cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cores {
    Turing,
    /// With `bf16`, copies in the background, and gates.
    Ampere,
    /// With products by four subgroups, and the tensor copy engine.
    Hopper,
}

#[derive(Clone, Copy, Debug)]
pub struct TileTarget {
    pub cores: Option<Cores>,
    /// The workgroup memory that a kernel may come to have.
    pub workgroup_bytes: u32,
    /// Whether floats pass between invocations as floats, and not as words, so that they can be differentiated.
    pub keeps_floats: bool,
}

const PORTABLE: TileTarget = TileTarget { cores: None, workgroup_bytes: 16 << 10, keeps_floats: false };

/// For each kernel that has some, those that its `CopyPanel`s count.
pub type TensorMaps = Vec<(Name, Vec<TensorMap>)>;

/// Also gives the meaning of any `WarpOp` that is there already, as in the IR that a back end has dumped.
pub fn lower_tiles(
    module: &mut Module,
    target: &TileTarget,
    speed: &mut Speed,
) -> Result<TensorMaps, Diagnostic> {
    expand_warp_ops(module);
    if !has_tile_types(module) {
        return Ok(TensorMaps::new());
    }
    gather_in_kernels(module, target)?;
    let (effects, mut maps) = (FunctionEffects::of_callable(module), TensorMaps::new());
    let kernels: Vec<FuncId> =
        module.functions.ids().filter(|&func| uses_tiles(module, &module.functions[func])).collect();
    let (mut with_producers, mut decoders) = (Vec::new(), Vec::new());
    for &func in &kernels {
        let plan = Plan::new(module, func, check(module, func, &effects)?, target, &effects);
        decoders.extend((plan.cores.is_some() && decodes(module, func)).then_some(func));
        let own = kernel::lower_kernel(module, func, &plan, &effects, speed);
        maps.extend((!own.is_empty()).then(|| (module.functions[func].name.clone(), own)));
        with_producers.extend(plan.slice.is_some().then_some(func));
    }
    if target.cores.is_some() {
        inline_where(module, &kernels, |_| true)?;
    }
    // Before any pass that takes the range of an index from the size of the workgroup.
    with_producers.into_iter().for_each(|func| pipeline::add_producers(module, func));
    if !decoders.is_empty() {
        optimize::run_passes(module, &[Pass::Simplify]);
        decoders.into_iter().for_each(|func| share_blocks::share_blocks(module, func));
        optimize::run_passes(module, &[Pass::Simplify, Pass::RemoveDeadCode]);
    }
    drop_uncalled(module);
    module.compact();
    Ok(maps)
}

/// [`lower_tiles`] for any device.
pub fn lower_portably(module: &mut Module, speed: &mut Speed) -> Result<(), Diagnostic> {
    lower_tiles(module, &PORTABLE, speed).map(drop)
}

/// The overrides that [`lower_tiles`] needs the values of.
pub fn sizing_overrides(module: &Module) -> Vec<OverrideId> {
    if !has_tile_types(module) {
        return Vec::new();
    }
    let tiles = module
        .types
        .interned()
        .filter(|&ty| module.types.as_coop_matrix(ty).is_some_and(CoopMatrix::is_tile));
    let has_tiles =
        |func| module.callees_first([func]).into_iter().any(|id| uses_tiles(module, &module.functions[id]));
    let sizes = module
        .entry_points()
        .filter(|&(func, ..)| has_tiles(func))
        .flat_map(|(.., entry)| entry.workgroup_size);
    let of_sizes = sizes.filter_map(|extent| if let Extent::Override(id) = extent { Some(id) } else { None });
    tiles.flat_map(|ty| module.types.sizing_overrides(ty)).chain(of_sizes).collect()
}

fn has_tile_types(module: &Module) -> bool {
    let types = &module.types;
    types.has_coop_matrices()
        && types.interned().filter_map(|ty| types.as_coop_matrix(ty)).any(CoopMatrix::is_tile)
}

fn holds_tile(module: &Module, ty: Type) -> bool {
    module.types.contents(ty).coop_matrices
        && match module.types.kind(ty) {
            TypeKind::CoopMatrix(matrix) => matrix.is_tile(),
            TypeKind::Pointer(_, element) | TypeKind::Array { element, .. } => holds_tile(module, element),
            TypeKind::Struct(id) => {
                module.types[id].members.iter().any(|member| holds_tile(module, member.ty))
            }
            _ => false,
        }
}

fn uses_tiles(module: &Module, function: &Function) -> bool {
    let mut found = function.params.iter().chain(&function.result).any(|&ty| holds_tile(module, ty));
    if let Some(body) = &function.body {
        body.walk_uses(Body::ROOT, &mut |value| found |= holds_tile(module, module.type_of(body, value)));
        found |=
            body.any(Body::ROOT, &mut |inst| inst.results.iter().any(|&it| holds_tile(module, body[it].ty)));
    }
    found
}

/// Whether a function makes a tile from no other.
fn decodes(module: &Module, func: FuncId) -> bool {
    module.functions[func].body.as_ref().is_some_and(|body| {
        let takes_no_tile = |inst: &Inst| inst.args.iter().all(|&arg| tile_of(module, body, arg).is_none());
        body.any(Body::ROOT, &mut |inst| matches!(inst.op(), Some(Op::CoopMap(_))) && takes_no_tile(inst))
    })
}

fn tile_of(module: &Module, body: &Body, value: Value) -> Option<CoopMatrix> {
    module.types.as_coop_matrix(module.type_of(body, value)).filter(|matrix| matrix.is_tile())
}

fn extents(matrix: CoopMatrix) -> [u32; 2] {
    [matrix.rows.into(), matrix.columns.into()]
}

/// How a tile is shared depends on the workgroup, so all code with tiles goes into its kernel, where they become values.
fn gather_in_kernels(module: &mut Module, target: &TileTarget) -> Result<(), Diagnostic> {
    let mut reaches_tiles = SideTable::<FuncId, bool>::default();
    for func in module.callees_first(module.functions.ids()) {
        let function = &module.functions[func];
        reaches_tiles[func] =
            uses_tiles(module, function) || function.callees().iter().any(|&it| reaches_tiles[it]);
    }
    let kernels: Vec<FuncId> = module.roots().filter(|&func| reaches_tiles[func]).collect();
    inline_where(module, &kernels, |func| target.cores.is_some() || reaches_tiles[func])?;
    drop_uncalled(module);
    use Pass::*;
    optimize::run_passes(
        module,
        &[LocalizeGlobals, SplitAggregates, PromoteVariables, Simplify, RemoveDeadCode],
    );
    order_tile_accesses(module);
    Ok(())
}

fn inline_where(
    module: &mut Module,
    kernels: &[FuncId],
    is_wanted: impl Fn(FuncId) -> bool,
) -> Result<(), Diagnostic> {
    let mut is_reached = SideTable::<FuncId, bool>::default();
    module.callees_first(kernels.iter().copied()).into_iter().for_each(|func| is_reached[func] = true);
    optimize::inline_calls(module, |_, func| is_reached[func] && is_wanted(func))
}

fn drop_uncalled(module: &mut Module) {
    let roots: Vec<FuncId> = module.roots().collect();
    optimize::keep_reachable_functions(module, roots);
}

/// Gives the size of the workgroup of a function that has tiles.
fn check(module: &Module, func: FuncId, effects: &FunctionEffects) -> Result<[u32; 3], Diagnostic> {
    let function = &module.functions[func];
    let error = |code, message: String| Diagnostic::error(code, message).at(function.span);
    let (Some(entry), Some(body)) =
        (function.entry.as_ref().filter(|it| it.stage == Stage::Compute), &function.body)
    else {
        return Err(error(E0640, format!("`{}` uses a tile, and is not part of a kernel", function.name))
            .note("how a tile is shared depends on the workgroup, so only a kernel and what it calls can have one"));
    };
    let used = module.globals_used_by(func).into_iter().map(|id| &module.globals[id]);
    if let Some(global) = used.into_iter().find(|global| holds_tile(module, global.ty)) {
        let message = format!("the tile in `{}` is used outside the kernel `{}`", global.name, function.name);
        return Err(Diagnostic::error(E0640, message).at(global.span));
    }
    let (mut open, mut convergent) = (None, None);
    body.walk(Body::ROOT, &mut |_, inst| {
        let values = inst.args.iter().copied().chain(inst.results.iter().map(|&it| it.into()));
        let mut tiles = values.filter_map(|value| tile_of(module, body, value));
        open = open.or_else(|| tiles.find_map(|tile| tile.overrides.into_iter().flatten().next()));
        let applied =
            inst.op().filter(|op| !matches!(op, Op::Call(_) | Op::CustomDerivative(_))).and_then(Op::callee);
        convergent =
            convergent.or(applied.filter(|&it| effects.of_function(it).convergent).map(|it| (it, inst.span)));
    });
    if let Some((callee, span)) = convergent {
        let message = format!(
            "`{}` is applied to elements, so it cannot wait for other invocations",
            module.functions[callee].name
        );
        return Err(Diagnostic::error(E0641, message).at(span));
    }
    let of_size = entry
        .workgroup_size
        .into_iter()
        .find_map(|it| if let Extent::Override(id) = it { Some(id) } else { None });
    match (open.or(of_size), entry.fixed_workgroup_size()) {
        (None, Some(size)) => Ok(size),
        (id, _) => {
            let name = id.map(|id| module.overrides[id].name.clone()).unwrap_or_default();
            Err(error(
                E0613,
                format!(
                    "`{name}` decides how the tiles of `{}` are shared, so it needs its value now",
                    function.name
                ),
            )
            .help(format!("give `-D {name}=VALUE` to `kiln` or `kresolve`")))
        }
    }
}
