//! Which devices the tests run on.

use kiln_testsuite::tools;
use libtest_mimic::Trial;

pub const ALL: [&str; 6] = ["cpu", "vulkan", "webgpu", "opencl", "opengl", "cuda"];

/// A misspelt device would run nothing, and so pass.
pub fn check_names<'n>(names: impl IntoIterator<Item = &'n str>) -> Result<(), String> {
    match names.into_iter().find(|name| !ALL.contains(name)) {
        Some(name) => Err(format!("`{name}` is no device; expected one of {ALL:?}")),
        None => Ok(()),
    }
}

pub struct Devices {
    /// `KILN_DEVICES`, which also leaves out the tests that need no device in particular.
    chosen: Option<Vec<String>>,
    has_cuda: bool,
}

impl Devices {
    pub fn find() -> Devices {
        let chosen: Option<Vec<String>> =
            std::env::var("KILN_DEVICES").ok().map(|list| list.split([',', ' ']).map(String::from).collect());
        check_names(chosen.iter().flatten().map(String::as_str)).expect("KILN_DEVICES");
        let lists_cuda = || {
            let listing = tools::run("krun", ["--list-devices"], &[]).unwrap_or_default();
            String::from_utf8_lossy(&listing)
                .lines()
                .any(|line| line.starts_with("cuda:") && !line.contains("unavailable"))
        };
        Devices { has_cuda: chosen.is_some() || lists_cuda(), chosen }
    }

    /// `trial` if it is to run, or to show as ignored. Only a missing NVIDIA GPU excuses a test.
    pub fn admit(&self, needs: Option<&str>, trial: Trial) -> Option<Trial> {
        let is_chosen = |chosen: &Vec<String>| chosen.iter().any(|device| Some(&**device) == needs);
        let is_excused = needs == Some("cuda") && !self.has_cuda;
        self.chosen.as_ref().is_none_or(is_chosen).then(|| trial.with_ignored_flag(is_excused))
    }
}
