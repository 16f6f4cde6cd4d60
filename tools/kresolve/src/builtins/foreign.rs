//! What NZSL has for the names of GLSL, HLSL, WGSL and CUDA.

/// Each scalar, with its name in C, its prefix in GLSL's vectors and its suffix in WGSL's.
const SCALARS: [(&str, &str, &str, &str); 6] = [
    ("f32", "float", "f32", "f"),
    ("i32", "int", "i", "i"),
    ("u32", "uint", "u", "u"),
    ("f64", "double", "d", "d"),
    ("f16", "half", "f16", "h"),
    ("bool", "bool", "b", "b"),
];

pub fn translate(name: &str) -> Option<String> {
    let function = match name {
        "dFdx" | "dpdx" => "ddx",
        "dFdy" | "dpdy" => "ddy",
        "inversesqrt" => "rsqrt",
        "frac" => "fract",
        "mod" => "a % b",
        "barrier" | "__syncthreads" => "workgroupBarrier",
        "arrayLength" => "array.Size()",
        "texture" | "textureSample" => "sampler.Sample(p)",
        "floatBitsToUint" | "asuint" => "bitcast[u32]",
        "uintBitsToFloat" | "asfloat" => "bitcast[f32]",
        _ => return SCALARS.into_iter().find_map(|spellings| type_of(name, spellings)),
    };
    Some(function.into())
}

fn type_of(name: &str, (scalar, word, prefix, suffix): (&str, &str, &str, &str)) -> Option<String> {
    let shaped = |n: u8| {
        let vectors = [format!("{word}{n}"), format!("{prefix}vec{n}"), format!("vec{n}{suffix}")];
        let matrices = [format!("{word}{n}x{n}"), format!("mat{n}x{n}"), format!("mat{n}x{n}{suffix}")];
        let (stem, _) = [("vec", vectors), ("mat", matrices)]
            .into_iter()
            .find(|(_, all)| all.iter().any(|it| it == name))?;
        Some(format!("{stem}{n}[{scalar}]"))
    };
    if name == word { Some(scalar.into()) } else { (2..=4).find_map(shaped) }
}
