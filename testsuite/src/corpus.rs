//! The flags and the summary of a run over other people's WGSL or GLSL.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::judges;

#[derive(clap::Args)]
pub struct Selection {
    /// The gathered corpus
    pub corpus: PathBuf,
    /// Check only the files whose path holds this text
    #[arg(default_value = "")]
    pub filter: String,
}

impl Selection {
    /// The chosen rows of the manifest of one language, each with its file.
    pub fn rows(&self, language: &str) -> Vec<(PathBuf, HashMap<String, String>)> {
        let folder = self.corpus.join(language);
        let rows = crate::read_table(&folder.join("manifest.tsv")).into_iter();
        rows.filter(|row| row["path"].contains(&self.filter))
            .map(|row| (folder.join(&row["path"]), row))
            .collect()
    }
}

/// A file's path in the corpus, and what became of it.
pub type Outcome<T = ()> = (String, Result<T, String>);

/// Lists the failures and the count, and says whether no more than `allowed` failed.
pub fn summarize<T>(claim: &str, outcomes: &[Outcome<T>], allowed: usize) -> bool {
    let failures: Vec<_> =
        outcomes.iter().filter_map(|(path, result)| Some((path, result.as_ref().err()?))).collect();
    for (path, complaint) in &failures {
        println!("  {path}: {}", complaint.lines().take(2).collect::<Vec<_>>().join(" "));
    }
    println!("{} of {} {claim}", outcomes.len() - failures.len(), outcomes.len());
    failures.len() <= allowed
}

/// Fails each WGSL module that Tint refuses.
pub fn ask_tint(outcomes: &mut [Outcome<Vec<u8>>]) {
    let modules: Vec<_> = outcomes.iter().filter_map(|(_, code)| code.as_ref().ok()).collect();
    let verdicts = judges::tint(&modules);
    for ((_, code), verdict) in outcomes.iter_mut().filter(|(_, code)| code.is_ok()).zip(verdicts) {
        if let Err(complaint) = verdict {
            *code = Err(format!("Tint: {complaint}"));
        }
    }
}
