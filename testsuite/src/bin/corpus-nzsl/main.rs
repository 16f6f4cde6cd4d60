//! Checks Kiln against the NZSL corpus: each row's verdict and the line of its error, the judges' verdicts on
//! all three targets at `-O0` and `-O2`, and every set, binding and offset.

mod interface;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use kiln_testsuite::{judges, map_in_parallel, read_table, tools};

/// Checks the NZSL corpus
#[derive(Parser)]
struct Cli {
    /// The gathered corpus, which holds `nzsl/manifest.tsv`
    corpus: PathBuf,
    /// Only the rows whose path holds this text
    #[arg(default_value = "")]
    filter: String,
}

type Row = HashMap<String, String>;

/// The reference's errors that are its own defects: these rows are valid NZSL.
const WRONGLY_REFUSED: [&str; 2] = ["Backend", "AUnresolvedLiteral"];

/// What the design lets `kgen-wgsl` refuse, by a word of its message.
const BEYOND_WGSL: [&str; 2] = ["f64", "64-bit"];

/// The fact about a row whose buffers need Vulkan's scalar block layout.
const SCALAR_LAYOUT: &str = "needs-scalar-layout";

/// What was asked of one row.
#[derive(Default)]
struct Findings {
    checks: Vec<(&'static str, Result<(), String>)>,
    /// For Tint, which is asked once for all rows.
    wgsl: Vec<(&'static str, Vec<u8>)>,
}

fn main() -> ExitCode {
    let Cli { corpus, filter } = Cli::parse();
    let folder = corpus.join("nzsl");
    let mut rows = read_table(&folder.join("manifest.tsv"));
    rows.retain(|row| row["path"].contains(&filter));
    for detail in read_table(&folder.join("details.tsv")) {
        let own = rows.iter_mut().filter(|row| is_same_row(row, &detail));
        own.for_each(|row| _ = row.insert(detail["fact"].clone(), detail["message"].clone()));
    }
    let interfaces = read_table(&folder.join("interface.tsv"));

    let mut findings = map_in_parallel(&rows, |row| check(&folder, row, &interfaces));
    let texts: Vec<_> = findings.iter().flat_map(|found| &found.wgsl).map(|(_, text)| text).collect();
    let mut verdicts = judges::tint(&texts).into_iter();
    for Findings { checks, wgsl } in &mut findings {
        checks.extend(wgsl.iter().map(|(name, _)| *name).zip(&mut verdicts));
    }

    let mut totals = BTreeMap::<_, (usize, usize)>::new();
    for (row, found) in rows.iter().zip(findings) {
        for (name, result) in found.checks {
            let (passed, all) = totals.entry(name).or_default();
            (*passed, *all) = (*passed + usize::from(result.is_ok()), *all + 1);
            if let Err(complaint) = result {
                let lines: Vec<_> = complaint.lines().take(8).collect();
                println!("FAILED {name}: {} {}\n    {}", row["path"], row["options"], lines.join("\n    "));
            }
        }
    }
    println!("{} rows", rows.len());
    totals.iter().for_each(|(name, (passed, all))| println!("{passed:>4} of {all:<4} {name}"));
    ExitCode::from(u8::from(rows.is_empty() || totals.values().any(|(passed, all)| passed != all)))
}

fn is_same_row(one: &Row, other: &Row) -> bool {
    one["path"] == other["path"] && one["options"] == other["options"]
}

fn check(folder: &Path, row: &Row, interfaces: &[Row]) -> Findings {
    let mut found = Findings::default();
    let resolved = resolve(folder, row);
    if row["verdict"] == "reject" && !WRONGLY_REFUSED.contains(&row["error"].as_str()) {
        let place = format!("{}:{}:", row["path"], row["line"]);
        found.checks.push(("refused at the right line", refusal(resolved, &place)));
        return found;
    }
    found.checks.push(("accepted", resolved.as_ref().map(drop).map_err(String::clone)));
    let Ok(module) = resolved else { return found };
    let reflection = match interface::reflect(&module) {
        Ok(reflection) => reflection,
        Err(complaint) => return Findings { checks: vec![("accepted", Err(complaint))], ..found },
    };
    if row["verdict"] == "accept" {
        found.checks.push(("same stages", interface::same_stages(&reflection, &row["stages"])));
    }
    let expected: Vec<_> = interfaces.iter().filter(|line| is_same_row(line, row)).collect();
    if row["path"].starts_with("engine/") && !reflection.entry_points.is_empty() {
        found
            .checks
            .push(("same sets, bindings and offsets", interface::same_resources(&reflection, &expected)));
    }
    let is_compute = reflection.entry_points.iter().any(|entry| entry.stage == kiln_ir::Stage::Compute);
    generate(&module, row, is_compute || reflection.entry_points.is_empty(), &mut found);
    found
}

fn resolve(folder: &Path, row: &Row) -> Result<Vec<u8>, String> {
    let listed = |column: &str| row[column].split(',').filter(|word| *word != "-");
    let modules = listed("modules").map(|path| format!("-M{}", folder.join(path).display()));
    let defines = listed("options").map(|define| format!("-D{define}"));
    let tree = tools::run("kparse", [Path::new("-b"), &folder.join(&row["path"])], &[])?;
    tools::run("kresolve", modules.chain(defines), &tree)
}

/// Kiln goes on after an error, so the reference's may be any of those that it shows.
fn refusal(resolved: Result<Vec<u8>, String>, place: &str) -> Result<(), String> {
    let Err(said) = resolved else { return Err("it is accepted".into()) };
    let lines: Vec<_> = said.lines().collect();
    let is_placed = lines.windows(2).any(|pair| pair[0].contains("error[") && pair[1].contains(place));
    if is_placed && said.contains("exit status: 1:") {
        Ok(())
    } else {
        Err(format!("expected {place}\n{said}"))
    }
}

fn generate(module: &[u8], row: &Row, suits_ptx: bool, found: &mut Findings) {
    let levels = [
        ("-O0", ["spirv-val at -O0", "ptxas at -O0", "Tint at -O0"]),
        ("-O2", ["spirv-val at -O2", "ptxas at -O2", "Tint at -O2"]),
    ];
    let split = tools::run("ksplit-samplers", ["-b"], module);
    for (level, [spirv, ptx, wgsl]) in levels {
        let optimized = tools::run("kopt", [level], module);
        let through = |tool, module: Result<Vec<u8>, String>| tools::run(tool, ["-"], &module?);
        let flags = if row.contains_key(SCALAR_LAYOUT) { &["--scalar-block-layout"][..] } else { &[] };
        found.checks.push((
            spirv,
            through("kgen-spirv", optimized.clone())
                .and_then(|code| judges::spirv_val(&code, "vulkan1.2", flags)),
        ));
        if suits_ptx {
            found
                .checks
                .push((ptx, through("kgen-ptx", optimized).and_then(|code| judges::ptxas(&code, "sm_75"))));
        }
        match through("kgen-wgsl", split.clone().and_then(|split| tools::run("kopt", [level], &split))) {
            Ok(text) => found.wgsl.push((wgsl, text)),
            Err(said)
                if row["path"].starts_with("suite/")
                    && BEYOND_WGSL.iter().any(|word| said.contains(word)) =>
            {
                found.checks.push(("refused for WGSL, as the design allows", Ok(())));
            }
            Err(said) => found.checks.push((wgsl, Err(said))),
        }
    }
}
