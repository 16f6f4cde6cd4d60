// A device tests an offset of 32 bits, which for this index wraps around to the first element.
// RUN: krun %s --device vulkan --robust-buffers --bind 'words=[1073741824,5,6]' --show words

@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let stray = words[0];
    words[stray + 1] = 99;
    words[2] = words[stray];
}
