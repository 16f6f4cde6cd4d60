//! An entry point's stage and execution modes. Each mode is carried or refused; none is a hint.

use super::left_out;
use kiln_ir::{
    DepthWrite, DerivativeGroup, EntryPoint, Extent, Mode, Module, Op, OverrideKind, Scalar, Stage, Value,
    Values,
};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel};

use super::binary::{Id, Inst};
use super::memory::Item;
use super::outline::Outline;
use super::precision::Strictness;
use super::{Reader, damaged, unsupported};
use kiln_build::{Result, extent};

/// What the execution modes of one entry point say.
pub struct Modes {
    /// Without its varyings.
    pub entry: EntryPoint,
    /// The floats whose arithmetic is precise unless an instruction says otherwise.
    pub precise_floats: Vec<Scalar>,
}

impl Reader<'_> {
    /// Runs first, since the declarations of another stage can look damaged.
    pub(super) fn refuse_other_stages(&self) -> Result<()> {
        for inst in &self.outline.entry_points {
            if let Err(error) = stage(inst) {
                let header = self.outline.function(inst.word(1)?)?.header;
                return Err(inst.blame(error.at(self.span_of(header))));
            }
        }
        Ok(())
    }

    pub(super) fn modes(&self, module: &mut Module, inst: &Inst) -> Result<Modes> {
        use ExecutionMode::*;
        let mut entry = EntryPoint::new(stage(inst)?);
        let mut fast_math = Vec::new();
        for mode in self.outline.modes.get(&inst.word(1)?).into_iter().flatten() {
            let number = mode.word(1)?;
            let known = ExecutionMode::from_u32(number);
            match (known.ok_or_else(|| unsupported(format!("the execution mode {number}")))?, mode.rest(2)) {
                (LocalSize, &[x, y, z]) => entry.workgroup_size = [x, y, z].map(Extent::Fixed),
                (LocalSizeId, &[x, y, z]) => {
                    entry.workgroup_size =
                        workgroup_size(module, &[self.constant(x)?, self.constant(y)?, self.constant(z)?])?;
                }
                (EarlyFragmentTests, _) => entry.early_fragment_tests = true,
                (DepthGreater, _) => entry.depth_write = DepthWrite::Greater,
                (DepthLess, _) => entry.depth_write = DepthWrite::Less,
                (DepthUnchanged, _) => entry.depth_write = DepthWrite::Unchanged,
                (PostDepthCoverage, _) => add_mode(&mut entry, Mode::PostDepthCoverage),
                (RequireFullQuadsKHR, _) => add_mode(&mut entry, Mode::FullQuads),
                (QuadDerivativesKHR, _) => add_mode(&mut entry, Mode::QuadDerivatives),
                (DerivativeGroupLinearKHR, _) => {
                    add_mode(&mut entry, Mode::DerivativeGroups(DerivativeGroup::Linear))
                }
                (DerivativeGroupQuadsKHR, _) => {
                    add_mode(&mut entry, Mode::DerivativeGroups(DerivativeGroup::Quads))
                }
                (MaximallyReconvergesKHR, _) => add_mode(&mut entry, Mode::MaximalReconvergence),
                (SubgroupUniformControlFlowKHR, _) => add_mode(&mut entry, Mode::SubgroupUniformControlFlow),
                (SignedZeroInfNanPreserve, &[bits]) => {
                    add_mode(&mut entry, Mode::PreserveSpecials(float(bits)?))
                }
                (DenormPreserve, &[bits]) => add_mode(&mut entry, Mode::PreserveSubnormals(float(bits)?)),
                (DenormFlushToZero, &[bits]) => add_mode(&mut entry, Mode::FlushSubnormals(float(bits)?)),
                (RoundingModeRTE, &[bits]) => add_mode(&mut entry, Mode::RoundToEven(float(bits)?)),
                (FPFastMathDefault, &[ty, mask]) => {
                    let bits = module.as_bits(self.constant(mask)?);
                    let bits = bits.ok_or_else(|| unsupported("a fast-math mode that is specialised"))?;
                    fast_math.push((self.stored_type(ty)?, Strictness::of(bits as u32)?));
                }
                // The IR's own meaning.
                (OriginUpperLeft | DepthReplacing, _) => {}
                (other, _) => return Err(left_out::enumerant("the execution mode", other)),
            }
        }
        if let Some(size) = self.workgroup_size.filter(|_| entry.stage == Stage::Compute) {
            let lanes = lanes(module, self.constant(size)?);
            entry.workgroup_size = workgroup_size(module, &lanes)?;
        }
        let mut precise_floats = Vec::new();
        if !fast_math.is_empty() {
            for float in self.outline.float_widths.iter().filter_map(|&bits| float(bits).ok()) {
                // Once one float has a default, a float without one is allowed nothing.
                let given = fast_math.iter().find(|(ty, _)| *ty == float.ty());
                let strictness = given.map_or(Strictness::of(0), |&(_, strictness)| Ok(strictness))?;
                if strictness.is_precise {
                    precise_floats.push(float);
                }
                if strictness.preserves_specials {
                    add_mode(&mut entry, Mode::PreserveSpecials(float));
                }
            }
        }
        Ok(Modes { entry, precise_floats })
    }

    /// Gives each entry point the modes that single instructions asked for.
    pub(super) fn share_modes(&self, module: &mut Module) {
        for func in module.functions.ids() {
            let Some(entry) = &mut module.functions[func].entry else { continue };
            for &mode in &self.shared_modes {
                add_mode(entry, mode);
            }
        }
    }

    fn constant(&self, id: Id) -> Result<Value> {
        match self.items.get(&id) {
            Some(&Item::Value(value @ (Value::Const(_) | Value::Override(_)))) => Ok(value),
            _ => Err(damaged(format!("%{id} is no constant"))),
        }
    }
}

