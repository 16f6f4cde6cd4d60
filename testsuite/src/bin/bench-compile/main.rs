//! Times whole processes: Kiln beside its peers, each stage alone, and how each stage scales.
//! Run it from the top of the checkout. It needs GNU time; naga-cli, nzslc and slangc join in if they are on
//! PATH.

mod gradient_shapes;
mod kernels;
mod measure;
mod peers;
mod scaling;
mod wgsl_shapes;

use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
struct Cli {
    /// The gathered corpus, for the jobs on real shaders
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Leave out the scaling tables, which take the longest
    #[arg(long)]
    no_scaling: bool,
    /// Give only the scaling table of kdiff
    #[arg(long, conflicts_with_all = ["no_scaling", "corpus"])]
    only_gradients: bool,
    /// How often to run a short job, for its median; longer jobs run an eighth as often
    #[arg(long, default_value_t = 41, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

fn main() {
    let cli = Cli::parse();
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let bench = measure::Bench { scratch: scratch.path(), rounds: cli.rounds.into() };
    if cli.only_gradients {
        return scaling::gradient_table(&bench);
    }
    if let Some(corpus) = &cli.corpus {
        peers::real_shaders(&bench, corpus);
    }
    peers::saxpy(&bench);
    kernels::table(&bench);
    if !cli.no_scaling {
        scaling::table(&bench);
        scaling::gradient_table(&bench);
    }
}
