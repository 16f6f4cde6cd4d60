// WGSL prints with NZSL's formats.
// out: 0: (0.0, 1.5) Probe { at: 7, live: true } [1, 2] {00ff}
// out: 1: (1.0, 1.5) Probe { at: 7, live: false } [1, 2] {0100}

enable kiln_print;

struct Probe { at: u32, live: bool }

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) i: u32) {
    assert(i < 2, "invocation {} is one too many", i);
    print("{}: {} {} {} {{{:04x}}}", i, vec2(f32(i), 1.5), Probe(7, i == 0), array(1, 2), 255 + i);
}
