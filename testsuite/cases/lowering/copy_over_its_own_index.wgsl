// A struct is copied from, or to, the place that its index named before the copy began.
// src: 2 10  0 11  1 12
// dst: 1 12  2 10  0 11
struct Node { next: u32, value: u32 }
@group(0) @binding(0) var<storage> src: array<Node, 3>;
@group(0) @binding(1) var<storage, read_write> dst: array<Node, 3>;

fn start(node: ptr<function, Node>) { *node = src[0]; }

@compute @workgroup_size(1)
fn main() {
    var node: Node;
    start(&node);
    node = src[node.next % 3];
    dst[dst[0].next % 3] = node;
    dst[1] = src[0];
    dst[2] = src[1];
}
