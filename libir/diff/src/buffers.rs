//! The buffers that hold a kernel's gradients: which there are, and their names and bindings.

use std::collections::BTreeMap;

use kiln_ir::codes::*;
use kiln_ir::{
    Access, Binding, Body, Builder, Diagnostic, FuncId, Global, GlobalId, Module, Name, Op, Qualifiers, Role,
    Space, Struct, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::analysis::Cell;
use crate::{Gradient, Mode, Request, tangent};

#[derive(Default)]
pub(crate) struct Buffers {
    pub inputs: Vec<Cell>,
    pub outputs: Vec<Cell>,
    /// The cell that stands for each other view of its buffer.
    pub views: FxHashMap<Cell, Cell>,
    /// For each cell, views too: the global with its gradient, and the member there.
    gradients: BTreeMap<Cell, (GlobalId, Option<u32>)>,
    /// The cell of each name in the request.
    named: Vec<Cell>,
}

impl Buffers {
    /// Adds the globals to `module`, in which `kernel` calls nothing that writes.
    pub fn new(module: &mut Module, kernel: FuncId, request: &Request) -> Result<Buffers, Diagnostic> {
        let used = module.globals_used_by(kernel);
        let mut buffers = Buffers::default();
        for name in request.wrt {
            let cell = find(module, &used, name)?;
            if buffers.named.contains(&cell) {
                return Err(Diagnostic::error(E0656, format!("`--wrt` names `{name}` twice")));
            }
            buffers.named.push(cell);
        }
        buffers.inputs = buffers.named.clone();
        buffers.outputs = written_floats(module, kernel);
        if buffers.outputs.is_empty() {
            let function = &module.functions[kernel];
            let message = format!("`{}` writes no buffer of floats, so it has no gradient", function.name);
            return Err(Diagnostic::error(E0656, message).at(function.span));
        }
        let mut wanted = BTreeMap::<GlobalId, Vec<Option<u32>>>::new();
        for cell in buffers.inputs.iter().chain(&buffers.outputs).copied().collect::<Vec<_>>() {
            let representative = buffers.views.get(&cell).copied().unwrap_or(cell);
            for view in views_of(module, &used, cell) {
                if view != representative {
                    buffers.views.insert(view, representative);
                }
                if let Cell::Global(id, member) = view
                    && tangent::has_floats(module, type_of(module, view))
                {
                    wanted.entry(id).or_default().push(member);
                }
            }
        }
        for cell in used.iter().flat_map(|&id| cells_of(module, id)) {
            let representative = buffers.views.get(&cell).copied().unwrap_or(cell);
            let others = views_of(module, &used, cell).into_iter().filter(|&view| view != representative);
            buffers.views.extend(others.map(|view| (view, representative)));
        }
        for cells in [&mut buffers.inputs, &mut buffers.outputs] {
            cells.iter_mut().for_each(|cell| *cell = buffers.views.get(cell).copied().unwrap_or(*cell));
            cells.sort_unstable();
            cells.dedup();
        }
        // Those that need a free binding come last, so that they take none that another is due.
        let (bound, unbound): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|(id, _)| module.globals[*id].binding.is_some());
        for (id, mut members) in bound.into_iter().chain(unbound) {
            members.sort_unstable();
            members.dedup();
            buffers.add_gradients(module, id, &members, request)?;
        }
        if let Some(own) = buffers.globals().into_iter().find(|id| used.contains(id)) {
            let message =
                format!("`{}` would be a gradient, but the kernel uses it itself", module.globals[own].name);
            let help = "for a second derivative, differentiate a kernel that calls NZSL's `gradient`";
            return Err(Diagnostic::error(E0657, message).at(module.globals[own].span).help(help));
        }
        Ok(buffers)
    }

    pub fn is_input(&self, cell: Cell) -> bool {
        self.inputs.binary_search(self.views.get(&cell).unwrap_or(&cell)).is_ok()
    }

    /// The globals of all gradients.
    pub fn globals(&self) -> Vec<GlobalId> {
        let mut globals: Vec<GlobalId> = self.gradients.values().map(|&(global, _)| global).collect();
        globals.sort_unstable();
        globals.dedup();
        globals
    }

    /// Those of the inputs, in the order of the request, and those of the outputs.
    pub fn describe(&self, module: &Module) -> [Vec<Gradient>; 2] {
        let gradient = |cell: &Cell| {
            let &(global, member) = self.gradients.get(cell)?;
            Some(Gradient {
                of: name_of(module, *cell),
                name: name_of(module, Cell::Global(global, member)),
                global,
            })
        };
        [&self.named, &self.outputs].map(|cells| cells.iter().filter_map(gradient).collect())
    }

    /// For a cell that the code writes the gradient of.
    pub fn make_writable(&self, module: &mut Module, cell: Cell) {
        for (other, &(global, _)) in &self.gradients {
            if self.views.get(other).unwrap_or(other) == &cell {
                let global = &mut module.globals[global];
                global.space = Space::Storage(Access::ReadWrite);
                global.qualifiers.aliased |= global.qualifiers.view;
            }
        }
    }

    /// A pointer to the gradient of `cell`, if that is a resource.
    pub fn gradient_of(&self, b: &mut Builder, cell: Cell) -> Option<Value> {
        let &(global, member) = self.gradients.get(&cell)?;
        Some(member.map_or(global.into(), |member| b.op(Op::Member(member), &[global.into()])))
    }

    fn add_gradients(
        &mut self,
        module: &mut Module,
        id: GlobalId,
        members: &[Option<u32>],
        request: &Request,
    ) -> Result<(), Diagnostic> {
        let original = module.globals[id].clone();
        let cells: Vec<Cell> = members.iter().map(|&member| Cell::Global(id, member)).collect();
        let is_view = cells
            .iter()
            .any(|cell| self.views.contains_key(cell) || self.views.values().any(|it| it == cell));
        let blank = |name: &Name, ty: Type| Global {
            qualifiers: Qualifiers { view: is_view, ..Qualifiers::default() },
            span: original.span,
            ..Global::new(format!("{name}_grad"), Space::Storage(Access::Read), ty)
        };
        if let Some(Binding { set, binding }) = original.binding {
            let binding = binding.checked_add(request.binding_offset).ok_or_else(|| {
                Diagnostic::error(
                    E0657,
                    format!("the binding of the gradient of `{}` is too large", original.name),
                )
            })?;
            let mut gradient =
                Global { binding: Some(Binding { set, binding }), ..blank(&original.name, original.ty) };
            if members != [None] {
                (gradient.ty, gradient.role) =
                    (block_of_gradients(module, original.ty, members), Role::Parameters);
            }
            let global = add_unless_present(module, gradient)?;
            for (position, (&cell, member)) in (0..).zip(cells.iter().zip(members)) {
                self.gradients.insert(cell, (global, member.map(|_| position)));
            }
        } else {
            for &cell in &cells {
                let mut gradient = blank(&name_of(module, cell), type_of(module, cell));
                let namesake = module
                    .globals
                    .values()
                    .find(|other| other.name == gradient.name && other.ty == gradient.ty);
                gradient.binding =
                    namesake.and_then(|it| it.binding).or(Some(free_binding(module, request.binding_offset)));
                self.gradients.insert(cell, (add_unless_present(module, gradient)?, None));
            }
        }
        for cell in cells.into_iter().map(|cell| self.views.get(&cell).copied().unwrap_or(cell)) {
            let written = if request.mode == Mode::Reverse { &self.inputs } else { &self.outputs };
            if written.contains(&cell) {
                self.make_writable(module, cell);
            }
        }
        Ok(())
    }
}

