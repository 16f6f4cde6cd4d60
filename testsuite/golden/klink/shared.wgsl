// An equal resource or override becomes one, a private variable stays apart, and an open import stays open.
// RUN: klink <(kparse %s) <(kparse library.wgsl) <(kparse exports.nzsl | kresolve) | grep -o '^    (name: "[^"]*"\|link_name: "[^"]*"' | xargs
// RUN: klink <(sed 's/= 1.0/= 2.0/' %s | kparse --lang wgsl) <(kparse library.wgsl)
// RUN: klink <(kparse %s) <(kparse %s)
// RUN: kparse %s -b | klink | kopt -O0 -t | cmp - <(kparse %s)
override gain: f32 = 1.0;
@id(7) override other: u32 = 4;

@group(0) @binding(0) var<storage, read_write> counter: u32;
var<private> own: u32;

@compute @workgroup_size(1)
fn main() {
    counter = own + other + u32(gain);
}
