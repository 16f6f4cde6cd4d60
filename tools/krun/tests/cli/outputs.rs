//! What a run writes, and what it never does.

use crate::Folder;

const SHADER: &str = r#"[nzsl_version("1.1"), feature(kiln)] module;
[auto_binding] external { x: storage[dyn_array[u32]], y: storage[dyn_array[u32]] }
[entry(compute), workgroup(1)] fn main() { print("ran"); y[0] += x[0]; }
"#;

fn folder() -> Folder {
    let folder = Folder::with("a.nzsl", SHADER);
    folder.write("x.json", "[2]");
    folder.write("y.json", "[1]");
    folder
}

const RUN: &str = "krun a.nzsl --bind x=x.json --bind y=y.json";

#[test]
fn a_buffer_may_go_back_to_its_own_file() {
    let folder = folder();
    folder.run(&format!("{RUN} --save y=./y.json && {RUN} --save y=y.json")).success();
    assert_eq!(folder.read("y.json"), "[5]\n");
    folder.run("krun a.nzsl --bind x=x.json --set y=y.json --launch main --save y=y.json").success();
    assert_eq!(folder.read("y.json"), "[7]\n");
}

#[test]
fn a_clash_of_files_is_refused_before_the_run() {
    let folder = folder();
    folder.refuses(&format!("{RUN} --save y=x.json"), "error[E0007]");
    folder.refuses(&format!("ln a.nzsl a.bin; {RUN} --save y=a.bin"), "the input `a.nzsl`");
    folder.refuses(&format!("{RUN} --code x.json --device vulkan --draw 1x1 -o x.json"), "error[E0007]");
    folder.refuses(&format!("{RUN} --save x=new.npy --save y=./new.npy"), "error[E0008]");
    assert_eq!([folder.read("x.json"), folder.read("a.nzsl")], ["[2]", SHADER]);
}

#[test]
fn a_line_that_cannot_be_printed_fails_the_run() {
    let folder = folder();
    folder.refuses(&format!("{RUN} --save y=y.json > /dev/full"), "No space left on device");
    folder.refuses(&format!("{RUN} --device opencl --print native > /dev/full"), "No space left on device");
    assert_eq!(folder.read("y.json"), "[1]");
}

#[test]
fn a_closed_pipe_is_quiet_and_files_are_still_saved() {
    let folder = folder();
    folder.run(&format!("exec 3> >(true); wait $!; {RUN} --show x --save y=y.json >&3")).success().stderr("");
    assert_eq!(folder.read("y.json"), "[3]\n");
}