/// The cells of `id`.
fn cells_of(module: &Module, id: GlobalId) -> Vec<Cell> {
    let global = &module.globals[id];
    match module.types.as_struct(global.ty).filter(|_| global.role == Role::Parameters) {
        Some(block) => (0..block.members.len() as u32).map(|member| Cell::Global(id, Some(member))).collect(),
        None => vec![Cell::Global(id, None)],
    }
}

fn name_and_type(module: &Module, cell: Cell) -> (Name, Type) {
    let Cell::Global(id, member) = cell else { unreachable!("a resource is a global") };
    let global = &module.globals[id];
    match member.and_then(|index| module.types.as_struct(global.ty)?.members.get(index as usize)) {
        Some(member) => (member.name.clone(), member.ty),
        None => (global.name.clone(), global.ty),
    }
}

fn name_of(module: &Module, cell: Cell) -> Name {
    name_and_type(module, cell).0
}

fn type_of(module: &Module, cell: Cell) -> Type {
    name_and_type(module, cell).1
}

/// What the host calls `name`. Kernels may each have a parameter of one name, so those that are `used` come first.
fn find(module: &Module, used: &[GlobalId], name: &str) -> Result<Cell, Diagnostic> {
    let resources =
        used.iter().copied().chain(module.globals.ids()).filter(|&id| module.globals[id].is_resource());
    let cells: Vec<Cell> = resources.flat_map(|id| cells_of(module, id)).collect();
    let Some(&cell) = cells.iter().find(|&&cell| name_of(module, cell) == name) else {
        let mut names: Vec<String> = (cells.iter())
            .filter(|&&cell| tangent::has_floats(module, type_of(module, cell)))
            .map(|&cell| format!("`{}`", name_of(module, cell)))
            .collect();
        names.sort_unstable();
        names.dedup();
        let note = if names.is_empty() {
            "none holds floats".into()
        } else {
            format!("these hold floats: {}", names.join(", "))
        };
        return Err(Diagnostic::error(E0656, format!("there is no buffer or parameter `{name}`")).note(note));
    };
    let (Cell::Global(id, _), ty) = (cell, type_of(module, cell)) else {
        unreachable!("a resource is a global")
    };
    let error = |message: String| Diagnostic::error(E0656, message).at(module.globals[id].span);
    if module.globals[id].space == Space::Handle {
        let help =
            "a sample has a derivative with respect to its coordinates; keep texels that vary in a buffer";
        return Err(error(format!("`{name}` is no buffer, so it has no gradient")).help(help));
    }
    if !tangent::has_floats(module, ty) {
        return Err(error(format!("`{name}` is {}, which holds no floats", module.types.display(ty))));
    }
    Ok(cell)
}

