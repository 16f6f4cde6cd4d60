//! What to run, and on which data. The pieces parse from their spelling on the command line.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::ValueEnum;
use kiln_interp::{Address, Compare, Filter, Sampler};
use kiln_ir::{Name, Scalar, TexelFormat};

use crate::interface::after_name;
use crate::{Data, error};

/// One run of one module. Names are the source's.
#[derive(Clone, Debug)]
pub struct Job {
    /// The first values of resources, parameters and parts of buffers, and what the host writes to pipes.
    pub bindings: Vec<(String, Data)>,
    /// Buffers that the module does not declare, and only addresses lead to: each name, and the type of an element.
    pub buffers: Vec<(String, String)>,
    /// What [`Job::add_derivative`] has learnt.
    pub gradients: Option<Gradients>,
    pub steps: Vec<Step>,
    /// After the steps. Without this or a launch, the only compute entry runs one workgroup.
    pub draw: Option<Draw>,
    /// What to bring back at the end.
    pub results: Vec<String>,
    /// Whether to bring back all that the job may have written, in place of `results`.
    pub finds_outputs: bool,
    pub textures: Vec<(String, TextureSettings)>,
    pub samplers: Vec<(String, Sampler)>,
    pub capacities: Vec<(String, u32)>,
    /// Runs in place of the generated code, with its interface.
    pub code: Option<Vec<u8>>,
    /// The overrides that `-D` has set in the source, and so is to set in `code`.
    pub set_overrides: Vec<kresolve::SetOverride>,
    /// What `-D` has set, for the counts that are divided by an option.
    pub defines: Vec<kresolve::Define>,
    /// Code for the device's linker: each file's name and bytes.
    pub links: Vec<(String, Vec<u8>)>,
    /// Whether neighbouring launches run as one graph.
    pub dataflow: bool,
    pub timing: Option<Repetitions>,
    /// Whether to ask the driver what each kernel takes of the device.
    pub describes_kernels: bool,
    /// Whether the interpreter runs what the PTX back end makes of the module, and counts its costs.
    pub profile: bool,
    pub subgroup_size: Option<u32>,
    pub step_budget: Option<u64>,
    /// Whether the interpreter gives a stray index its meaning on a device, and reports no fault.
    pub safe_bounds: bool,
    pub ignore_races: bool,
    /// Whether a small launch, too, takes the merged version of a kernel.
    pub always_merged: bool,
    /// Whether PTX is for the architecture that the options name, and not for the card's.
    pub keep_arch: bool,
    pub print_buffer_bytes: u64,
    /// Whether a job that fills its print buffer starts again with a larger one.
    pub grows_print_buffer: bool,
    /// How long one launch may take on a device.
    pub timeout: Duration,
    /// Another thread sets this to stop the interpreter.
    pub interrupt: Option<Arc<AtomicBool>>,
}

impl Job {
    pub const PRINT_BUFFER_BYTES: u64 = 4 << 20;
    pub const TIMEOUT_SECONDS: u64 = 60;

    pub fn bind(mut self, name: &str, data: impl Into<Data>) -> Job {
        self.bindings.push((name.into(), data.into()));
        self
    }

    pub fn launch(mut self, entry: &str, workgroups: [u32; 3]) -> Job {
        let workgroups = workgroups.map(|count| Count::Fixed(count.into())).to_vec();
        self.steps.push(Step::Launch(Launch { entry: entry.into(), workgroups }));
        self
    }

    pub fn result(mut self, name: &str) -> Job {
        self.results.push(name.into());
        self
    }

    /// In the order of the command line, with those that are repeated.
    fn all_steps(&self) -> impl Iterator<Item = &Step> {
        let mut pending: Vec<&Step> = self.steps.iter().rev().collect();
        std::iter::from_fn(move || {
            let step = pending.pop()?;
            if let Step::Repeat(_, steps) = step {
                pending.extend(steps.iter().rev());
            }
            Some(step)
        })
    }

    /// Makes `entry` the one that runs wherever the job names none.
    pub fn default_to(&mut self, entry: &str) {
        if let Some(draw) = &mut self.draw {
            draw.vertex_entry.get_or_insert_with(|| entry.into());
            draw.fragment_entry.get_or_insert_with(|| entry.into());
        } else if self.launched_entries().next().is_none() {
            self.steps.push(Step::Launch(Launch { entry: entry.into(), workgroups: Vec::new() }));
        }
    }

    pub fn launched_entries(&self) -> impl Iterator<Item = &str> {
        self.all_steps()
            .filter_map(|step| if let Step::Launch(launch) = step { Some(&*launch.entry) } else { None })
    }

