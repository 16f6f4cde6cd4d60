//! Every case also goes through the real pipeline: both encodings must keep it whole, and `kiln` must give
//! the bytes that the filters give.

use kiln_testsuite::tools;
use libtest_mimic::{Failed, Trial};

use crate::cases::{self, Case};
use crate::devices::Devices;
use crate::{expect_text, name_of};

pub fn trials(devices: &Devices) -> Vec<Trial> {
    // Each filter would need its own share of a case's flags.
    let plain = cases::all().into_iter().filter(|case| case.compiler_args().is_empty());
    let plain = plain.filter(|case| case.path.extension() != Some("ron".as_ref()));
    let trial = |case: Case| Trial::test(format!("{}::pipeline", name_of(&case.path)), move || check(&case));
    plain.filter_map(|case| devices.admit(None, trial(case))).collect()
}

fn check(case: &Case) -> Result<(), Failed> {
    let path = case.path.to_str().ok_or("a path that is not UTF-8")?;
    let filter = |tool, flags: &[&str], input: &[u8]| tools::run(tool, flags, input);
    let text = filter("kresolve", &[], &filter("kparse", &[path], &[])?)?;
    let binary = filter("kresolve", &[], &filter("kparse", &["-b", path], &[])?)?;
    expect_text(
        "binary as RON",
        str::from_utf8(&text)?,
        str::from_utf8(&filter("kopt", &["-O0", "-t"], &binary)?)?,
    )?;
    if filter("kopt", &["-O0", "-b"], &text)? != binary {
        return Err("RON as binary differs".into());
    }

    let optimized = filter("kopt", &[], &binary)?;
    let split = filter("kopt", &[], &filter("ksplit-samplers", &[], &binary)?)?;
    for (target, tool, module) in
        [("spirv", "kgen-spirv", &optimized), ("wgsl", "kgen-wgsl", &split), ("ptx", "kgen-ptx", &optimized)]
    {
        let piped = case.expect_code(target, filter(tool, &[], module))?;
        if piped != case.expect_code(target, filter("kiln", &[path, "--emit", target], &[]))? {
            return Err(format!("`kiln --emit {target}` differs from the pipeline").into());
        }
    }
    Ok(())
}
