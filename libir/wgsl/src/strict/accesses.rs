//! Lists what one function reads, writes and passes by pointer, each by its root identifier.
//!
//! Code that nothing reaches counts too.

use kiln_ir::{AtomicOp, Span};
use rustc_hash::FxHashMap;

use super::{Body, Callee};
use crate::lower::Entity;
use crate::predeclared::Builtin;
use crate::program::{DeclId, Meaning};
use crate::syntax::{Block, ExprId, ExprKind, Keyword, LocalId, Statement, StatementKind, UnaryOp};

/// The variable or the pointer parameter through which a function first reaches some memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Root {
    Module(DeclId),
    Local(LocalId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
}

pub struct Access {
    pub root: Root,
    pub mode: Mode,
    pub span: Span,
}

/// A call of one of the program's functions.
pub struct Call {
    pub callee: DeclId,
    pub pointers: Vec<PointerArgument>,
}

pub struct PointerArgument {
    pub position: usize,
    pub root: Root,
    pub span: Span,
}

#[derive(Default)]
pub struct Accesses {
    /// Those that the function makes itself.
    pub direct: Vec<Access>,
    pub calls: Vec<Call>,
    /// For each loop, by the span of its body: the local roots from outside that it writes or passes by pointer.
    pub changed_by_loops: FxHashMap<Span, Vec<LocalId>>,
}

pub(super) fn collect(body: Body) -> Accesses {
    let mut collector = Collector {
        body,
        views: FxHashMap::default(),
        last_declared: None,
        changed: Vec::new(),
        found: Accesses::default(),
    };
    for param in body.function.params.iter().filter(|param| body.pointer(param.local).is_some()) {
        collector.declare(param.local, View { root: Root::Local(param.local), is_pointer: true });
    }
    collector.statements(&body.function.body.statements);
    collector.found
}

/// A reference or a pointer.
#[derive(Clone, Copy)]
struct View {
    root: Root,
    is_pointer: bool,
}

struct Collector<'a> {
    body: Body<'a>,
    /// For variables, and for the parameters and `let`s that are pointers.
    views: FxHashMap<LocalId, View>,
    last_declared: Option<LocalId>,
    /// The local roots that may have changed so far.
    changed: Vec<LocalId>,
    found: Accesses,
}