    /// The value of the option `name`, as the divisor of a count.
    pub(crate) fn divisor(&self, name: &str) -> error::Result<u64> {
        let Some(define) = self.defines.iter().rfind(|define| define.name == name) else {
            let error = error::bad_request(format!("a count is divided by `{name}`, which has not been set"));
            return Err(
                error.help(format!("add `-D {name}=N`, or set it in the row; its default is not read"))
            );
        };
        let text = define.value.as_deref().unwrap_or("true");
        let value = kiln_syntax::parse_setting(text, Scalar::U32).filter(|&value| value > 0);
        value.ok_or_else(|| {
            error::bad_request(format!("a count is divided by `{name}`, and `{text}` is no positive integer"))
        })
    }

    pub(crate) fn takes_addresses(&self) -> bool {
        self.bindings.iter().any(|(_, data)| data.has_addresses())
            || self.all_steps().any(|step| matches!(step, Step::Set(_, data) if data.has_addresses()))
    }

    /// Whether `name`, or a part of it, gets data.
    pub(crate) fn binds(&self, name: &str) -> bool {
        self.bound_names().any(|path| after_name(path, name).is_some())
    }

    /// All that gets data, or a sampler's settings.
    pub(crate) fn bound_names(&self) -> impl Iterator<Item = &str> {
        let set =
            self.all_steps().filter_map(|step| if let Step::Set(name, _) = step { Some(name) } else { None });
        let bound = self.bindings.iter().map(|(name, _)| name);
        bound.chain(set).chain(self.samplers.iter().map(|(name, _)| name)).map(String::as_str)
    }
}

impl Default for Job {
    fn default() -> Job {
        Job {
            bindings: Vec::new(),
            buffers: Vec::new(),
            gradients: None,
            steps: Vec::new(),
            draw: None,
            results: Vec::new(),
            finds_outputs: false,
            textures: Vec::new(),
            samplers: Vec::new(),
            capacities: Vec::new(),
            code: None,
            set_overrides: Vec::new(),
            defines: Vec::new(),
            links: Vec::new(),
            dataflow: false,
            timing: None,
            describes_kernels: false,
            profile: false,
            subgroup_size: None,
            step_budget: None,
            safe_bounds: false,
            ignore_races: false,
            always_merged: false,
            keep_arch: false,
            print_buffer_bytes: Job::PRINT_BUFFER_BYTES,
            grows_print_buffer: false,
            timeout: Duration::from_secs(Job::TIMEOUT_SECONDS),
            interrupt: None,
        }
    }
}

/// The buffers that a kernel's derivative takes beside the kernel's own.
#[derive(Clone, Debug)]
pub struct Gradients {
    pub entry: Name,
    pub buffers: Vec<GradientBuffer>,
}

#[derive(Clone, Debug)]
pub struct GradientBuffer {
    pub name: Name,
    /// The buffer or the parameter, whose size it has.
    pub of: Name,
    /// Whether the derivative starts from its value. If not, it is zeros unless the job binds it.
    pub is_seed: bool,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// As a binding does.
    Set(String, Data),
    /// Changes a number in place.
    Update(String, Operator, serde_json::Number),
    /// Exchanges the contents of two resources.
    Swap(String, String),
    Launch(Launch),
    Repeat(Count, Vec<Step>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub entry: String,
    /// Along x, y and z; those left out are 1. Empty for a launch that nobody has asked for.
    pub workgroups: Vec<Count>,
}

impl FromStr for Launch {
    type Err = String;

    fn from_str(text: &str) -> Result<Launch, String> {
        let (entry, counts) = text.split_once(':').unwrap_or((text, "1"));
        let workgroups: Vec<Count> = counts.split(',').map(str::parse).collect::<Result<_, _>>()?;
        if entry.is_empty() || workgroups.len() > 3 {
            return Err("expected ENTRY[:X[,Y[,Z]]]".into());
        }
        Ok(Launch { entry: entry.into(), workgroups })
    }
}

/// A number of workgroups or of rounds.
#[derive(Clone, Debug, PartialEq)]
pub enum Count {
    Fixed(u64),
    /// The integers at a place, or the number of elements in a pipe, each divided and rounded up.
    Read {
        name: String,
        divisor: u64,
    },
    /// A count divided by the value of an option, and rounded up.
    PerOption(Box<Count>, String),
}

impl FromStr for Count {
    type Err = String;

    fn from_str(text: &str) -> Result<Count, String> {
        let malformed = || format!("`{text}` is no count; expected NUMBER, NAME or NAME/DIVISOR");
        let is_name = |word: &str| word.starts_with(|first: char| first.is_alphabetic() || first == '_');
        let mut words = text.split('/');
        let dividend = words.next().unwrap_or_default();
        // Rounding up after each division gives what one division by the product would, so their order is free.
        let (options, numbers): (Vec<&str>, Vec<&str>) = words.partition(|word| is_name(word));
        let mut divisor = 1u64;
        for number in numbers {
            divisor = divisor.saturating_mul(number.parse().ok().filter(|&it| it > 0).ok_or_else(malformed)?);
        }
        let count = match dividend.parse::<u64>() {
            Ok(count) => Count::Fixed(count.div_ceil(divisor)),
            Err(_) if is_name(dividend) => Count::Read { name: dividend.into(), divisor },
            Err(_) => return Err(malformed()),
        };
        Ok(options.into_iter().fold(count, |count, option| Count::PerOption(Box::new(count), option.into())))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Repetitions {
    pub warmup: u32,
    pub runs: u32,
}

/// What a texture's data does not say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TextureSettings {
    pub format: Option<TexelFormat>,
    /// Whether to make the levels that the data lacks.
    pub mipmaps: bool,
    /// For raw bytes, and for a picture of slices.
    pub size: Option<Vec<u64>>,
}

impl FromStr for TextureSettings {
    type Err = String;

