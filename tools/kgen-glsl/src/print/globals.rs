//! Declares the entry point's resources, varyings and variables.

use std::fmt::Write;

use kiln_ir::reflect::Slot;
use kiln_ir::{
    Body, Builtin, FuncId, Global, GlobalId, Interpolation, Layout, Location, Name, Op, Output, Sampling,
    Scalar, Space, Stage, Texture, TextureClass, Type,
};
use kiln_text::places::bodies_reached_by;
use kiln_text::print::Expression;

use super::Printer;
use super::names::identifier;
use super::textures::{format_name, texture_type};
use crate::declarations::{Binding, Declaration, Declarations, SlotClass};
use crate::lower::ImageUses;

/// Ends the name of each uniform and block of a vertex stage. OpenGL takes equal names in two stages for one thing, and
/// refuses to link them if they differ, as they may where the stages were compiled apart.
const OF_VERTEX_STAGE: &str = "_vertex";
/// The one member of a block for a buffer that is no struct.
const WHOLE: &str = "data";

impl Printer<'_> {
    /// Gives sections of text, and records the slots.
    pub fn declare_globals(&mut self, entry: FuncId, declarations: &Declarations) -> Vec<String> {
        let (module, images) = (self.module, ImageUses::new(self.module, entry));
        let mut used = module.globals_used_by(entry);
        // An output that is never reached is declared all the same, for the next stage to link to.
        used.extend(
            module.globals.ids().filter(|&id| declarations[id].output.is_some_and(|(of, _)| of == entry)),
        );
        used.sort_by_key(|&id| (declarations[id].slot.map(|slot| (slot.class as u8, slot.index)), id));
        used.dedup();

        // The names of varyings come first, since in some versions the other stage must spell them alike.
        let mut varyings = self.inputs(entry);
        for &id in &used {
            varyings.extend(declarations[id].output.map(|(_, output)| self.output(id, output)));
        }
        let (mut sections, mut uniforms, mut variables) =
            (vec![self.stage_layout()], String::new(), String::new());
        for id in used.into_iter().filter(|&id| declarations[id].output.is_none()) {
            match (declarations[id].slot, declarations[id].layout) {
                (Some(slot), Some(layout)) => sections.push(self.block(id, slot, layout, declarations[id])),
                (Some(slot), None) => uniforms += &self.uniform(id, slot, &images),
                (None, _) if declarations[id].is_unset_uniform => uniforms += &self.scalar_uniform(id).1,
                (None, _) => variables += &self.variable(id),
            }
        }
        let reads_instance =
            |body: &Body| body.has_op(Body::ROOT, |op| op == Op::Builtin(Builtin::InstanceIndex));
        if bodies_reached_by(module, entry).any(reads_instance) {
            self.base_instance = self.uniform_name("base_instance");
            _ = writeln!(uniforms, "uniform uint {};", self.base_instance);
            self.add_slot(SlotClass::BaseInstance, &self.base_instance.clone(), None);
        }
        sections.extend([uniforms, varyings, variables]);
        sections
    }

    fn stage_layout(&self) -> String {
        match (self.entry.stage, self.entry.fixed_workgroup_size()) {
            (Stage::Compute, Some([x, y, z])) => {
                format!("layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;\n")
            }
            _ if self.entry.early_fragment_tests => "layout(early_fragment_tests) in;\n".into(),
            _ => String::new(),
        }
    }

    fn block(&mut self, id: GlobalId, slot: Binding, layout: Layout, declared: Declaration) -> String {
        let global = &self.module.globals[id];
        let instance = self.names.claim(&global.name);
        let definition = self.module.types.as_struct(global.ty);
        let name = self.uniform_name(&format!("{}_block", definition.map_or(&global.name, |it| &it.name)));
        self.add_slot(slot.class, &name, Some(slot)).bytes =
            declared.room.map(|bytes| bytes.next_multiple_of(16));
        let place = Expression::atom(instance.as_str());
        self.globals[id] = Some(if definition.is_some() { place } else { place.member(WHOLE) });

        let members = match definition {
            Some(_) => self.member_declarations(global.ty),
            None => format!("    {};\n", self.declaration(global.ty, WHOLE)),
        };
        let layout = self.layout(Some(if layout == Layout::Std140 { "std140" } else { "std430" }), slot);
        let kind = match global.space {
            Space::Uniform => "uniform",
            space if space.is_writable() && !global.qualifiers.read_only => "buffer",
            _ if declared.seems_writable => "buffer",
            _ => "readonly buffer",
        };
        format!("{layout}{}{kind} {name} {{\n{members}}} {instance};\n", coherence(global))
    }

    fn uniform(&mut self, id: GlobalId, slot: Binding, images: &ImageUses) -> String {
        let global = &self.module.globals[id];
        let Some(texture) = self.module.types.as_texture(global.ty) else {
            let (name, line) = self.scalar_uniform(id);
            self.add_slot(slot.class, &name, Some(slot));
            return line;
        };
        let name = self.uniform_name(&global.name);
        self.globals[id] = Some(Expression::atom(name.as_str()));
        self.add_slot(slot.class, &name, Some(slot)).compares = texture.class == TextureClass::Depth;

        let access = match (texture, images.is_read(id), images.is_written(id)) {
            (Texture { class: TextureClass::Storage(..), .. }, false, _) => "writeonly ",
            (Texture { class: TextureClass::Storage(..), .. }, true, false) => "readonly ",
            _ => "",
        };
        let layout = self.layout(texture.format().map(format_name).as_deref(), slot);
        let precision = if self.version.is_es() { "highp " } else { "" };
        format!("{layout}{}{access}uniform {precision}{} {name};\n", coherence(global), texture_type(texture))
    }

    /// Gives its name and its declaration.
    fn scalar_uniform(&mut self, id: GlobalId) -> (Name, String) {
        let global = &self.module.globals[id];
        let name = self.uniform_name(&global.name);
        self.globals[id] = Some(Expression::atom(name.as_str()));
        (name.clone(), format!("uniform {};\n", self.declaration(global.ty, &name)))
    }

    fn variable(&mut self, id: GlobalId) -> String {
        let global = &self.module.globals[id];
        let name = self.names.claim(&global.name);
        self.globals[id] = Some(Expression::atom(name.as_str()));
        let qualifier = if global.space == Space::Workgroup { "shared " } else { "" };
        format!("{qualifier}{};\n", self.declaration(global.ty, &name))
    }

    fn layout(&self, first: Option<&str>, slot: Binding) -> String {
        let binding = self.version.states_bindings().then(|| format!("binding = {}", slot.index));
        let words: Vec<&str> = first.into_iter().chain(binding.as_deref()).collect();
        if words.is_empty() { String::new() } else { format!("layout({}) ", words.join(", ")) }
    }

    fn uniform_name(&mut self, wanted: &str) -> Name {
        let suffix = match self.entry.stage {
            Stage::Vertex => OF_VERTEX_STAGE,
            _ if identifier(wanted).contains(OF_VERTEX_STAGE) => "_fragment",
            _ => "",
        };
        self.names.claim(&format!("{wanted}{suffix}"))
    }

    fn add_slot(&mut self, class: SlotClass, name: &str, binding: Option<Binding>) -> &mut Slot {
        self.slots.push_mut(Slot {
            resource: binding.map(|binding| binding.resource),
            sampler: binding.and_then(|binding| binding.sampler),
            name: name.into(),
            class: class.name().into(),
            index: binding.map_or(0, |binding| binding.index),
            space: 0,
            bytes: None,
            compares: false,
        })
    }

    fn inputs(&mut self, entry: FuncId) -> String {
        let (body, mut text) = (self.module.functions[entry].body.as_ref().expect("a body"), String::new());
        for (&param, &location) in body.params().iter().zip(&self.entry.inputs) {
            let name = body[param].name.as_deref().unwrap_or("value");
            let (name, line) =
                self.varying("in", name, body[param].ty, location, self.entry.stage == Stage::Fragment);
            self.inputs.push(name);
            text += &line;
        }
        text
    }

    fn output(&mut self, id: GlobalId, output: Output) -> String {
        let global = &self.module.globals[id];
        let (name, line) = match output {
            Output::Location(location) => {
                self.varying("out", &global.name, global.ty, location, self.entry.stage == Stage::Vertex)
            }
            Output::Position { invariant } => (
                "gl_Position".into(),
                if invariant { "invariant gl_Position;\n".into() } else { String::new() },
            ),
            Output::PointSize => ("gl_PointSize".into(), String::new()),
            Output::FragDepth => ("gl_FragDepth".into(), String::new()),
            Output::Layer => ("gl_Layer".into(), String::new()),
            Output::ViewportIndex => ("gl_ViewportIndex".into(), String::new()),
            Output::SampleMask => ("gl_SampleMask[0]".into(), String::new()),
            Output::ClipDistances | Output::CullDistances => {
                let name =
                    if output == Output::ClipDistances { "gl_ClipDistance" } else { "gl_CullDistance" };
                (name.into(), format!("out {};\n", self.declaration(global.ty, name)))
            }
        };
        self.globals[id] = Some(Expression::atom(name.as_str()));
        line
    }

    /// Gives its name and its declaration. `is_between_stages` is false for a vertex's data and a fragment's colour.
    fn varying(
        &mut self,
        direction: &str,
        name: &str,
        ty: Type,
        at: Location,
        is_between_stages: bool,
    ) -> (Name, String) {
        let is_flat = at.interpolation == Interpolation::Flat || !ty.scalar().is_some_and(Scalar::is_float);
        let interpolation = match at.interpolation {
            _ if !is_between_stages => "",
            _ if is_flat => "flat ",
            Interpolation::Linear => "noperspective ",
            _ => "",
        };
        let sampling = match at.sampling {
            _ if !is_between_stages || is_flat => "",
            Sampling::Centroid => "centroid ",
            Sampling::Sample => "sample ",
            Sampling::Center | Sampling::Either => "",
        };
        let (layout, name, comment) = if is_between_stages && !self.version.states_bindings() {
            (String::new(), format!("varying_{}", at.location), format!(" // {}", identifier(name)))
        } else {
            let index = at.blend_source.map(|index| format!(", index = {index}")).unwrap_or_default();
            (
                format!("layout(location = {}{index}) ", at.location),
                with_direction(direction, name),
                String::new(),
            )
        };
        let name = self.names.claim(&name);
        let line = format!(
            "{layout}{interpolation}{sampling}{direction} {};{comment}\n",
            self.declaration(ty, &name)
        );
        (name, line)
    }
}

/// `in_color` or `inColor`. That keeps it apart from the other stage's names, which some linkers compare with it.
fn with_direction(direction: &str, name: &str) -> String {
    let rest = name.strip_prefix(direction);
    let has_it = rest.is_some_and(|rest| rest.starts_with(|c: char| c == '_' || c.is_ascii_uppercase()));
    if has_it { name.into() } else { format!("{direction}_{name}") }
}

fn coherence(global: &Global) -> &'static str {
    match (global.qualifiers.volatile, global.qualifiers.coherent) {
        (true, _) => "coherent volatile ",
        (false, true) => "coherent ",
        (false, false) => "",
    }
}
