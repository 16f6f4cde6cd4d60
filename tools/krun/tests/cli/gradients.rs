//! What `--wrt` launches, and the gradients that need no `--bind`.

use crate::Folder;

const KERNELS: &str = r#"[nzsl_version("1.1"), feature(kiln)] module;
    [auto_binding] external { w: storage[dyn_array[f32], readonly], y: storage[dyn_array[f32]] }
    [entry(compute), workgroup(1)]
    fn Loss([builtin(global_invocation_indices)] id: vec3[u32], a: f32) { y[id.x] += a * w[id.x] * w[id.x]; }"#;
const RUN: &str = "krun a.nzsl --bind a=2 --bind w=[1,3] --bind y=zeros:2";

fn shows(source: &str, flags: &str, lines: &str) {
    Folder::with("a.nzsl", source)
        .run(&format!("{RUN} {flags}"))
        .success()
        .stdout(lines.replace(' ', "\n") + "\n");
}

#[test]
fn the_derivative_follows_its_kernel() {
    let flags = "--wrt w,a --bind y_grad=[1,10] --show y --show w_grad --show a_grad";
    shows(KERNELS, flags, "[2.0,0.0] [4.0,0.0] 1.0");
    shows(KERNELS, &format!("{flags} --entry Loss --launch Loss:2"), "[2.0,18.0] [4.0,120.0] 91.0");
    shows(KERNELS, &format!("{flags} --repeat 2 --launch Loss:2"), "[4.0,36.0] [8.0,240.0] 182.0");
    shows(KERNELS, &format!("{flags} --bind w_grad=[1,1]"), "[2.0,0.0] [5.0,1.0] 1.0");
}

#[test]
fn the_derivative_runs_by_its_name() {
    let flags = "--wrt w --bind y_grad=[1,10] --show y --show w_grad";
    shows(KERNELS, &format!("{flags} --entry Loss_backward"), "[0.0,0.0] [4.0,0.0]");
    shows(KERNELS, &format!("{flags} --launch Loss --launch Loss_backward:2"), "[2.0,0.0] [4.0,120.0]");
}

#[test]
fn forward_mode_replaces_the_kernel() {
    let flags = "--wrt w --mode forward --bind w_grad=[1,10] --launch Loss:2 --show y --show y_grad";
    shows(KERNELS, flags, "[2.0,18.0] [4.0,120.0]");
}

#[test]
fn other_kernels_stay() {
    let source = format!("{KERNELS} [entry(compute), workgroup(1)] fn Mark() {{ y[1] = 7.0; }}");
    let flags = "--wrt w --bind y_grad=[1,10] --show y --show w_grad";
    shows(&source, &format!("{flags} --launch Loss"), "[2.0,0.0] [4.0,0.0]");
    shows(&source, &format!("{flags} --launch Mark --launch Loss_backward"), "[0.0,7.0] [4.0,0.0]");
    shows(&source, &format!("{flags} --entry Loss --launch Mark --launch Loss"), "[2.0,7.0] [4.0,0.0]");
    Folder::with("a.nzsl", &source).refuses(&format!("{RUN} {flags} --launch Mark --launch Loss"), "--entry");
}

#[test]
fn a_table_tunes_both() {
    let folder = Folder::with("a.nzsl", KERNELS);
    folder.write("rows.txt", "only\n");
    let tune = format!("{RUN} --wrt w --bind y_grad=[1,10] --launch Loss:2 --tune rows.txt --expect w_grad=");
    folder.run(&format!("{tune}[4,120]")).success();
    folder.run(&format!("{tune}[4,0]")).code(1);
}

#[test]
fn seeds_must_be_bound_and_sizes_must_match() {
    let folder = Folder::with("a.nzsl", KERNELS);
    let refuses = |flags: &str, words| folder.refuses(&format!("{RUN} {flags}"), words);
    refuses("--wrt w", "`Loss_backward` starts from `y_grad`, which is not bound");
    refuses("--wrt w,y", "--bind y_grad=random:2");
    refuses("--wrt w --mode forward", "`Loss_forward` starts from `w_grad`");
    refuses("--wrt w --bind y_grad=[1]", "cannot bind `y_grad`: it has 1 elements, and `y` has 2");
    refuses("--wrt w --bind y_grad=[1,1] --bind w_grad=zeros:3", "it has 3 elements, and `w` has 2");
}

#[test]
fn zeros_do_not_replace_a_member_that_is_bound() {
    let source = "struct Line { slope: f32, base: f32 }
        @group(0) @binding(0) var<uniform> line: Line; @group(0) @binding(1) var<storage, read_write> y: f32;
        @compute @workgroup_size(1) fn f() { y = 3 * line.slope + line.base; }";
    let folder = Folder::with("a.wgsl", source);
    let line = "krun a.wgsl --wrt line --bind line=zeros:1 --bind y=0 --bind y_grad=1 --show line_grad";
    folder.run(line).success().stdout("{\"slope\":3.0,\"base\":1.0}\n");
    folder.refuses(&format!("{line} --bind line_grad.slope=1"), "`line_grad.base`");
}

#[test]
fn a_gradient_may_end_inside_a_word() {
    for ty in ["f16", "bf16", "f8e4m3"] {
        let source = format!(
            r#"[nzsl_version("1.1"), feature(kiln)] module;
            [auto_binding] external {{ w: storage[dyn_array[{ty}], readonly], y: storage[dyn_array[f32]] }}
            [entry(compute), workgroup(6)]
            fn Main([builtin(global_invocation_indices)] id: vec3[u32]) {{ y[id.x] = f32(w[id.x % 3]); }}"#
        );
        let line =
            "krun a.nzsl --wrt w --bind w=zeros:3 --bind y=zeros:6 --bind y_grad=[1,2,3,1,2,3] --show w_grad";
        Folder::with("a.nzsl", &source).run(line).success().stdout("[2.0,4.0,6.0]\n");
    }
}