    fn from_str(words: &str) -> Result<TextureSettings, String> {
        let mut settings = TextureSettings::default();
        for word in words.split(',') {
            if let Some(&format) = TexelFormat::ALL.iter().find(|format| format.name() == word) {
                settings.format = Some(format);
            } else if let Ok(size) = word.split('x').map(str::parse).collect() {
                settings.size = Some(size);
            } else if word == "mipmaps" {
                settings.mipmaps = true;
            } else {
                return Err(format!(
                    "`{word}` is not `mipmaps`, a size such as 64x64, or a format such as rgba8unorm"
                ));
            }
        }
        Ok(settings)
    }
}

/// A sampler from words such as `nearest,repeat,v:clamp`.
pub fn parse_sampler(words: &str) -> Result<Sampler, String> {
    let mut sampler = Sampler::default();
    for word in words.split(',') {
        let (part, value) = word.split_once(':').unwrap_or(("", word));
        let filter = [("nearest", Filter::Nearest), ("linear", Filter::Linear)];
        let address = [("clamp", Address::Clamp), ("repeat", Address::Repeat), ("mirror", Address::Mirror)];
        match (part, look_up(&filter, value), look_up(&address, value), parse_compare(value)) {
            ("", Some(filter), ..) => (sampler.mag, sampler.min, sampler.mip) = (filter, filter, filter),
            ("mag", Some(filter), ..) => sampler.mag = filter,
            ("min", Some(filter), ..) => sampler.min = filter,
            ("mip", Some(filter), ..) => sampler.mip = filter,
            ("", _, Some(address), _) => sampler.address = [address; 3],
            ("u", _, Some(address), _) => sampler.address[0] = address,
            ("v", _, Some(address), _) => sampler.address[1] = address,
            ("w", _, Some(address), _) => sampler.address[2] = address,
            ("", _, _, Ok(compare)) => sampler.compare = compare,
            _ => {
                return Err(format!(
                    "`{word}` is not [mag:|min:|mip:]nearest or linear, [u:|v:|w:]clamp, repeat or mirror, \
                     or a comparison such as less-equal"
                ));
            }
        }
    }
    Ok(sampler)
}

pub fn parse_compare(word: &str) -> Result<Compare, String> {
    let words = [
        ("never", Compare::Never),
        ("less", Compare::Less),
        ("equal", Compare::Equal),
        ("less-equal", Compare::LessEqual),
        ("greater", Compare::Greater),
        ("not-equal", Compare::NotEqual),
        ("greater-equal", Compare::GreaterEqual),
        ("always", Compare::Always),
    ];
    look_up(&words, word).ok_or_else(|| format!("expected one of {}", words.map(|(word, _)| word).join(", ")))
}

fn look_up<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|(name, _)| *name == word).map(|&(_, value)| value)
}

/// One draw call into fresh targets.
#[derive(Clone, Debug, Default)]
pub struct Draw {
    pub size: [u32; 2],
    /// Needed only where the module has several of that stage.
    pub vertex_entry: Option<String>,
    pub fragment_entry: Option<String>,
    /// By location or by name: one value a vertex.
    pub vertex_data: Vec<(String, Data)>,
    /// Likewise, one value an instance.
    pub instance_data: Vec<(String, Data)>,
    pub indices: Option<Data>,
    /// By default, as many as the data has, or 3.
    pub vertices: Option<u32>,
    /// By default, as many as the data has, or 1.
    pub instances: Option<u32>,
    pub state: DrawState,
    /// The column and the row, from the top left, of the only pixel whose prints and asserts are kept.
    pub pixel: Option<[u32; 2]>,
}

/// The fixed-function part of a draw.
#[derive(Clone, Copy, Debug, Default)]
pub struct DrawState {
    pub topology: Topology,
    pub cull: Cull,
    pub depth_test: Option<Compare>,
    pub blend: bool,
    pub clear: [f32; 4],
}

impl DrawState {
    /// The farthest depth under the test.
    pub(crate) fn clear_depth(&self) -> f32 {
        if matches!(self.depth_test, Some(Compare::Greater | Compare::GreaterEqual)) { 0.0 } else { 1.0 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Topology {
    Points,
    Lines,
    LineStrip,
    #[default]
    Triangles,
    TriangleStrip,
}

/// A triangle faces the front if it is counter-clockwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Cull {
    #[default]
    None,
    Front,
    Back,
}
