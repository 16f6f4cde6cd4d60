//! Every case also goes through the real pipeline: both encodings must keep it whole, and `kiln` must give
//! the bytes that the filters give.

use std::path::Path;

use kiln_testsuite::tools;
use libtest_mimic::{Failed, Trial};

use crate::devices::Devices;
use crate::{cases, expect_text, name_of};

pub fn trials(devices: &Devices) -> Vec<Trial> {
    // A case with flags of its own may need them to compile.
    let plain = cases::all().into_iter().filter(|case| case.words("args").is_empty());
    let plain = plain.filter(|case| case.path.extension() != Some("ron".as_ref()));
    let trial = |case: cases::Case| {
        Trial::test(format!("{}::pipeline", name_of(&case.path)), move || check(&case.path))
    };
    plain.filter_map(|case| devices.admit(None, trial(case))).collect()
}

fn check(path: &Path) -> Result<(), Failed> {
    let path = path.to_str().ok_or("a path that is not UTF-8")?;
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
        if filter(tool, &[], module).ok() != filter("kiln", &[path, "--emit", target], &[]).ok() {
            return Err(format!("`kiln --emit {target}` differs from the pipeline").into());
        }
    }
    Ok(())
}
