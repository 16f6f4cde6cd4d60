//! The command line.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};
use kiln_interp::{Compare, Sampler};

use super::steps::StepFlags;
use kiln_devices::DeviceKind;
use kiln_devices::data::FileFormat;
use kiln_devices::{Cull, Job, TextureSettings, Topology, parse_compare, parse_sampler};

/// Runs a module, or source files, on the interpreter or on a device
#[derive(clap::Parser)]
#[command(
    name = "krun",
    group = clap::ArgGroup::new("timed").args(["time", "tune"]).multiple(true),
    group = clap::ArgGroup::new("compared").args(["expect", "tune", "check_gradient"]).multiple(true),
    after_help = "Example:\n  kparse saxpy.nzsl | kresolve | kopt | krun --device vulkan --launch Saxpy:1 \\\n    \
                  --bind a=2 --bind 'x=[1,2,3]' --bind y=zeros:3 --show y"
)]
pub struct Cli {
    /// Source or IR, linked if there are several; stdin for none or `-`
    pub(super) files: Vec<PathBuf>,
    /// Where to run
    #[arg(long, value_enum, default_value_t)]
    pub(super) device: DeviceKind,
    /// Say which devices this machine has, and stop
    #[arg(long)]
    pub(super) list_devices: bool,

    /// Give a resource, a parameter or a pipe its data: JSON, zeros:COUNT, random:COUNT[:LOW..HIGH], same:BUFFER, &BUFFER for an address, or a .npy, .bin, .json or .png file
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Data")]
    pub(super) bind: Vec<Named<String>>,
    /// Declare an array that only addresses lead to: of f32, vec4[u8], a struct of the module, or fields such as value:f32,next:address
    #[arg(long, value_name = "NAME=TYPE", help_heading = "Data")]
    pub(super) buffer: Vec<Named<String>>,
    /// Describe a texture: its format, `mipmaps`, and the size of raw data, as in rgba16float,mipmaps,64x64
    #[arg(long, value_name = "NAME=WORDS", help_heading = "Data")]
    pub(super) texture: Vec<Named<TextureSettings>>,
    /// Set a sampler, as in nearest,repeat,less [default: linear,clamp,less-equal]
    #[arg(long, value_name = "NAME=WORDS", help_heading = "Data")]
    pub(super) sampler: Vec<Named<SamplerWords>>,
    /// Write a resource or a pipe to a .npy, .bin, .json or .png file at the end
    #[arg(long, value_name = "NAME=FILE", help_heading = "Data")]
    pub(super) save: Vec<Named<Destination>>,
    /// Print a resource or a pipe at the end, as one line of JSON
    #[arg(long, value_name = "NAME", help_heading = "Data")]
    pub(super) show: Vec<String>,
    /// Fail unless a resource or a pipe ends with this value: a file, or any other that --bind takes
    #[arg(long, value_name = "NAME=FILE", help_heading = "Data")]
    pub(super) expect: Vec<Named<String>>,
    /// How far a float may be from the expected one, relative to that or to their median [default: by type; 1e-4 for f32, and 1e-3 for its gradient]
    #[arg(long, value_name = "SHARE", value_parser = parse_tolerance, requires = "compared", help_heading = "Data")]
    pub(super) tolerance: Option<f64>,

    /// Compare the derivative of --wrt with central differences on cpu, for up to FLOATS of each name [default: 64]
    #[arg(long, value_name = "FLOATS", requires = "wrt", help_heading = "Data")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "64")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(conflicts_with_all = ["show", "save", "expect", "tune", "time", "profile", "draw", "dataflow"])]
    pub(super) check_gradient: Option<u32>,

    #[command(flatten)]
    pub(super) steps: StepFlags,
    /// Run neighbouring launches as one graph of pipes [default launches: every compute entry]
    #[arg(long, help_heading = "Launches")]
    pub(super) dataflow: bool,
    /// Give a pipe room for at least N elements
    #[arg(long, value_name = "PIPE=N", help_heading = "Launches")]
    pub(super) capacity: Vec<Named<u32>>,

