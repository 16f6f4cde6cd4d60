//! Data files match by name and type.

use assert_cmd::assert::Assert;
use predicates::str::contains;

use crate::Folder;

const SHADER: &str = "
struct Size { width: u32, height: u32 }
struct Tile { weight: f32, size: Size }
@group(0) @binding(0) var<storage> sizes: array<Size>;
@group(0) @binding(1) var<storage> tiles: array<Tile>;
@group(0) @binding(2) var<storage> floats: array<f32>;
@group(0) @binding(3) var<storage> signed: array<i32>;
@group(0) @binding(4) var<storage> unsigned: array<u32>;
@group(0) @binding(5) var<storage> points: array<vec2u>;
@group(0) @binding(6) var image: texture_2d<f32>;
@group(0) @binding(7) var ids: texture_2d<u32>;
@group(0) @binding(8) var<storage> matrices: array<mat2x3f>;
@group(0) @binding(9) var bytes: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(10) var halves: texture_storage_2d<rgba16float, write>;
struct List { count: u32, items: array<u32> }
@group(0) @binding(11) var<storage> list: List;
@compute @workgroup_size(1) fn main() {}";

/// Binds an array to `name`, and shows it. `descr` and `shape` are as in its file's header.
fn bind(name: &str, descr: &str, shape: &str, bytes: &[u8]) -> Assert {
    let folder = Folder::with("a.wgsl", SHADER);
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    folder.write(
        "a.npy",
        [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), bytes].concat(),
    );
    folder.run(&format!("krun a.wgsl --bind {name}=a.npy --show {name}"))
}

fn words(values: &[u32]) -> &[u8] {
    bytemuck::cast_slice(values)
}

fn doubles(values: &[f64]) -> &[u8] {
    bytemuck::cast_slice(values)
}

fn longs(values: &[i64]) -> &[u8] {
    bytemuck::cast_slice(values)
}

#[test]
fn fields_go_by_name() {
    let size = "[{\"width\":2,\"height\":1}]\n";
    bind("sizes", "[('height', '<u4'), ('width', '<u4')]", "(1,)", words(&[1, 2])).stdout(size);
    bind("sizes", "[('height', '<u4'), ('', '|V4'), ('width', '<i8')]", "(1,)", words(&[1, 9, 2, 0]))
        .stdout(size);
    bind("sizes", "[('f0', '<u4'), ('f1', '<u4')]", "(1,)", words(&[2, 1])).stdout(size);
    bind(
        "tiles",
        "[('size', [('height', '<u4'), ('width', '<u4')]), ('weight', '<u4')]",
        "(1,)",
        words(&[1, 2, 3]),
    )
    .stdout("[{\"weight\":3.0,\"size\":{\"width\":2,\"height\":1}}]\n");
    bind("points", "[('y', '<u4'), ('x', '<u4')]", "(1,)", words(&[1, 2])).stdout("[[2,1]]\n");
}

#[test]
fn other_fields_are_refused() {
    bind("sizes", "[('w', '<u4'), ('height', '<u4')]", "(1,)", words(&[1, 2]))
        .code(1)
        .stderr(contains("expected the fields `width` and `height` for struct Size, found `w` and `height`"));
    bind("tiles", "[('weight', '<u4', (2,)), ('size', '<u4')]", "(1,)", words(&[1, 2, 3]))
        .code(1)
        .stderr(contains("in the field `weight`"));
}

#[test]
fn raw_bytes_are_no_numbers() {
    bind("unsigned", "'<V2'", "(2,)", words(&[1])).code(1).stderr(contains("bfloat16"));
    bind("unsigned", "[('a', '<u4'), ('b', '|V4')]", "(1,)", words(&[1, 2]))
        .code(1)
        .stderr(contains("raw bytes"));
}

