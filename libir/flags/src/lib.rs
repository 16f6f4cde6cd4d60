//! How a command line spells the options of `kiln-passes`, which itself knows of none. Internal to Kiln.

use std::ops::{Deref, DerefMut};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use kiln_passes::backend::Backend;
use kiln_passes::{Bounds, Choice, PrintMode, TargetOptions, parse_box};

/// The parser of a flag whose value is a variant of `T`.
pub fn one_of<T: Choice + Send + Sync>() -> impl TypedValueParser<Value = T> {
    let values = T::ALL.iter().map(|choice| PossibleValue::new(choice.name()).help(choice.summary()));
    PossibleValuesParser::new(values)
        .map(|name| *T::ALL.iter().find(|choice| choice.name() == name).expect("clap takes only these names"))
}

/// The names of a back end's passes, as the values that `--dump-after` takes.
pub fn pass_names<B: Backend>() -> PossibleValuesParser {
    PossibleValuesParser::new(B::PASSES.iter().map(|pass| pass.name))
}

/// [`TargetOptions`], for a tool to flatten into its flags. `-g`, `--validate` and `--verify-each` are not among
/// them, since only some tools have those.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetFlags(pub TargetOptions);

#[derive(Args)]
struct Spelling {
    /// What an index out of range does
    #[arg(long, value_parser = one_of::<Bounds>(), default_value = Bounds::default().name())]
    bounds: Bounds,
    /// What becomes of print and assert
    #[arg(long, value_parser = one_of::<PrintMode>(), default_value = PrintMode::default().name())]
    print: PrintMode,
    /// The first binding, in set 0, of the buffers that Kiln adds
    #[arg(long, value_name = "N", default_value_t = TargetOptions::default().aux_binding)]
    aux_binding: u32,
    /// Negate the y of each vertex's position
    #[arg(long)]
    flip_y: bool,
    /// Let the two ends of a pipe run at the same time
    #[arg(long)]
    concurrent_pipes: bool,
    /// Give each thread several invocations where that pays, as is the default on PTX; the host must then launch as
    /// the reflection says
    #[arg(long)]
    merge_invocations: bool,
    /// Give each thread this box of invocations, at every size of launch
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_box)]
    merge: Option<[u32; 3]>,
    /// Say by source line what was made fast, and what stood in the way
    #[arg(long)]
    remarks: bool,
}

impl Args for TargetFlags {
    fn augment_args(command: Command) -> Command {
        Spelling::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Spelling::augment_args_for_update(command)
    }
}

impl FromArgMatches for TargetFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<TargetFlags, clap::Error> {
        let mut flags = TargetFlags::default();
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        macro_rules! update {
            ($($field:ident)*) => {{
                let mut spelling = Spelling { $($field: self.$field),* };
                spelling.update_from_arg_matches(matches)?;
                $(self.$field = spelling.$field;)*
            }};
        }
        update!(bounds print aux_binding flip_y concurrent_pipes merge_invocations merge remarks);
        Ok(())
    }
}

impl Deref for TargetFlags {
    type Target = TargetOptions;

    fn deref(&self) -> &TargetOptions {
        &self.0
    }
}

impl DerefMut for TargetFlags {
    fn deref_mut(&mut self) -> &mut TargetOptions {
        &mut self.0
    }
}
