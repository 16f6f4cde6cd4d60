// A value read between two barriers is kept, though another subgroup overwrites its place right after the second.
// src: 7 0 0 0 0 0 0 0
// args: --bind board=zeros:1
// dst: 19910912 0
struct Board { total: u32, cells: array<u32, 32> }

@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<atomic<u32>>;
@group(0) @binding(2) var<storage, read_write> board: Board;
var<workgroup> tile: array<u32, 32>;
var<workgroup> total: u32;

fn fill(thread: u32, value: u32) {
    if thread < 32 {
        tile[thread] = value;
        board.cells[thread] = value;
    }
    if thread == 0 {
        total = value;
        board.total = value;
    }
}

fn wait() {
    storageBarrier();
    workgroupBarrier();
}

fn cell(index: u32) -> u32 {
    return tile[index % 32];
}

// Dependent loads hold all but the first subgroup back, so that it stores before they use a value.
fn is_ready(thread: u32) -> bool {
    var next = 1u;
    if thread >= 32 {
        for (var step = 0u; step < src[0]; step++) { next = src[1 + next % 2]; }
    }
    return next < 2;
}

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    fill(thread, src[0]);
    wait();
    let element = tile[2];
    let whole = total;
    let from_a_call = cell(3);
    let stored_element = board.cells[2];
    let member = board.total;
    wait();
    if is_ready(thread) {
        atomicAdd(&dst[0], element + 10 * whole + 100 * from_a_call + 1000 * stored_element + 10000 * member);
    }
    fill(thread, 0);
    wait();
    atomicAdd(&dst[1], tile[thread % 32] + total + board.cells[thread % 32] + board.total);
}