impl Collector<'_> {
    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        use StatementKind::*;
        match statement.kind {
            Empty | Break | Continue | Discard | ConstAssert(_) | Error(_) | Return(None) => {}
            Block(ref block) | Continuing(ref block) => self.statements(&block.statements),
            Phony(value) | Call(value) | BreakIf(value) | Return(Some(value)) => self.load(value),
            Variable(ref variable) => {
                let pointer = variable.value.and_then(|value| self.value(value));
                if variable.keyword == Keyword::Var {
                    let root = Root::Local(variable.local);
                    self.declare(variable.local, View { root, is_pointer: false });
                } else if let Some(root) = pointer {
                    self.declare(variable.local, View { root, is_pointer: true });
                }
            }
            Assign { target, value, .. } => {
                self.store(target);
                self.load(value);
            }
            Step { target, .. } => self.store(target),
            If(ref branch) => {
                self.load(branch.condition);
                self.statements(&branch.then.statements);
                self.statements(branch.otherwise.as_slice());
            }
            Switch(ref switch) => {
                self.load(switch.selector);
                for clause in &switch.clauses {
                    self.statements(&clause.body.statements);
                }
            }
            For(ref header) => {
                self.statements(header.init.as_slice());
                self.repeat(header.condition, &header.body, header.update.as_ref());
            }
            While(condition, ref body) => self.repeat(Some(condition), body, None),
            Loop(ref body) => self.repeat(None, body, None),
        }
    }

    fn repeat(&mut self, condition: Option<ExprId>, body: &Block, update: Option<&Statement>) {
        let (start, last_outside) = (self.changed.len(), self.last_declared);
        if let Some(condition) = condition {
            self.load(condition);
        }
        self.statements(&body.statements);
        if let Some(update) = update {
            self.statement(update);
        }
        // The loops around this one see only the short list.
        let mut changed = self.changed.split_off(start);
        changed.retain(|&local| Some(local) <= last_outside);
        changed.sort_unstable();
        changed.dedup();
        self.changed.extend(&changed);
        self.found.changed_by_loops.insert(body.span, changed);
    }

    fn declare(&mut self, local: LocalId, view: View) {
        self.views.insert(local, view);
        self.last_declared = Some(local);
    }

    fn store(&mut self, target: ExprId) {
        if let Some(view) = self.view(target) {
            self.access(view.root, Mode::Write, target);
        }
    }

    fn load(&mut self, expr: ExprId) {
        self.value(expr);
    }

    /// Applies the load rule. Gives the root of a pointer.
    fn value(&mut self, expr: ExprId) -> Option<Root> {
        let View { root, is_pointer } = self.view(expr)?;
        if !is_pointer {
            self.access(root, Mode::Read, expr);
        }
        is_pointer.then_some(root)
    }

    /// `None` for a value that is no pointer.
    fn view(&mut self, expr: ExprId) -> Option<View> {
        let reference = |view| View { is_pointer: false, ..view };
        match self.body.tree[expr].kind {
            ExprKind::Literal(..) | ExprKind::Text(_) => None,
            ExprKind::Name(_) | ExprKind::Path(_) => match self.body.meanings[expr] {
                Meaning::Local(local) => self.views.get(&local).copied(),
                Meaning::Decl(decl) if let Some(Entity::Variable(_)) = self.body.tables.decls[decl] => {
                    Some(View { root: Root::Module(decl), is_pointer: false })
                }
                _ => None,
            },
            ExprKind::Parenthesized(inner) => self.view(inner),
            ExprKind::Unary(UnaryOp::AddressOf, place) => {
                Some(View { is_pointer: true, ..self.view(place)? })
            }
            ExprKind::Unary(UnaryOp::Dereference, base) | ExprKind::Member(base, _) => {
                self.view(base).map(reference)
            }
            ExprKind::Index(base, index) => {
                let view = self.view(base);
                self.load(index);
                view.map(reference)
            }
            ExprKind::Unary(_, operand) => {
                self.load(operand);
                None
            }
            ExprKind::Chain(first, ref rest) => {
                self.load(first);
                for &(_, operand) in rest {
                    self.load(operand);
                }
                None
            }
            ExprKind::Call(callee, ref args)
                if let Callee::Builtin(Builtin::BufferView { .. }, _) = self.body.callee(callee) =>
            {
                let buffer = self.view(args[0]);
                for &count in &args[1..] {
                    self.load(count);
                }
                buffer
            }
            ExprKind::Call(callee, ref args) => {
                self.call(callee, args);
                None
            }
        }
    }

    fn call(&mut self, callee: ExprId, args: &[ExprId]) {
        let (callee, mut pointers) = (self.body.callee(callee), Vec::new());
        for (position, &arg) in args.iter().enumerate() {
            let Some(root) = self.value(arg) else { continue };
            match callee {
                Callee::Function(_) => {
                    self.may_change(root);
                    pointers.push(PointerArgument { position, root, span: self.body.tree[arg].span });
                }
                Callee::Builtin(Builtin::Atomic(AtomicOp::Load) | Builtin::WorkgroupUniformLoad, _) => {
                    self.access(root, Mode::Read, arg);
                }
                Callee::Builtin(Builtin::Atomic(_), _) => self.access(root, Mode::Write, arg),
                // `arrayLength` touches no memory.
                _ => {}
            }
        }
        if let Callee::Function(callee) = callee {
            self.found.calls.push(Call { callee, pointers });
        }
    }

    fn access(&mut self, root: Root, mode: Mode, expr: ExprId) {
        self.found.direct.push(Access { root, mode, span: self.body.tree[expr].span });
        if mode == Mode::Write {
            self.may_change(root);
        }
    }

    fn may_change(&mut self, root: Root) {
        if let Root::Local(local) = root {
            self.changed.push(local);
        }
    }
}
