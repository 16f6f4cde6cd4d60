//! `--check-gradient`.

use predicates::str::contains;

use crate::Folder;

const HEADER: &str = r#"[nzsl_version("1.1"), feature(kiln), feature(float64)] module;"#;
const ID: &str = "[builtin(global_invocation_indices)] id: vec3[u32]";

/// Sets each `y` to `value` of its `x`, which is a `w` as an `f32` or an `f64`. `Cube` has `factor` times its true slope.
fn elementwise(ty: &str, value: &str, factor: &str) -> Folder {
    let real = if ty == "f64" { ty } else { "f32" };
    let source = format!(
        "{HEADER} [auto_binding] external {{ w: storage[dyn_array[{ty}], readonly], y: storage[dyn_array[{ty}]] }}
        [derivative(CubeSlope)] fn Cube(x: {real}) -> {real} {{ return x * x * x; }}
        fn CubeSlope(x: {real}, dx: {real}) -> {real} {{ return {factor} * 3.0 * x * x * dx; }}
        [entry(compute), workgroup(8)] fn Main({ID}) {{
            if (id.x < y.Size()) {{ let x = {real}(w[id.x]); y[id.x] = {ty}({value}); }}
        }}"
    );
    Folder::with("a.nzsl", &source)
}

fn check(w: &str, count: u32) -> String {
    format!(
        "krun a.nzsl --wrt w --check-gradient --bind w={w} --bind y=zeros:{count} --launch Main:{count}/8"
    )
}

#[test]
fn each_type_tells_a_right_derivative_from_a_wrong_one() {
    for (ty, factor) in [("f64", "1.00002"), ("f32", "1.01"), ("f16", "1.1"), ("bf16", "1.5")] {
        for (range, mode) in [("0.5..2", "reverse"), ("-20..-10", "forward"), ("0.1..0.2", "reverse")] {
            let line = format!("{} --mode {mode}", check(&format!("random:8:{range}"), 8));
            elementwise(ty, "Cube(x)", "1.0").run(&line).success().stdout("w: of 8 floats, 8 right\n");
            elementwise(ty, "Cube(x)", factor).run(&line).code(1).stderr(contains("E0878"));
        }
    }
}

#[test]
fn rounding_inside_the_kernel_is_no_fault() {
    let cases = [
        ("f32", "(x + 1000.0) - 1000.0 + x * x"),
        ("f32", "sin(100.0 * x) + exp(20.0 * x)"),
        ("f32", "x * x + 1000.0"),
        ("f64", "sin(f32(x))"),
        ("f32", "f16(x) * f16(x)"),
    ];
    for (ty, value) in cases {
        elementwise(ty, value, "1.0").run(&check("random:32", 32)).success();
    }
}

#[test]
fn a_failure_names_the_float_and_both_values() {
    let source = format!(
        "{HEADER} struct Item {{ count: u32, color: vec3[f32] }}
        [auto_binding] external {{ w: storage[dyn_array[Item], readonly], y: storage[dyn_array[f32]] }}
        [entry(compute), workgroup(2)] fn Main({ID}, gain: vec2[f32]) {{
            let color = w[id.x].color;
            let green = color.y + f32(id.x) * stopGradient(color.y);
            y[id.x] = gain.x * color.x + gain.y * green * f32(w[id.x].count);
        }}"
    );
    let items = r#"[{"count":1,"color":[1,2,3]},{"count":5,"color":[4,5,6]}]"#;
    let line = format!(
        "krun a.nzsl --check-gradient --bind 'w={items}' --bind gain=[2,3] --bind y=zeros:2 --bind y_grad=[1,1]"
    );
    let folder = Folder::with("a.nzsl", &source);
    folder
        .run(&format!("{line} --wrt gain,w"))
        .code(1)
        .stdout(
            "gain: of 2 floats, 2 right\nw: of 6 floats, 3 right, 2 without effect, 1 wrong (w[1].color.y)\n",
        )
        .stderr(contains("with respect to `w[1].color.y` is 15.0, and central differences give 30.0"));
    folder.run(&format!("{line} --wrt gain,w --tolerance 0.6")).success();
}

