# What is past a limit of SPIR-V's own is refused, not written wrongly.
# RUN: bash %s members | kparse --lang wgsl | kgen-spirv -o %t/out.spv 2>&1 | grep '^error'
# RUN: bash %s table | kparse --lang wgsl | kgen-spirv -o %t/out.spv 2>&1 | grep '^error'
# RUN: bash %s doubling | kparse --lang wgsl | kgen-spirv -o %t/out.spv 2>&1 | grep '^error'
case $1 in
members)
    echo "struct T { $(seq -f 'm%g: u32,' 16384) }"
    body='out.m1 = 1u;' ;;
table)
    echo "alias T = u32; const table = array<u32, 70000>($(seq -f '%gu,' 70000));"
    body='out = table[out];' ;;
doubling)
    echo 'struct S0 { a: u32 }'
    for level in $(seq 20); do echo "struct S$level { a: S$((level - 1)), b: S$((level - 1)) }"; done
    echo 'alias T = S20;'
    body='out.a = out.b; out.b = out.a;' ;;
esac
echo "@group(0) @binding(0) var<storage, read_write> out: T; @compute @workgroup_size(1) fn main() { $body }"
