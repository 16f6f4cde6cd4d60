//! Kiln beside naga-cli, nzslc and slangc.

use std::path::Path;

use crate::measure::{Bench, Job};

const VERTEX_LAYOUT: &str = "VertexPositionLoc=0 VertexColorLoc=1 VertexNormalLoc=2 VertexUvLoc=3 \
                             VertexTangentLoc=4 VertexSizeRotLocation=5";

const SLANG_SAXPY: &str = r#"
StructuredBuffer<float> x;
RWStructuredBuffer<float> y;
[shader("compute")] [numthreads(256, 1, 1)]
void Saxpy(uint3 id : SV_DispatchThreadID, uniform float a, uniform uint n) { if (id.x < n) y[id.x] += a * x[id.x]; }
"#;

pub fn real_shaders(bench: &Bench, corpus: &Path) {
    let (fine, output) = (corpus.join("wgsl/vello/fine_msaa16.wgsl"), bench.scratch.join("out.spv"));
    let engine = corpus.join("nzsl/engine/Shaders");
    let phong = engine.join("PhongMaterial.nzsl");
    let naga = Job::new("naga {} {}", &[&fine, &output]);
    compare(
        bench,
        "fine_msaa16.wgsl to SPIR-V",
        Some(("naga-cli", &naga)),
        &[
            ("kiln -O0 (target: at most 0.67)", Job::new("kiln -O0 {} -o {}", &[&fine, &output])),
            ("kiln -O2 (target: at most 1.00)", Job::new("kiln -O2 {} -o {}", &[&fine, &output])),
        ],
    );

    // nzslc is in no registry, so its absence is not worth a line. Its `-o` names a folder.
    let nzslc =
        Job::new("nzslc --compile=spv --spv-version=130 -m {} -o {} {}", &[&engine, bench.scratch, &phong]);
    compare(
        bench,
        "PhongMaterial.nzsl to SPIR-V",
        nzslc.is_installed().then_some(("nzslc", &nzslc)),
        &[
            ("kiln -O2", Job::new("kiln {} -M {} -o {}", &[&phong, &engine, &output])),
            (
                "binary pipeline",
                Job::new("kparse -b {} | kresolve -M {} | kopt | kgen-spirv", &[&phong, &engine]),
            ),
            ("RON pipeline", Job::new("kparse {} | kresolve -M {} | kopt | kgen-spirv", &[&phong, &engine])),
        ],
    );

    let [tree, module, split, optimized] =
        ["tree", "module", "split", "optimized"].map(|name| bench.scratch.join(name));
    let stages = [
        ("kparse", Job::new("kparse -b {} -o {}", &[&phong, &tree])),
        ("kresolve", Job::new("kresolve {} -M {} -o {}", &[&tree, &engine, &module])),
        ("ksplit-samplers", Job::new("ksplit-samplers {} -o {}", &[&module, &split])),
        ("kopt", Job::new("kopt {} -o {}", &[&split, &optimized])),
        ("kgen-spirv", Job::new("kgen-spirv {}", &[&optimized])),
        ("kgen-wgsl", Job::new("kgen-wgsl {}", &[&optimized])),
        ("an empty process", Job::new("true", &[])),
    ];
    compare(bench, "PhongMaterial.nzsl, each stage alone", None, &stages);
    variants(bench, &phong, &engine);
}

/// Each row sets ten of the shader's own switches to the bits of its number. The first is left alone, since
/// the shader is wrong with some of its combinations.
fn variants(bench: &Bench, shader: &Path, modules: &Path) {
    let source = std::fs::read_to_string(shader).expect("the shader");
    let declared = source.lines().filter_map(|line| line.strip_prefix("option ")?.split_once(": bool"));
    let switches: Vec<&str> = declared.map(|(name, _)| name).skip(1).take(10).collect();
    let row = |number: u32| -> String {
        let settings =
            switches.iter().zip(0..).map(|(name, bit)| format!("{name}={} ", number >> bit & 1 == 1));
        settings.chain([format!("{VERTEX_LAYOUT}\n")]).collect()
    };
    let table = bench.file("variants.txt", &(0..1000).map(row).collect::<String>());
    let folder = bench.scratch.join("variants");
    let job = Job::new("kiln {} -M {} --variants {} --emit spirv -o {}", &[shader, modules, &table, &folder]);
    let cost = &bench.measure(&[job], bench.few_rounds())[0];
    println!(
        "\n1,000 variants of PhongMaterial.nzsl: {:.0} ms, {:.1} MiB",
        cost.milliseconds(),
        cost.mebibytes
    );
}

pub fn saxpy(bench: &Bench) {
    let (slang, output) = (bench.file("saxpy.slang", SLANG_SAXPY), bench.scratch.join("out.spv"));
    let peer = Job::new("slangc {} -entry Saxpy -target spirv -O0 -o {}", &[&slang, &output]);
    let saxpy = Path::new("pipelines/examples/saxpy.nzsl");
    let ours = Job::new("kiln {} -o {}", &[saxpy, &output]);
    compare(bench, "saxpy to SPIR-V", Some(("slangc -O0", &peer)), &[("kiln -O2", ours)]);

    let job = Job::new(
        "krun {} --launch Saxpy:3907 --bind a=2 --bind x=zeros:1000000 --bind y=zeros:1000000",
        &[saxpy],
    );
    println!(
        "A million-element saxpy on the interpreter: {:.0} ms",
        bench.measure(&[job], bench.few_rounds())[0].milliseconds()
    );
}

/// Times `ours`, and `peer` in turn with them if it runs. Each job comes with its name.
fn compare(bench: &Bench, title: &str, peer: Option<(&str, &Job)>, ours: &[(&str, Job)]) {
    let mut jobs: Vec<Job> = ours.iter().map(|(_, job)| job.clone()).collect();
    jobs.extend(peer.map(|(_, job)| job).filter(|job| job.works()).cloned());
    let costs = bench.measure(&jobs, bench.rounds);
    let peer_cost = costs.get(ours.len());

    println!("\n{title:<40} {:>8} {:>8} {:>12}", "ms", "MiB", "of the peer");
    if let Some((name, job)) = peer {
        match peer_cost {
            Some(cost) => println!("  {name:<38} {:>8.1} {:>8.1}", cost.milliseconds(), cost.mebibytes),
            None if job.is_installed() => println!("  {name:<38} failed"),
            None => println!("  {name:<38} not installed"),
        }
    }
    for ((name, _), cost) in ours.iter().zip(&costs) {
        let ratio = peer_cost.map(|peer| format!("{:.2}", cost.time_over(peer))).unwrap_or_default();
        println!("  {name:<38} {:>8.1} {:>8.1} {ratio:>12}", cost.milliseconds(), cost.mebibytes);
    }
}
