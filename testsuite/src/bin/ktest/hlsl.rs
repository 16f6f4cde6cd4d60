//! Runs a program through HLSL: `kiln` writes it, Slang compiles it to SPIR-V, and `krun --code` runs that on Vulkan.
//!
//! `krun` binds what the source declares. So the declarations that the slots name are first moved to Vulkan's
//! bindings, as a host would bind them on Direct3D. The statements are left as they are.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use kiln_ir::reflect::{DataType, Entry, Reflection, Resource, Slot};
use kiln_ir::{Role, Scalar, Space, Stage, Texture, TextureClass};
use kiln_testsuite::tools;
use libtest_mimic::Failed;
use rspirv::binary::Assemble;
use rspirv::dr::Operand;

/// What stands for a device in a test's name, and in `skip` lines.
pub const NAME: &str = "hlsl";

/// Direct3D's packing of a `cbuffer`, and images whose format is the host's. glslang reads HLSL too, but its code
/// has wrong sizes for buffers and wrong bits for constants (16.6).
const SLANGC_FLAGS: &str =
    "-target spirv -O0 -fvk-use-dx-layout -default-image-format-unknown -stage compute";

/// Whether `KILN_HLSL=all` asks for the op tables and for both levels, which take too long for every run.
pub fn is_thorough() -> bool {
    std::env::var("KILN_HLSL").is_ok_and(|setting| setting == "all")
}

/// The levels at which a case runs.
pub fn levels() -> &'static [&'static str] {
    if is_thorough() { &["-O0", "-O2"] } else { &["-O2"] }
}

pub struct Hlsl {
    text: String,
    reflection: Reflection,
    scratch: tempfile::TempDir,
}

impl Hlsl {
    /// Runs `kiln` in `folder`. An error has its status and all that it said.
    pub fn compile(folder: &Path, args: &[&str], stdin: &[u8]) -> Result<Hlsl, String> {
        let scratch = tempfile::tempdir().map_err(|cause| cause.to_string())?;
        let json = scratch.path().join("reflection.json").display().to_string();
        let folder = folder.display().to_string();
        let command = ["--chdir", &folder, "kiln", "--emit=hlsl", "--reflect", &json];
        let text = tools::run("env", command.iter().chain(args), stdin)?;
        let json = fs::read(&json).map_err(|cause| cause.to_string())?;
        let reflection = serde_json::from_slice(&json).map_err(|cause| cause.to_string())?;
        Ok(Hlsl { text: String::from_utf8_lossy(&text).into(), reflection, scratch })
    }

    /// A file of SPIR-V with the kernels of `launches`, as `--launch` spells them, or else with all.
    /// It lasts as long as `self`.
    pub fn to_spirv(&self, launches: &[&str]) -> Result<PathBuf, Failed> {
        let launches: Vec<_> =
            launches.iter().map(|launch| launch.split_once(':').unwrap_or((launch, "1"))).collect();
        let mut files = Vec::new();
        for entry in self.reflection.entry_points.iter().filter(|entry| entry.stage == Stage::Compute) {
            let own = launches.iter().filter(|(name, _)| *name == entry.name);
            let counts: Vec<&str> = own.map(|&(_, counts)| counts).collect();
            if launches.is_empty() || !counts.is_empty() {
                files.push(self.compile_kernel(entry, &counts, files.len())?);
            }
        }
        if let [only] = &files[..] {
            return Ok(only.clone());
        }
        let linked = self.scratch.path().join("linked.spv");
        files.extend(["--use-highest-version".into(), "-o".into(), linked.clone()]);
        tools::run("spirv-link", files, &[])?;
        Ok(linked)
    }

