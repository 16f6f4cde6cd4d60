//! The derivatives of a module's functions, each made once.

use kiln_ir::codes::*;
use kiln_ir::{Body, Diagnostic, FuncId, InstId, Module, Op, SideTable, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{Activity, Cell, Cells, Code, Ends};
use crate::buffers::Buffers;
use crate::{Mode, forward, reverse, tangent};

/// Past so many derivatives of one function, the next takes all of its floats, and serves every further call.
const MOST_VARIANTS: usize = 4;

/// Which derivative of a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub func: FuncId,
    /// The positions of the parameters that vary.
    pub wrt: Vec<usize>,
    /// Whether no output may depend on the result, in which case that may be NaN.
    pub may_be_unused: bool,
}

pub(crate) struct Derivatives<'a> {
    pub mode: Mode,
    pub buffers: &'a Buffers,
    /// Whether a function, or one that it calls, reads an input.
    reads_input: SideTable<FuncId, bool>,
    uses_subgroups: SideTable<FuncId, bool>,
    made: FxHashMap<FuncId, Vec<(Variant, FuncId)>>,
}

/// A function and what is known of it.
pub(crate) struct Subject {
    pub func: FuncId,
    pub code: Code,
    pub cells: Cells,
    pub activity: Activity,
}

impl<'a> Derivatives<'a> {
    pub fn new(module: &Module, root: FuncId, mode: Mode, buffers: &'a Buffers) -> Derivatives<'a> {
        let [mut reads_input, mut uses_subgroups]: [SideTable<FuncId, bool>; 2] = Default::default();
        for func in module.callees_first([root]) {
            let Some(body) = &module.functions[func].body else { continue };
            reads_input[func] = body.any(Body::ROOT, &mut |inst| match inst.op() {
                Some(Op::Call(callee)) => reads_input[callee],
                Some(Op::Load) => buffers.is_input(Cell::of(module, body, inst.args[0])),
                _ => false,
            });
            uses_subgroups[func] = body.has_op(Body::ROOT, |op| {
                op.involves_subgroup() || op.callee().is_some_and(|it| uses_subgroups[it])
            });
        }
        Derivatives { mode, buffers, reads_input, uses_subgroups, made: FxHashMap::default() }
    }

    pub fn reads_input(&self, func: FuncId) -> bool {
        self.reads_input[func]
    }

    pub fn uses_subgroups(&self, func: FuncId) -> bool {
        self.uses_subgroups[func]
    }

    /// | Mode | It takes the parameters, and then | It gives |
    /// |---|---|---|
    /// | forward | a tangent for each that varies | a struct of the result and its tangent |
    /// | reverse | the gradient of the result | a struct of the gradients of those that vary |
    ///
    /// Also gives the positions of those that vary, which may be more than were asked for.
    pub fn of(
        &mut self,
        module: &mut Module,
        mut variant: Variant,
    ) -> Result<(FuncId, Vec<usize>), Diagnostic> {
        let made = self.made.entry(variant.func).or_default();
        if made.len() >= MOST_VARIANTS && made.iter().all(|(other, _)| *other != variant) {
            let params = &module.functions[variant.func].params;
            variant.wrt =
                (0..params.len()).filter(|&position| tangent::has_floats(module, params[position])).collect();
            variant.may_be_unused = true;
        }
        if let Some(&(_, derivative)) = made.iter().find(|(other, _)| *other == variant) {
            return Ok((derivative, variant.wrt));
        }
        let derivative = match self.mode {
            Mode::Forward => forward::differentiate(module, self, &variant)?,
            Mode::Reverse => reverse::differentiate(module, self, &variant)?,
        };
        self.made.entry(variant.func).or_default().push((variant.clone(), derivative));
        Ok((derivative, variant.wrt))
    }

    /// [`Derivatives::of`] for the call `inst`. An error gets the path that leads to the call.
    pub fn of_callee(
        &mut self,
        module: &mut Module,
        caller: &Subject,
        inst: InstId,
        variant: Variant,
    ) -> Result<(FuncId, Vec<usize>), Diagnostic> {
        let Subject { code, activity, .. } = caller;
        let (call, function) = (&code.body[inst], &module.functions[variant.func]);
        let note = format!("`{}` is called here", function.name);
        let derivative = match function.body {
            Some(_) => self.of(module, variant).map_err(|error| error.note_at(call.span, note)),
            None => {
                Err(Diagnostic::error(E0650, format!("the import `{}` has no derivative", function.name))
                    .at(call.span))
            }
        };
        derivative.map_err(|error| match call.args.iter().find(|&&arg| activity.is_active(arg)) {
            Some(&arg) => activity.with_path_to(module, code, arg, error),
            None => error,
        })
    }

    /// `body` is that of the variant's function, or means the same.
    pub fn analyse(&self, module: &Module, variant: &Variant, body: Body) -> Result<Subject, Diagnostic> {
        let code = Code::new(module, body);
        let cells = Cells::new(module, &code, &self.buffers.views);
        let ends = Ends {
            parameters: &variant.wrt,
            inputs: &self.buffers.inputs,
            outputs: &self.buffers.outputs,
            reads_input: &self.reads_input,
        };
        let activity = Activity::new(module, &code, &cells, &ends)?;
        Ok(Subject { func: variant.func, code, cells, activity })
    }
}

impl Subject {
    /// The positions of those of `values` that are active.
    pub fn active_among(&self, values: &[Value]) -> Vec<usize> {
        (0..values.len()).filter(|&position| self.activity.is_active(values[position])).collect()
    }

    pub fn has_active_result(&self, inst: InstId) -> bool {
        self.code.body[inst].results.iter().any(|&result| self.activity.is_active(result.into()))
    }

    /// Whether `inst` changes a place whose derivative is kept.
    pub fn writes_active_floats(&self, module: &Module, inst: InstId) -> bool {
        let writes = self.code.body[inst].op().is_some_and(|op| op.row().writes.is_some());
        writes && self.cells.of(inst).is_some_and(|cell| self.activity.is_active_cell(cell)) && {
            let place = module.type_of(&self.code.body, self.cells.pointer(inst)).as_pointer();
            place.is_some_and(|(_, ty)| tangent::has_floats(module, ty))
        }
    }
}
