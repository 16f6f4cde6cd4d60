# naga stops at 2,047 arguments. Two tables are cut apart and joined again, and later spans stay right.
# RUN: { echo '@group(0) @binding(0) var<storage, read_write> io: array<u32>;'; echo "const odd = array<u32, 5000>($(seq -s, 1 2 9999),);"; echo "fn pair(i: u32) -> u32 { return array<vec2<u32>, 2048>($(seq -f 'vec2(%g, 0)' -s, 2048))[i].x; }"; } > %t/tables.wgsl
# RUN: cd %t; { cat tables.wgsl; echo '@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) { io[i] = odd[io[i]] * 10000u + pair(min(io[i], 2047u)); }'; } > run.wgsl; krun run.wgsl --bind 'io=[0,2046,2047,4999]' --show io
# RUN: cd %t; { cat tables.wgsl; echo 'fn f() { io[0] = odd; }'; } | kparse --lang wgsl
# RUN: echo "const a = array($(seq -s, 2048));" | kparse --lang wgsl 2>&1 | grep -v '|'