fn written_floats(module: &Module, kernel: FuncId) -> Vec<Cell> {
    let body = module.functions[kernel].body.as_ref().expect("a kernel has a body");
    let mut written = Vec::new();
    body.walk(Body::ROOT, &mut |_, inst| {
        if let Some(operand) = inst.op().and_then(|op| op.row().writes)
            && let cell @ Cell::Global(id, _) = Cell::of(module, body, inst.args[operand])
            && module.globals[id].space.is_buffer()
            && tangent::has_floats(module, type_of(module, cell))
        {
            written.push(cell);
        }
    });
    written.sort_unstable();
    written.dedup();
    written
}

/// `cell`, and the cells of the other views of its buffer that are `used`.
fn views_of(module: &Module, used: &[GlobalId], cell: Cell) -> Vec<Cell> {
    let Cell::Global(id, _) = cell else { return vec![cell] };
    let others: Vec<GlobalId> =
        module.views_with(id).filter(|other| *other != id && used.contains(other)).collect();
    if others.is_empty() {
        return vec![cell];
    }
    [id].into_iter().chain(others).flat_map(|view| cells_of(module, view)).collect()
}

/// A block with the layout of `block`, and the gradients of its `members` alone.
fn block_of_gradients(module: &mut Module, block: Type, members: &[Option<u32>]) -> Type {
    let original = module.types.as_struct(block).expect("a block is a struct").clone();
    let mut kept: Vec<_> =
        members.iter().flatten().map(|&index| original.members[index as usize].clone()).collect();
    kept.iter_mut().for_each(|member| member.name = format!("{}_grad", member.name).into());
    let is_open = kept.last().is_some_and(|last| module.types.contents(last.ty).runtime_array);
    let size = if is_open { original.size } else { original.size.next_multiple_of(original.align) };
    module.types.intern_struct(Struct {
        name: format!("{}_grad", original.name).into(),
        members: kept,
        size,
        ..original
    })
}

/// The first, in set 0, past the gradients of all that has a binding.
fn free_binding(module: &Module, offset: u32) -> Binding {
    let is_gradient = |global: &&Global| global.name.ends_with("_grad");
    let end = |global: &Global| {
        global.binding.filter(|it| it.set == 0).map_or(0, |it| it.binding.saturating_add(1))
    };
    let of_others = module.globals.values().filter(|global| !is_gradient(global)).map(end).max().unwrap_or(0);
    let of_gradients = module.globals.values().filter(is_gradient).map(end).max().unwrap_or(0);
    Binding { set: 0, binding: of_gradients.max(of_others.saturating_add(offset)) }
}

/// The derivatives of several kernels, or of one in both modes, share their buffers.
fn add_unless_present(module: &mut Module, gradient: Global) -> Result<GlobalId, Diagnostic> {
    let is_same = |other: &Global| {
        (&other.name, other.ty, other.binding) == (&gradient.name, gradient.ty, gradient.binding)
            && other.space.is_storage()
    };
    if let Some((id, _)) = module.globals.iter().find(|(_, other)| is_same(other)) {
        return Ok(id);
    }
    let id = module.globals.push(gradient.clone());
    let names: Vec<Name> = cells_of(module, id).into_iter().map(|cell| name_of(module, cell)).collect();
    for (other_id, other) in
        module.globals.iter().filter(|&(other, global)| other != id && global.is_resource())
    {
        let mut theirs = cells_of(module, other_id).into_iter().map(|cell| name_of(module, cell));
        if let Some(name) = theirs.find(|name| names.contains(name)) {
            let message = format!("`{name}` is the name of a gradient, but the module has it already");
            return Err(Diagnostic::error(E0657, message).at(other.span).help("rename it"));
        }
        if let Some(Binding { set, binding }) = other.binding
            && other.binding == gradient.binding
            && !(other.qualifiers.view && gradient.qualifiers.view && other.name.ends_with("_grad"))
        {
            let message =
                format!("`{}` is at set {set}, binding {binding}, which `{}` needs", other.name, names[0]);
            return Err(Diagnostic::error(E0657, message)
                .at(other.span)
                .help("move the gradients with `--grad-binding`"));
        }
    }
    Ok(id)
}