#[test]
fn kinks_are_skipped_and_do_not_pass_by_themselves() {
    let folder = elementwise("f32", "max(x, 0.0)", "1.0");
    let tally = "w: of 3 floats, 1 right, 1 skipped at a kink (w[1]), 1 without effect\n";
    folder.run(&check("[2,0,-2]", 3)).success().stdout(tally);
    folder.run(&check("zeros:3", 3)).code(1).stderr(contains("E0879"));
    folder.run(&check("[-1,-2]", 2)).code(1).stderr(contains("no output moves with it"));
    folder.run(&check("[-inf]", 1)).code(1).stderr(contains("it has no finite value"));
    folder.run(&check("[-inf,1]", 2)).success().stdout("w: of the 1 finite among 2 floats, 1 right\n");
}

#[test]
fn a_derivative_that_is_no_number_is_wrong() {
    let folder = elementwise("f32", "Cube(x)", "sqrt(-x)");
    folder.run(&check("[2]", 1)).code(1).stderr(contains("`w[0]` is NaN"));
}

#[test]
fn directions_cover_what_a_sample_leaves_out() {
    let line = check("random:200", 200).replace("gradient", "gradient=4");
    let tally = "w: of a sample of 4 among 200 floats, 4 right; of 4 random directions, 4 right\n";
    elementwise("f32", "x * x", "1.0").run(&line).success().stdout(tally);
    let folder = elementwise("f32", "x * x + f32(id.x == 20) * stopGradient(x)", "1.0");
    folder
        .run(&line)
        .code(1)
        .stderr(contains("along a random direction"))
        .stderr(contains("--check-gradient=200"));
    folder.run(&line.replace("=4", "=200")).code(1).stderr(contains("`w[20]`"));
}

#[test]
fn earlier_steps_prepare_a_buffer_that_is_updated_in_place() {
    let source = format!(
        "{HEADER} [auto_binding] external {{ x: storage[dyn_array[f32]], y: storage[dyn_array[f32]] }}
        [entry(compute), workgroup(2)] fn Fill({ID}) {{ x[id.x] = f32(id.x + 1); }}
        [entry(compute), workgroup(2)] fn Main({ID}) {{ y[id.x] = 3.0 * y[id.x] + abs(x[id.x]); }}"
    );
    let folder = Folder::with("a.nzsl", &source);
    let line = "krun a.nzsl --wrt x,y --entry Main --check-gradient --bind x=zeros:2 --bind y=[1,2]";
    for mode in ["reverse", "forward"] {
        let run = folder.run(&format!("{line} --mode {mode} --launch Fill --launch Main"));
        run.success().stdout("x: of 2 floats, 2 right\ny: of 2 floats, 2 right\n");
    }
    for steps in ["--launch Main --launch Fill", "--launch Main --launch Main", "--repeat 2 --launch Main"] {
        folder.refuses(&format!("{line} {steps}"), "needs one launch of `Main`, as the last step");
    }
}

#[test]
fn the_derivative_runs_on_the_device() {
    let line = format!("{} --device vulkan", check("random:8:1..2", 8));
    elementwise("f32", "Cube(x)", "1.0").run(&line).success().stdout("w: of 8 floats, 8 right\n");
    elementwise("f32", "Cube(x)", "2.0").run(&line).code(1).stderr(contains("E0878"));
}

#[test]
fn wrong_requests_are_refused() {
    let (folder, line) = (elementwise("f32", "x", "1.0"), check("[1,2]", 2));
    folder.run("krun a.nzsl --check-gradient").code(2).stderr(contains("--wrt"));
    folder.run(&format!("{line} --show y")).code(2).stderr(contains("cannot be used with"));
    folder.run(&format!("{line} --check-gradient=0")).code(2);
    folder.refuses("krun a.nzsl --wrt w --check-gradient --bind y=zeros:2", "uses `w`");
    folder.refuses(&format!("{line} --bind y_grad=[1]"), "it has 1 floats, and `y` has 2");
    folder.refuses(&format!("{line} --bind y_grad=[1,NaN]"), "a check needs finite weights");
    folder.refuses(&check("[1]", 2), "out of");
}
