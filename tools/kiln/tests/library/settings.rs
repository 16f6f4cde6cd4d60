//! Typed settings and flags.

use kiln::{
    Bounds, Compiler, DerivativeMode, Emit, GlslVersion, Language, Level, PrintMode, SpirvEnv, Stage,
    WgslDialect,
};

use crate::{Folder, assert_fails, import, lib, width};

const SHADER: &str = r#"[nzsl_version("1.1"), feature(kiln)] module;
option Size: u32 = 1;
struct Corner { [builtin(position)] position: vec4[f32] }
external { [set(0), binding(0)] values: storage[dyn_array[u32]] }
fn Twice(x: u32) -> u32 { return x * 2; }
[entry(compute), workgroup(Size, 1, 1)] fn Fill() { values[values[0]] = Twice(values[1]); print("{}", values[2]); }
[entry(vertex)] fn Place() -> Corner { let corner: Corner; corner.position = vec4[f32](1.0, 2.0, 3.0, 4.0); return corner; }
"#;

fn code(compiler: &Compiler, emit: Emit) -> Vec<u8> {
    compiler.compile_source("shader.nzsl", SHADER, emit).unwrap().code
}

#[test]
fn each_setting_does_what_its_flag_does() {
    let plain = Compiler::new;
    let cases = [
        (plain().level(Level::O0), "-O0", Emit::Spirv),
        (plain().level(Level::O1), "-O1", Emit::Spirv),
        (plain().bounds(Bounds::Unchecked), "--bounds unchecked", Emit::Spirv),
        (plain().print(PrintMode::Off), "--print off", Emit::Spirv),
        (plain().print(PrintMode::Native), "--print native", Emit::Spirv),
        (plain().entry("Fill"), "--entry Fill", Emit::Spirv),
        (plain().spirv_env(SpirvEnv::Vulkan13), "--env vulkan1.3", Emit::Spirv),
        (plain().flip_y(true), "--flip-y", Emit::Spirv),
        (plain().aux_binding(9), "--aux-binding 9", Emit::Spirv),
        (plain().debug_info(true), "-g", Emit::Spirv),
        (plain().define("Size", 8), "-DSize=8", Emit::Spirv),
        (plain().arch("sm_90".parse().unwrap()), "--arch sm_90", Emit::Ptx),
        (plain().stage(Stage::Vertex), "--stage vert", Emit::Hlsl),
    ];
    for (typed, flags, emit) in cases {
        assert!(code(&typed, emit) == code(&plain().flags(flags.split(' ')), emit), "{flags}");
        assert!(code(&typed, emit) != code(&plain(), emit), "{flags}");
    }
    let es = plain().entry("Place").glsl_version(GlslVersion::Es300);
    assert!(code(&es, Emit::Glsl).starts_with(b"#version 300 es"));

    let wide = "@group(0) @binding(0) var<storage, read_write> v: u64; @compute @workgroup_size(1) fn f() { v += 1; }";
    let wgpu = plain().language(Language::Wgsl).wgsl_dialect(WgslDialect::Wgpu);
    assert!(wgpu.compile_source("nameless", wide, Emit::Wgsl).unwrap().text().unwrap().contains("u64"));
}

#[test]
fn derivatives_are_set_as_by_their_flags() {
    let source = "@group(0) @binding(0) var<storage> x: f32; @group(0) @binding(1) var<uniform> a: f32;
        @group(0) @binding(2) var<storage, read_write> y: f32;
        @compute @workgroup_size(1) fn f() { y = a * x; }";
    let wgsl = |compiler: Compiler| {
        compiler.compile_source("f.wgsl", source, Emit::Wgsl).unwrap().text().unwrap().to_owned()
    };
    let typed = wgsl(Compiler::new().differentiate(DerivativeMode::Forward, ["x", "a"]).grad_binding(7));
    assert!(typed.contains("fn f_forward(") && typed.contains("@binding(9)"), "{typed}");
    let flags = ["--mode=forward", "--wrt=x", "--grad-binding=7", "--wrt=a"];
    assert_eq!(wgsl(flags.iter().fold(Compiler::new(), |compiler, flag| compiler.flags([flag]))), typed);
}

#[test]
fn flags_change_only_what_they_name() {
    let typed = Compiler::new().level(Level::O0).bounds(Bounds::Unchecked).flip_y(true).debug_info(true);
    let typed = typed.aux_binding(9).spirv_env(SpirvEnv::Vulkan11).entry("Fill").define("Size", 4);
    let flags = "-O0 --bounds unchecked --flip-y -g --aux-binding 9 --env vulkan1.1 --entry Fill -DSize=4 --print off";
    let at_once = code(&Compiler::new().flags(flags.split(' ')), Emit::Spirv);
    assert!(code(&typed.flags(["--print", "off"]), Emit::Spirv) == at_once);
    let word_by_word = flags.split(' ').fold(Compiler::new(), |compiler, word| compiler.flags([word]));
    assert!(code(&word_by_word, Emit::Spirv) == at_once);
}

#[test]
fn the_later_setting_counts() {
    let size = |compiler: Compiler| width(compiler.compile_source("shader.nzsl", SHADER, Emit::Json));
    assert_eq!(size(Compiler::new().define("Size", 2).flags(["-DSize=3"])), 3);
    assert_eq!(size(Compiler::new().flags(["-DSize=3"]).define("Size", 2)), 2);
    assert_eq!(size(Compiler::new().define("Size", "nonsense").define("Size", 5)), 5);

    let folder = Folder::new();
    let [first, second] = [1, 2].map(|size| folder.write(&format!("{size}.nzsl"), lib(size)));
    let unrelated = folder.write("other.nzsl", "[nzsl_version(\"1.1\")] module Other;");
    let flag = |path: &std::path::Path| ["-M".into(), path.to_owned()];
    assert_eq!(width(import(&Compiler::new().modules(&first).flags(flag(&second)))), 2);
    assert_eq!(width(import(&Compiler::new().flags(flag(&second)).modules(&first))), 1);
    assert_eq!(width(import(&Compiler::new().modules(&first).flags(flag(&unrelated)))), 1);
}

#[test]
fn a_wrong_flag_is_a_diagnostic() {
    let refuses = |compiler: Compiler, words| {
        assert_fails(compiler.compile_source("shader.nzsl", SHADER, Emit::Spirv), "E0015", words);
    };
    refuses(Compiler::new().flags(["--bound"]), "'--bounds'");
    refuses(Compiler::new().flags(["--bounds", "loose"]).flags(["-O1"]), "safe, unchecked");
    refuses(Compiler::new().flags(["--bounds"]), "a value is required");
    refuses(Compiler::new().flags(["--help"]), "unexpected argument '--help'");
    refuses(Compiler::new().flags(["--merge=2"]).flags(["--no-merge-invocations"]), "cannot be used with");
    refuses(Compiler::new().define("", 1), "the name before `=` is missing");
}
