// A resource that only dead code names is neither a parameter nor in the reflection.
// RUN: kiln %s --reflect %t/uses.json --emit ptx | grep '\.param \.'; grep -oE "used|spare" %t/uses.json

@group(0) @binding(0) var<storage, read_write> used: u32;
@group(0) @binding(1) var<storage, read_write> spare: u32;

@compute @workgroup_size(1)
fn main() {
    _ = &spare;
    used = 1;
}
