//! Broken IR after the optimiser is Kiln's fault, and never the input's.

use kiln_ir::{Extent, Module, Report};

use crate::Folder;

#[test]
fn a_broken_module_is_a_bug_of_the_last_pass() {
    let folder = Folder::new();
    // No pass is known to break a module, so this one is broken beforehand, where the verifier cannot see it.
    let read = || {
        let mut module: Module =
            kiln::Options::default().load(&[folder.path("a.wgsl")], &mut Report::default()).ok()?.module;
        let main = module.entry_points().next().unwrap().0;
        module.functions[main].entry.as_mut().unwrap().workgroup_size[0] = Extent::Fixed(0);
        Some(module)
    };
    for (passes, blamed) in [(vec![kopt::Pass::Simplify], "`simplify`"), (vec![], "`kopt`")] {
        let options = kopt::Options { level: kopt::Level::O0, passes, ..Default::default() };
        let mut report = Report::default();
        assert!(kopt::optimize_and_verify(&mut read().unwrap(), &read, &options, &mut report).is_err());
        assert!(report.has_bug());
        assert!(report.iter().any(|(bug, _)| bug.message.contains(blamed)), "{report:?}");
    }
}