    /// Run this SPIR-V, WGSL or PTX in place of the generated one
    #[arg(long, value_name = "FILE", help_heading = "Running")]
    pub(super) code: Option<PathBuf>,
    /// Link PTX or a cubin on cuda, and OpenCL C or SPIR-V on opencl
    #[arg(long, value_name = "FILE", help_heading = "Running")]
    pub(super) link: Vec<PathBuf>,
    /// Write each entry point's time on the device to stderr
    #[arg(long, help_heading = "Running")]
    pub(super) time: bool,
    /// Runs of all the launches that are not measured [default: 0; 3 with --tune on a device]
    #[arg(long, value_name = "N", requires = "timed", help_heading = "Running")]
    pub(super) warmup: Option<u32>,
    /// Runs to take the median of [default: 1; 11 with --tune on a device]
    #[arg(long, value_name = "N", requires = "timed", help_heading = "Running")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) runs: Option<u32>,
    /// Invocations in a subgroup, on a device that has a choice
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub(super) subgroup_size: Option<u32>,
    /// On cpu: the steps after which a loop counts as endless
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub(super) step_budget: Option<u64>,
    /// On cpu: carry on past a data race
    #[arg(long, help_heading = "Running")]
    pub(super) ignore_races: bool,
    /// On the other devices, and with --profile: run the merged version of a kernel even for a small launch
    #[arg(long, help_heading = "Running")]
    pub(super) always_merged: bool,
    /// On the other devices: how long a launch may take
    #[arg(long, value_name = "SECONDS", default_value_t = Job::TIMEOUT_SECONDS, help_heading = "Running")]
    pub(super) timeout: u64,
    /// On the other devices: room for what one launch prints [default: as much as it needs]
    #[arg(long, value_name = "BYTES", help_heading = "Running")]
    pub(super) print_buffer: Option<u64>,

    /// Run, check and time each row of options in TABLE, and rank them
    #[arg(long, value_name = "TABLE", help_heading = "Tuning")]
    #[arg(conflicts_with_all = ["show", "save", "output", "code", "list_devices"])]
    pub(super) tune: Option<PathBuf>,
    /// With --tune: check only this result against the first row's [default: all that the job may write]
    #[arg(long, value_name = "NAME", requires = "tune", conflicts_with = "expect", help_heading = "Tuning")]
    pub(super) compare: Vec<String>,
    /// On cpu: count by source line the memory transactions, bank conflicts and divergence of the PTX
    #[arg(long, help_heading = "Tuning")]
    #[arg(conflicts_with_all = ["tune", "time", "draw", "dataflow", "subgroup_size"])]
    pub(super) profile: bool,

    #[command(flatten, next_help_heading = "Drawing")]
    pub(super) draw: DrawFlags,
    // Before the compiler's flags, whose parser takes their values away.
    #[command(flatten)]
    pub(super) spelled: Spelled,
    #[command(flatten)]
    pub(super) compiler: kiln::Options,
    #[command(flatten)]
    pub(super) checks: kiln::Checks,
}

