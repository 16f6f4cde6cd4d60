//! `--array-name`, `--dump-after` and `--explain`.

use predicates::str::contains;

use crate::Folder;

#[test]
fn an_arrays_name_is_no_keyword() {
    let folder = Folder::new();
    let array = |flags: &str| folder.run(&format!("kiln a.wgsl --emit spirv --array {flags}"));
    for flags in
        ["c --array-name int", "c --array-name uint32_t", "rust --array-name fn", "rust --array-name _"]
    {
        array(flags).code(2).stdout("").stderr(contains("reserves"));
    }
    array("c --array-name fn").success().stdout(contains("uint32_t fn["));
    array("rust --array-name int").success().stdout(contains("static int:"));
}

#[test]
fn a_dump_is_the_ir_after_a_pass_of_the_target() {
    let folder = Folder::new();
    folder.write(
        "index.wgsl",
        "@group(0) @binding(0) var<storage, read_write> v: array<u32>;
        @compute @workgroup_size(1) fn main() { v[v[0]] = 1; }",
    );
    let dump = |flags: &str| folder.run(&format!("kiln index.wgsl --emit {flags}"));
    dump("ir | grep -c ArrayLength").stdout("0\n");
    dump("spirv --dump-after guard | kiln --emit ir").success().stdout(contains("ArrayLength"));
    dump("ptx --dump-after nothing").code(2).stderr(contains("lower_print"));
    dump("json --dump-after guard").code(2).stderr(contains("--emit spirv, wgsl or ptx"));
}

#[test]
fn a_code_is_explained() {
    let folder = Folder::new();
    folder.run("kiln --explain e0412").success().stdout(kiln::explain("E0412").unwrap());
    folder.refuses("kiln --explain E9999", "no diagnostic has the code `E9999`");
}