    fn compile_kernel(&self, entry: &Entry, counts: &[&str], number: usize) -> Result<PathBuf, Failed> {
        let [source, output] =
            ["hlsl", "spv"].map(|kind| self.scratch.path().join(format!("{number}.{kind}")));
        fs::write(&source, self.bound_for_vulkan(entry, counts)?)?;
        let [source, file] = [&source, &output].map(|path| path.display().to_string());
        tools::run(
            "slangc",
            SLANGC_FLAGS.split(' ').chain(["-entry", &entry.symbol, &source, "-o", &file]),
            &[],
        )?;

        // `krun` looks for the source's name.
        let mut module = rspirv::dr::load_bytes(fs::read(&output)?)?;
        for declaration in &mut module.entry_points {
            declaration.operands[2] = Operand::LiteralString(entry.name.to_string());
        }
        fs::write(&output, module.assemble().into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
        Ok(output)
    }

    fn bound_for_vulkan(&self, entry: &Entry, counts: &[&str]) -> Result<String, Failed> {
        let mut lines: Vec<String> = self.text.lines().map(String::from).collect();
        let mut arrays = BTreeMap::new();
        for slot in &entry.slots {
            let is_declared =
                |line: &&mut String| register_in(line) == Some((slot.class.as_str(), slot.index, slot.space));
            // Resources of different entry points may share a register.
            let declarations: Vec<_> = lines.iter_mut().filter(is_declared).collect();
            if declarations.is_empty() {
                return Err(format!("the code has no register for {slot:?}").into());
            }
            for line in declarations {
                *line = match slot.resource.map(|index| &self.reflection.resources[index]) {
                    None => workgroup_count(slot, counts)?,
                    Some(resource) if resource.space == Space::PushConstant => {
                        format!("[[vk::push_constant]] {line}")
                    }
                    Some(resource) => {
                        self.rebound(&[atomic_format(resource), line].concat(), resource, &mut arrays)
                    }
                };
            }
        }
        // A function of SPIR-V has at most 255 parameters.
        for line in lines.iter_mut().filter(|line| line.contains(" arg255") && !line.starts_with(' ')) {
            line.insert_str(0, "[ForceInline] ");
        }
        Ok(arrays.into_values().chain(lines).collect::<Vec<_>>().join("\n"))
    }

    /// Vulkan has a combined sampler on its texture's binding, and an array of textures or samplers on one binding.
    fn rebound(&self, line: &str, resource: &Resource, arrays: &mut BTreeMap<String, String>) -> String {
        let resources = &self.reflection.resources;
        let owner = match &resource.role {
            Role::SamplerOf(texture) => {
                resources.iter().find(|other| other.name == *texture).unwrap_or(resource)
            }
            Role::ElementOf(..) => resource,
            _ => return line.into(),
        };
        let (declared, register) = line.split_once(" : register(").unwrap_or_default();
        let (ty, name) = declared.rsplit_once(' ').unwrap_or_default();
        let place = |resource: &Resource| {
            let at = resource.binding.expect("a texture or a sampler");
            format!("register({}{}, space{})", &register[..1], at.binding, at.set)
        };
        let Role::ElementOf(array, index) = &owner.role else {
            return format!("{declared} : {};", place(owner));
        };
        let is_sibling = |other: &&Resource| matches!(&other.role, Role::ElementOf(own, _) if own == array);
        let siblings: Vec<&Resource> = resources.iter().filter(is_sibling).collect();
        let whole = format!("whole_{array}_{}", &register[..1]);
        arrays.insert(whole.clone(), format!("{ty} {whole}[{}] : {};", siblings.len(), place(siblings[0])));
        format!("#define {name} {whole}[{index}]")
    }
}

/// Vulkan wants to be told the format of a texture that has atomics.
fn atomic_format(resource: &Resource) -> &'static str {
    match resource.ty {
        DataType::Texture {
            texture: Texture { atomic: true, class: TextureClass::Storage(scalar, ..), .. },
        } => match scalar {
            Scalar::I32 => r#"[[vk::image_format("r32i")]] "#,
            Scalar::U64 => r#"[[vk::image_format("r64ui")]] "#,
            _ => r#"[[vk::image_format("r32ui")]] "#,
        },
        _ => "",
    }
}

/// The class, the index and the space of the register that a line declares.
fn register_in(line: &str) -> Option<(&str, u32, u32)> {
    let (register, _) = line.split_once("register(")?.1.split_once(')')?;
    let (register, space) = register.split_once(", space").unwrap_or((register, "0"));
    let (class, index) = register.split_at_checked(1)?;
    Some((class, index.parse().ok()?, space.parse().ok()?))
}

/// A constant in the place of the buffer that a host would fill.
fn workgroup_count(slot: &Slot, launches: &[&str]) -> Result<String, Failed> {
    let counts = launches.first().unwrap_or(&"1");
    if launches.iter().any(|other| other != counts) {
        return Err("a kernel that reads its workgroup count is launched with several".into());
    }
    let counts: Vec<&str> = counts.split([',', 'x']).chain(["1", "1"]).take(3).collect();
    Ok(format!("static const NagaConstants {} = {{{}}};", slot.name, counts.join(", ")))
}