#[derive(clap::Args)]
#[group(id = "drawing", requires = "draw")]
pub struct DrawFlags {
    /// After any launches, draw with the vertex and fragment entries; a fragment entry alone covers the picture
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = parse_size)]
    pub draw: Option<[u32; 2]>,
    /// Save the picture: the target at location 0
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<Destination>,
    /// Keep only the prints and asserts of this pixel; 0,0 is at the top left
    #[arg(long, value_name = "X,Y", value_parser = parse_pixel, allow_hyphen_values = true)]
    pub pixel: Option<[u32; 2]>,
    /// One value a vertex, for the input at this location or of this name
    #[arg(long, value_name = "LOCATION=VALUE")]
    pub vertex: Vec<Named<String>>,
    /// One value an instance, likewise
    #[arg(long, value_name = "LOCATION=VALUE")]
    pub instance: Vec<Named<String>>,
    /// Draw the vertices that these u32 pick
    #[arg(long, value_name = "VALUE")]
    pub indices: Option<String>,
    /// How many vertices to draw [default: as many as the data has, or 3]
    #[arg(long, value_name = "N")]
    pub vertex_count: Option<u32>,
    /// How many instances to draw [default: as many as the data has, or 1]
    #[arg(long, value_name = "N")]
    pub instance_count: Option<u32>,
    /// What the vertices make [default: triangles]
    #[arg(long, value_enum)]
    pub topology: Option<Topology>,
    /// Drop the triangles that face this way; the front is counter-clockwise
    #[arg(long, value_enum, value_name = "SIDE")]
    pub cull: Option<Cull>,
    /// Keep a fragment only if its depth is less than the target's, or as COMPARISON says
    #[arg(long, value_name = "COMPARISON", value_parser = parse_compare)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "less")]
    pub depth_test: Option<Compare>,
    /// Blend by the fragment's alpha
    #[arg(long)]
    pub blend: bool,
    /// The colour of what is not drawn [default: 0,0,0,1]
    #[arg(long, value_name = "R,G,B,A", value_parser = parse_color)]
    pub clear: Option<[f32; 4]>,
    /// The vertex entry, if there are several
    #[arg(long, value_name = "ENTRY")]
    pub vertex_entry: Option<String>,
    /// The fragment entry, if there are several
    #[arg(long, value_name = "ENTRY")]
    pub fragment_entry: Option<String>,
}

fn parse_list<T: FromStr, const N: usize>(text: &str, separator: char) -> Option<[T; N]> {
    text.split(separator).map(|part| part.parse().ok()).collect::<Option<Vec<T>>>()?.try_into().ok()
}

fn parse_size(text: &str) -> Result<[u32; 2], &'static str> {
    parse_list(text, 'x').filter(|size| !size.contains(&0)).ok_or("expected a size such as 640x480")
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let tolerance = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    tolerance.ok_or("expected a number that is not negative, such as 1e-3")
}

fn parse_pixel(text: &str) -> Result<[u32; 2], &'static str> {
    parse_list(text, ',').ok_or("expected a column and a row from the top left, such as 320,240")
}

fn parse_color(text: &str) -> Result<[f32; 4], &'static str> {
    parse_list(text, ',').ok_or("expected four numbers, such as 0,0,0.5,1")
}

/// `NAME=VALUE`.
#[derive(Clone, Debug)]
pub struct Named<T> {
    pub name: String,
    pub value: T,
}

impl<T: FromStr<Err: Display>> FromStr for Named<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or("expected a name and `=` first")?;
        Ok(Named { name: name.into(), value: value.parse().map_err(|error: T::Err| error.to_string())? })
    }
}

#[derive(Clone, Copy)]
pub struct SamplerWords(pub Sampler);

impl FromStr for SamplerWords {
    type Err = String;

    fn from_str(words: &str) -> Result<Self, String> {
        parse_sampler(words).map(SamplerWords)
    }
}

/// A file to write.
#[derive(Clone)]
pub struct Destination {
    pub path: PathBuf,
    pub format: FileFormat,
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(path: &str) -> Result<Self, String> {
        let format = FileFormat::of(path.as_ref()).ok_or(format!("expected a {} file", FileFormat::LIST))?;
        Ok(Destination { path: path.into(), format })
    }
}

/// Which of the compiler's flags the user has given. Their defaults are others here.
pub struct Spelled {
    pub bounds: bool,
    pub level: bool,
    pub arch: bool,
}

impl clap::FromArgMatches for Spelled {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Spelled, clap::Error> {
        let is_given = |id| matches.value_source(id) == Some(ValueSource::CommandLine);
        Ok(Spelled { bounds: is_given("bounds"), level: is_given("level"), arch: is_given("arch") })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Spelled::from_arg_matches(matches).map(|spelled| *self = spelled)
    }
}

impl clap::Args for Spelled {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
