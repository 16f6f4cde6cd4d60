//! `--wrt`, and what `--entry` means beside it.

use predicates::str::contains;

use crate::Folder;

const KERNELS: &str = "@group(0) @binding(0) var<storage> w: array<f32>;
    @group(0) @binding(1) var<storage, read_write> out: array<f32>;
    @compute @workgroup_size(1) fn loss() { out[0] = w[0] * w[1]; }
    @compute @workgroup_size(1) fn clear() { out[0] = 0; }
    @compute @workgroup_size(1) fn fill() { out[0] = 1; }";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("f.wgsl", KERNELS);
    folder
}

#[test]
fn entry_chooses_the_kernel_and_what_is_kept() {
    let cases = [
        ("--entry loss", "loss loss_backward"),
        ("--entry loss_backward", "loss_backward"),
        ("--entry loss --mode forward", "loss loss_forward"),
        ("--entry loss_forward --mode forward", "loss_forward"),
        ("--entry loss,fill", "fill loss loss_backward"),
        ("--entry loss_backward,clear -O0", "clear loss_backward"),
    ];
    for (flags, kept) in cases {
        let line = format!(
            "kiln f.wgsl --wrt w {flags} --emit wgsl | grep -A1 '^@compute' | grep -Po 'fn \\K\\w+' | sort | xargs"
        );
        folder().run(&line).success().stdout(format!("{kept}\n"));
    }
    folder()
        .run("kiln f.wgsl --wrt w --entry loss_backward --emit glsl")
        .success()
        .stdout(contains("w_grad"));
}

#[test]
fn gradients_are_in_the_interface() {
    for (flags, expected) in [("", [50, 51]), ("--grad-binding 8", [8, 9])] {
        let run = folder().run(&format!("kiln f.wgsl --wrt w --entry loss {flags} --emit json")).success();
        let interface: serde_json::Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
        let binding = |name: &str| {
            let found = interface["resources"].as_array().unwrap().iter().find(|it| it["name"] == name);
            found.unwrap()["binding"]["binding"].as_u64().unwrap()
        };
        assert_eq!(["w_grad", "out_grad"].map(binding), expected);
    }
}

#[test]
fn wrong_requests_are_refused() {
    let folder = folder();
    let kiln = |flags: &str| format!("kiln f.wgsl --emit wgsl {flags}");
    folder.refuses(&kiln("--wrt w"), "`clear`");
    folder.refuses(&kiln("--wrt w --entry lost"), "`lost`");
    folder.refuses(&kiln("--wrt weights --entry loss"), "`weights`");
    folder.refuses(&kiln("--wrt w --entry loss_forward"), "`--mode forward` adds `loss_forward`");
    folder.refuses(&kiln("--wrt w --entry loss --grad-binding 1"), "binding");
    folder.refuses(&kiln("--mode forward"), "`--mode` needs `--wrt`");
    folder.refuses(&kiln("--grad-binding 9"), "`--grad-binding` needs `--wrt`");
    folder.run(&kiln("--wrt w,")).code(2).stderr(contains("names with commas between them"));
    folder.run(&kiln("--wrt w --mode backward")).code(2).stderr(contains("reverse, forward"));
}
