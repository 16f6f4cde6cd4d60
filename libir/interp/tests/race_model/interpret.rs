//! Builds a [`Program`]'s IR, and runs it.

use kiln_interp::{Handle, Image, Launch, Machine, Options, Resource};
use kiln_ir::{
    Access, AtomicOp, Binding, Builder, Builtin, Diagnostic, Dimension, EntryPoint, Exit, Extent, FuncId,
    Function, Global, GlobalId, Length, Module, Op, Scalar, Scope, Space, Stage, TexelFormat, Texture,
    TextureArgs, TextureClass, TextureOp, Type, TypeKind, Value,
};

use crate::generate::PLACES;
use crate::program::{Action, Memory, Place, Program};

pub struct Kernel<'p> {
    program: &'p Program,
    module: Module,
    entry: FuncId,
    globals: Globals,
}

#[derive(Clone, Copy)]
struct Globals {
    /// One for each [`Memory`], under its name.
    memories: [GlobalId; 3],
    /// By [number](crate::program::Shape::number): whether to run, and what an atomic found.
    runs: GlobalId,
    found: GlobalId,
}

impl<'p> Kernel<'p> {
    pub fn new(program: &'p Program) -> Kernel<'p> {
        let mut module = Module::default();
        let globals = declare(&mut module);
        let mut function = Function::new("main", &[], None);
        let workgroup_size = [program.shape.workgroup_size as u32, 1, 1].map(Extent::Fixed);
        function.entry = Some(EntryPoint { workgroup_size, ..EntryPoint::new(Stage::Compute) });
        let entry = module.functions.push(function);

        let mut b = Builder::new(&mut module, entry);
        let id = b.builtin(Builtin::GlobalInvocationId);
        let invocation = b.extract(id, 0);
        for (at, statement) in program.statements.iter().enumerate() {
            let base = b.u32(program.shape.number(at, 0) as u32);
            let number = b.op(Op::Add, &[base, invocation]);
            let runs = b.index(Value::Global(globals.runs), number);
            let runs = b.load(runs);
            let runs = b.convert(runs, Type::BOOL);
            match statement.action {
                Action::Barrier(barrier) if barrier.waits && barrier.scope == Scope::Workgroup => {
                    b.effect(Op::Barrier(barrier), &[]);
                }
                action => b.if_then(runs, |b| {
                    perform(b, globals, action, number);
                    Exit::DONE
                }),
            }
        }
        b.finish(Exit::Return(Default::default()));
        module.verify().expect("valid IR");
        Kernel { program, module, entry, globals }
    }

    /// Gives the fault, if any, and what each atomic found.
    pub fn run(&self, ignore_races: bool) -> (Option<Diagnostic>, Vec<u32>) {
        let Program { shape, statements } = self.program;
        let options =
            Options { subgroup_size: shape.subgroup_size as u32, ignore_races, ..Options::default() };
        let mut machine = Machine::new(&self.module, options).expect("a machine");

        let mut runs = vec![0; 4 * shape.number(statements.len(), 0)];
        machine.bind(self.globals.found, Resource::Buffer(runs.clone()));
        for (at, statement) in statements.iter().enumerate() {
            for &invocation in &statement.by {
                runs[4 * shape.number(at, invocation)] = 1;
            }
        }
        machine.bind(self.globals.runs, Resource::Buffer(runs));
        let [_, storage, texture] = self.globals.memories;
        machine.bind(storage, Resource::Buffer(vec![0; 4 * PLACES as usize]));
        let image = Some(Image::zeroed(TexelFormat::R32Uint, [PLACES, 1, 1], 1));
        machine.bind(texture, Resource::Handles(vec![Handle { image, ..Handle::default() }]));

        let outcome =
            machine.launch(Launch { entry: self.entry, workgroups: [shape.workgroups as u32, 1, 1] });
        let Some(Resource::Buffer(found)) = machine.resource(self.globals.found) else {
            unreachable!("it is bound")
        };
        (outcome.fault, found.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }
}

fn declare(module: &mut Module) -> Globals {
    let places = module.types.array(Type::U32, Length::Fixed(PLACES));
    let words = module.types.array(Type::U32, Length::Runtime);
    let class = TextureClass::Storage(Scalar::U32, Access::ReadWrite, Some(TexelFormat::R32Uint));
    let texture = Texture::new(Dimension::D1, class);
    let texture = module.types.intern(TypeKind::Texture(texture));

    let init = Some(module.const_zero(places).into());
    let workgroup =
        module.globals.push(Global { init, ..Global::new("Workgroup", Space::Workgroup, places) });
    let mut resource = |name: &str, space, ty| {
        let binding = Some(Binding { set: 0, binding: module.globals.len() as u32 });
        module.globals.push(Global { binding, ..Global::new(name, space, ty) })
    };
    let writable = Space::Storage(Access::ReadWrite);
    Globals {
        memories: [
            workgroup,
            resource("Storage", writable, places),
            resource("Texture", Space::Handle, texture),
        ],
        runs: resource("runs", Space::Storage(Access::Read), words),
        found: resource("found", writable, words),
    }
}

fn perform(b: &mut Builder, globals: Globals, action: Action, number: Value) {
    let one = b.u32(1);
    let value = b.op(Op::Add, &[number, one]);
    let global = |place: Place| Value::Global(globals.memories[place.memory as usize]);
    let pointer = |b: &mut Builder, place: Place| b.part_pointer(global(place), place.index);
    let texel = |b: &mut Builder, place: Place| TextureArgs {
        coordinate: Some(b.u32(place.index)),
        ..TextureArgs::new(b.load(global(place)))
    };
    match action {
        Action::Barrier(barrier) => b.effect(Op::Barrier(barrier), &[]),
        Action::Read(place) if place.memory == Memory::Texture => {
            let args = texel(b, place);
            b.texture(TextureOp::Fetch, &args);
        }
        Action::Write(place) if place.memory == Memory::Texture => {
            let args =
                TextureArgs { texel: Some(b.splat(value, Type::vector(Scalar::U32, 4))), ..texel(b, place) };
            b.texture(TextureOp::Write, &args);
        }
        Action::Read(place) => {
            let pointer = pointer(b, place);
            b.load(pointer);
        }
        Action::Write(place) => {
            let pointer = pointer(b, place);
            b.store(pointer, value);
        }
        Action::Atomic(place, op, ordering) => {
            let args = [pointer(b, place), value];
            let args = if op == AtomicOp::Load { &args[..1] } else { &args[..] };
            if let Some(old) = b.emit(Op::Atomic(op, ordering), args, None) {
                let found = b.index(Value::Global(globals.found), number);
                b.store(found, old);
            }
        }
    }
}
