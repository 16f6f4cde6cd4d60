//! Respells what naga's HLSL has for wgpu and DXC alone, so that any host can bind it and glslang can read it.
//! naga writes a declaration or a statement a line, and its own names never clash with the source's.

/// A longer array of zeros stays a cast.
const MAX_LISTED: usize = 4096;

const SAMPLER_HEAPS: [&str; 3] = [
    "SamplerState nagaSamplerHeap[",
    "SamplerComparisonState nagaComparisonSamplerHeap[",
    "StructuredBuffer<uint> nagaGroup",
];

pub fn respell(text: &str) -> String {
    let lines = text.lines().filter(|line| !SAMPLER_HEAPS.iter().any(|start| line.starts_with(start)));
    let respelled = |line| bind_sampler(line).or_else(|| list_zeros(line)).or_else(|| list_elements(line));
    lines.map(|line| respelled(line).unwrap_or_else(|| line.into()) + "\n").collect()
}

/// naga takes every sampler from a heap, through a buffer of indices. It gets a register instead:
///
/// ```text
/// static const SamplerState s = nagaSamplerHeap[nagaGroup1SamplerIndexArray[100]];
/// SamplerState s : register(s100, space1);
/// ```
fn bind_sampler(line: &str) -> Option<String> {
    let (declaration, lookup) = line.strip_prefix("static const ")?.split_once(" = naga")?;
    let (set, register) = lookup.split_once("SamplerHeap[nagaGroup")?.1.split_once("SamplerIndexArray[")?;
    Some(format!("{declaration} : register(s{}, space{set});", register.strip_suffix("]];")?))
}

/// glslang casts no scalar to an array:
///
/// ```text
/// float a[2] = (float[2])0;       float a[2] = {(float)0, (float)0};
/// return (float[2])0;             { float _zeros[2] = {(float)0, (float)0}; return _zeros; }
/// ```
fn list_zeros(line: &str) -> Option<String> {
    let (start, cast) = line.strip_suffix("])0;")?.rsplit_once('(')?;
    let (element, lengths) = cast.split_once('[')?;
    let counts: Vec<usize> = lengths.split("][").map(|count| count.parse().ok()).collect::<Option<_>>()?;
    counts
        .iter()
        .try_fold(1, |all: usize, &count| all.checked_mul(count))
        .filter(|&all| all <= MAX_LISTED)?;
    let list = counts
        .iter()
        .rfold(format!("({element})0"), |part, &count| format!("{{{}}}", vec![part; count].join(", ")));
    let statement = start.trim_start();
    let indent = &start[..start.len() - statement.len()];
    Some(if statement.trim_start_matches("static ").starts_with(&format!("{element} ")) {
        format!("{start}{list};")
    } else {
        format!("{indent}{{ {element} _zeros[{lengths}] = {list}; {statement}_zeros; }}")
    })
}

/// glslang takes a call outside any function for one by the function before:
///
/// ```text
/// static const float a[2] = Constructarray2_float_(1.0, 2.0);       static const float a[2] = {1.0, 2.0};
/// ```
fn list_elements(line: &str) -> Option<String> {
    line.strip_prefix("static ")?;
    let (mut text, mut closers) = (String::new(), Vec::new());
    for piece in line.split_inclusive(['(', ')']) {
        let call = piece.strip_suffix('(');
        match (call.and_then(|call| call.split_once("Constructarray")), piece.strip_suffix(')')) {
            (Some((before, _)), _) => {
                text.extend([before, "{"]);
                closers.push("}");
            }
            (_, Some(before)) => text.extend([before, closers.pop()?]),
            _ => {
                text += piece;
                closers.extend(call.map(|_| ")"));
            }
        }
    }
    Some(text)
}