#[test]
fn numbers_are_converted_where_each_fits() {
    bind("floats", "'<f8'", "(3,)", doubles(&[0.1, -2.0, f64::INFINITY])).stdout("[0.1,-2.0,\"inf\"]\n");
    bind("floats", "'<i8'", "(2,)", longs(&[-3, 1 << 24])).stdout("[-3.0,16777216.0]\n");
    bind("signed", "'<i8'", "(2,)", longs(&[i32::MIN.into(), 7])).stdout("[-2147483648,7]\n");
    bind("signed", "'>i2'", "(1,)", &[0xff, 0xfe]).stdout("[-2]\n");
    bind("unsigned", "'<f8'", "(1,)", doubles(&[4294967295.0])).stdout("[4294967295]\n");
    bind("image", "'<f8'", "(1, 2)", doubles(&[0.25, 3.0])).stdout("[[0.25,3.0]]\n");
    bind("ids", "'<i8'", "(1, 2)", longs(&[1, 300])).stdout("[[1,300]]\n");
}

#[test]
fn a_number_that_does_not_fit_is_shown_with_its_index() {
    for (name, descr, bytes, words) in [
        ("floats", "'<f8'", doubles(&[0.0, 1e39]), "the float64 1e39 does not fit f32"),
        ("floats", "'<i8'", longs(&[0, 16777217]), "the int64 16777217 does not fit f32"),
        ("signed", "'<i8'", longs(&[0, 1 << 31]), "the int64 2147483648 does not fit i32"),
        ("signed", "'<f8'", doubles(&[0.0, 0.5]), "the float64 0.5 does not fit i32"),
        ("signed", "'<f8'", doubles(&[0.0, f64::NAN]), "the float64 NaN does not fit i32"),
        ("ids", "'<i8'", longs(&[0, -1]), "the int64 -1 does not fit u32"),
    ] {
        bind(name, descr, "(1, 2)", bytes).code(1).stderr(contains(format!("at `[0, 1]`, {words}")));
    }
    let folder = Folder::with("a.wgsl", SHADER);
    folder.refuses("krun a.wgsl --bind 'ids=[[1,300]]' --texture ids=r8uint", "300 does not fit r8uint");
}

#[test]
fn other_formats_are_refused_by_name() {
    let folder = Folder::with("a.wgsl", SHADER);
    folder.refuses("krun a.wgsl --bind floats=a.npz", "an .npz is a zip archive");
    folder
        .refuses("krun a.wgsl --bind floats=A.CSV", "A.CSV is not a .npy, .bin, .json or .png file; convert");
    folder.refuses("touch a.dat; krun a.wgsl --bind floats=a.dat", "a.dat is not a .npy");
}

#[test]
fn json_may_be_utf16() {
    let folder = Folder::with("a.wgsl", SHADER);
    folder
        .write("a.json", "\u{feff}[1, 2]\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    folder.run("krun a.wgsl --bind signed=a.json --show signed").stdout("[1,2]\n");
}

#[test]
fn axes_in_another_order_are_refused() {
    let numbers = words(&[1, 2, 3, 4, 5, 6]);
    bind("matrices", "'<u4'", "(1, 2, 3)", numbers).stdout("[[[1.0,2.0,3.0],[4.0,5.0,6.0]]]\n");
    bind("matrices", "'<u4'", "(1, 3, 2)", numbers).code(1).stderr(contains("the last axes [2, 3]"));
    let record = "[('count', '<u4'), ('items', '<u4', (2,))]";
    bind("list", record, "(2,)", numbers).code(1).stderr(contains("expected one record"));
}

#[test]
fn a_texel_that_its_format_would_clamp_is_refused() {
    bind("bytes", "'<i8'", "(1, 1, 4)", longs(&[1, 200, 0, 0]))
        .code(1)
        .stderr(contains("200 does not fit rgba8unorm"));
    bind("halves", "'<f8'", "(1, 1, 4)", doubles(&[0.0, 0.0, 1e6, 0.0]))
        .code(1)
        .stderr(contains("1000000 does not fit rgba16float"));
    bind("halves", "'<f8'", "(1, 1, 4)", doubles(&[2049.5, -1.0, 0.0, 0.0]))
        .stdout("[[[2050.0,-1.0,0.0,0.0]]]\n");
}