pub fn add_mode(entry: &mut EntryPoint, mode: Mode) {
    if !entry.modes.contains(&mode) {
        entry.modes.push(mode);
    }
}

/// The constant that overrules the workgroup size of every entry point.
pub fn find_workgroup_size(outline: &Outline) -> Option<Id> {
    let is_size = |&id: &Id| outline.number(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
    outline.declarations.iter().map(|inst| inst.id).find(is_size)
}

fn stage(entry_point: &Inst) -> Result<Stage> {
    match entry_point.known(0, ExecutionModel::from_u32)? {
        ExecutionModel::Vertex => Ok(Stage::Vertex),
        ExecutionModel::Fragment => Ok(Stage::Fragment),
        ExecutionModel::GLCompute => Ok(Stage::Compute),
        model => Err(unsupported(format!("the `{model:?}` stage"))),
    }
}

fn float(bits: u32) -> Result<Scalar> {
    match bits {
        16 => Ok(Scalar::F16),
        32 => Ok(Scalar::F32),
        64 => Ok(Scalar::F64),
        _ => Err(unsupported(format!("an execution mode for {bits}-bit floats"))),
    }
}

/// The lanes of a constant or an override that is a vector of three.
fn lanes(module: &mut Module, size: Value) -> Values {
    match size {
        Value::Const(id) => (0..3).filter_map(|lane| module.const_part(id, lane)).map(Value::Const).collect(),
        Value::Override(id) => match &module.overrides[id].kind {
            OverrideKind::Derived(Op::Construct, lanes) => lanes.clone(),
            _ => Values::new(),
        },
        _ => Values::new(),
    }
}

fn workgroup_size(module: &Module, lanes: &[Value]) -> Result<[Extent; 3]> {
    let sizes: Option<Vec<_>> = lanes.iter().map(|&lane| extent(module, lane)).collect();
    sizes
        .and_then(|sizes| sizes.try_into().ok())
        .ok_or_else(|| damaged("a workgroup's size must be three positive integers"))
}
