// A guard is written where an operand may reach an edge, and nowhere else.
// RUN: kparse %s | kopt -O0 --entry guarded | kgen-spirv --asm | grep -oE 'UM(in|ax)|Op(Select |BitwiseAnd|ULessThan|S(Rem|Mod|Div)|UMod)' | sort | uniq -c
// RUN: kparse %s | kopt -O0 --entry known | kgen-spirv --asm | grep -oE 'UM(in|ax)|Op(Select |BitwiseAnd|ULessThan|S(Rem|Mod|Div)|UMod)' | sort | uniq -c
// RUN: kparse %s | kopt -O0 --entry guarded | kgen-spirv --asm --bounds unchecked | grep -oE 'UM(in|ax)|OpArrayLength'
// RUN: kparse %s | kopt -O0 --entry guarded | kgen-spirv --asm --robust-buffers | grep -oE 'OpULessThan|OpArrayLength'

struct Data { count: u32, signed: i32, table: array<u32, 64>, rest: array<u32> }
@group(0) @binding(0) var<storage, read_write> data: Data;

@compute @workgroup_size(64)
fn guarded(@builtin(local_invocation_index) thread: u32) {
    data.table[data.count] = (thread << data.count) / data.count;
    data.rest[thread] = u32(i32(thread) % data.signed);
}

@compute @workgroup_size(64)
fn known(@builtin(local_invocation_index) thread: u32) {
    data.table[thread] = (data.count << (thread / 3u)) / (thread + 1u);
    if thread < arrayLength(&data.rest) {
        data.rest[thread] = u32(i32(thread) % 7);
    }
}
