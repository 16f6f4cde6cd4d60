//! What runs when the command line does not say.

use predicates::prelude::*;
use predicates::str::contains;

use crate::Folder;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> v: array<u32>;
@compute @workgroup_size(2) fn each(@builtin(global_invocation_id) id: vec3u) { v[id.x] = 1; }
@compute @workgroup_size(2) fn strided(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) n: vec3u) {
    for (var i = id.x; i < arrayLength(&v); i += 2 * n.x) { v[i] = 2; }
}";

#[test]
fn entry_chooses_the_launch() {
    let folder = Folder::with("a.wgsl", SHADER);
    folder
        .run("krun a.wgsl --entry strided --bind v=zeros:3 --show v")
        .success()
        .stdout("[2,2,2]\n")
        .stderr("");
    folder.refuses("krun a.wgsl --entry none", "no compute entry point is named `none`");
}

#[test]
fn one_workgroup_for_more_elements_gets_a_hint() {
    let folder = Folder::with("a.wgsl", SHADER);
    let hint = contains("ran one workgroup of 2, and `v` has 3 elements").and(contains("--launch each:3/2"));
    folder
        .run("krun a.wgsl --entry each --bind v=zeros:3 --show v")
        .success()
        .stdout("[1,1,0]\n")
        .stderr(hint);
    folder.run("krun a.wgsl --entry each --bind v=zeros:2").success().stderr("");
    folder.run("krun a.wgsl --launch each --bind v=zeros:3").success().stderr("");
}

#[test]
fn an_interface_of_exponential_size_is_refused() {
    let structs: String = (1..=24).map(|n| format!("struct S{n} {{ l: S{0}, r: S{0} }}\n", n - 1)).collect();
    let source = format!(
        "[nzsl_version(\"1.1\")] module; struct S0 {{ a: u32 }} {structs}
        external {{ [binding(0)] s: storage[S24] }} [entry(compute), workgroup(1, 1, 1)] fn main() {{}}"
    );
    Folder::with("a.nzsl", &source).refuses("krun a.nzsl --bind s=zeros:1 --show s", "error[E0911]");
}

#[test]
fn no_kernel_runs_on_with_a_value_that_was_set_anew() {
    let shader = r#"[nzsl_version("1.1"), feature(kiln)] module;
    [entry(compute), workgroup(1)] fn Float(k: f32) { print("{}", k); }
    [entry(compute), workgroup(1)] fn Whole(k: u32) { print("{}", k); }"#;
    let folder = Folder::with("a.nzsl", shader);
    let start = "krun a.nzsl --bind k=1 --launch Whole";
    folder.run(&format!("{start} --set k=2.5 --launch Float")).success().stdout("1\n2.5\n");
    folder.run(&format!("{start} --set k=3 --set k=2.5 --launch Whole")).success().stdout("1\n3\n");
    let stale = folder.run(&format!("{start} --set k=2.5 --launch Whole"));
    stale.code(1).stdout("1\n").stderr(contains("fits only other kernels"));
}
