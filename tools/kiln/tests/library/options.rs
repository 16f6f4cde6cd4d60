//! What a define can set: before compiling, and in the reflection.

use kiln::{Compiler, Emit, Library};
use serde_json::{Value, json};

use crate::{assert_fails, reflection};

const LIB: &str = r#"[nzsl_version("1.1"), feature(kiln)] module Lib;
option Lights: u32 = 3;
option Gain: f32 = 0.1;
[export] const Size = Lights;
"#;

const MAIN: &str = r#"[nzsl_version("1.1"), feature(kiln)] module;
enum Quality { Low, High }
option Lights: u32 = 3;
import Size from Lib;
option Shadows: bool;
option Detail: Quality = Quality.High;
option Offset: i32 = -2;
option Tint: vec2[f32] = vec2[f32](1.0, f32.Infinity);
option Steps: array[Quality, 2] = array[Quality, 2](Quality.Low, Quality.Low);
option Cascades: u32 = Lights + 1;
[entry(compute), workgroup(Size, 1, 1)] fn Main() {}
"#;

fn compiler() -> Compiler {
    Compiler::new().library(Library::new().source("lib.nzsl", LIB))
}

/// Each option as `[name, kind, type, default]`.
fn listed(compiler: &Compiler, name: &str, source: &str) -> Value {
    let options = compiler.options_of(&compiler.parse_source(name, source).unwrap()).unwrap();
    options.iter().map(|option| json!([option.name, option.kind, option.ty, option.default])).collect()
}

#[test]
fn nzsls_options_are_listed_without_values() {
    let mut expected = json!([
        ["Lights", "option", "u32", 3],
        ["Gain", "option", "f32", 0.1],
        ["Shadows", "option", "bool", null],
        ["Detail", "option", "Quality", "High"],
        ["Offset", "option", "i32", -2],
        ["Tint", "option", "vec2[f32]", "vec2[f32](1.0, f32.Infinity)"],
        ["Steps", "option", "array[Quality, 2]", "array[Quality, 2](Quality.Low, Quality.Low)"],
        ["Cascades", "option", "u32", 4],
    ]);
    assert_eq!(listed(&compiler(), "main.nzsl", MAIN), expected);
    expected[7][3] = 6.into();
    assert_eq!(listed(&compiler().define("Lights", 5), "main.nzsl", MAIN), expected);

    let program = compiler().parse_source("main.nzsl", MAIN).unwrap();
    assert_eq!(compiler().options_of(&program).unwrap()[3].variants, ["Low", "High"]);
    assert_fails(Compiler::new().options_of(&program), "E0210", "`Lib` is not found");
}

#[test]
fn a_default_can_be_given_back_as_a_define() {
    let base = compiler().define("Shadows", true);
    let program = base.parse_source("main.nzsl", MAIN).unwrap();
    let mut spelled_out = base.clone();
    for option in base.options_of(&program).unwrap() {
        if let Some(default) = option.default {
            spelled_out = spelled_out.define(&option.name, default);
        }
    }
    let [plain, defined] = [base, spelled_out].map(|it| it.build(&program, Emit::Spirv).unwrap().reflection);
    assert_eq!(plain, defined);
}

#[test]
fn the_reflection_has_the_values_that_were_used() {
    let compiler = compiler().define("Shadows", 0).define("Gain", 2).define("Detail", "Low");
    let build = |emit| compiler.compile_source("main.nzsl", MAIN, emit).unwrap();
    let options = reflection(&build(Emit::Spirv))["options"].take();
    assert_eq!(options.as_array().unwrap().len(), 8);
    assert_eq!(options[1], json!({ "name": "Gain", "type": "f32", "default": 0.1, "value": 2.0 }));
    assert_eq!(options[2], json!({ "name": "Shadows", "type": "bool", "default": null, "value": false }));
    assert_eq!(
        options[3],
        json!({ "name": "Detail", "type": "Quality", "variants": ["Low", "High"], "default": "High", "value": "Low" })
    );
    for emit in [Emit::Wgsl, Emit::Ptx, Emit::Glsl, Emit::Hlsl, Emit::Msl, Emit::Json] {
        assert_eq!(reflection(&build(emit))["options"], options, "{emit:?}");
    }
    for emit in [Emit::Ir, Emit::BinaryIr] {
        let reread = Compiler::new().compile_source("stored", build(emit).code, Emit::Spirv).unwrap();
        assert_eq!(reflection(&reread)["options"], options, "{emit:?}");
    }
}

#[test]
fn linking_joins_the_options() {
    let other = r#"[nzsl_version("1.1")] module; option Lights: u32 = 3; option Gain: f32 = 0.5;"#;
    let programs = [LIB, other].map(|text| Compiler::new().parse_source("a.nzsl", text).unwrap());
    let linked = reflection(&Compiler::new().build_linked(&programs, Emit::Json).unwrap());
    let values = linked["options"].as_array().unwrap().iter().map(|it| json!([it["name"], it["value"]]));
    assert_eq!(values.collect::<Value>(), json!([["Lights", 3], ["Gain", 0.1], ["Gain", 0.5]]));
}

#[test]
fn the_other_languages_list_theirs() {
    let wgsl =
        "override a = 2u; override b = a * 2; override c: f32; @compute @workgroup_size(b) fn f() { _ = c; }";
    assert_eq!(
        listed(&Compiler::new().define("a", 9), "a.wgsl", wgsl),
        json!([["a", "override", "u32", 2], ["b", "override", "u32", 4], ["c", "override", "f32", null]])
    );
    let wesl = "override n = 8i; @if(Fast) const k = constants::K; @compute @workgroup_size(n) fn f() {}";
    assert_eq!(
        listed(&Compiler::new(), "a.wesl", wesl),
        json!([["Fast", "flag", "bool", false], ["K", "constant", null, null], ["n", "override", "i32", 8]])
    );
    let glsl =
        "#version 450\n#include \"a.h\"\n#ifdef FAST\n#endif\nlayout(local_size_x = 1) in; void main() {}";
    let header =
        Library::new().source("a.h", "layout(constant_id = 0) const float SCALE = 1.5;\n#if FAST\n#endif\n");
    assert_eq!(
        listed(&Compiler::new().library(header), "a.comp", glsl),
        json!([["SCALE", "override", "f32", 1.5], ["FAST", "macro", null, null]])
    );
}
