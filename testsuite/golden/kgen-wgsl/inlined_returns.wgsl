// Inlining turns these returns into breaks out of a loop whose end cannot be reached. That end is no return, so
// control flow is uniform again at the barrier.
// RUN: kparse %s | kopt | kgen-wgsl > %t/a.wgsl && cd %t && tint-check a.wgsl && grep -c 'loop\|while' a.wgsl
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

fn settle(index: u32) {
    switch data[index] {
        case 0u: {
            if data[1] == index { return; }
            data[2] = index;
        }
        default: { data[3] = index; }
    }
    if data[4] == index {
        data[5] = index;
        return;
    } else {
        data[6] = index;
        return;
    }
}

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) index: u32) {
    settle(index);
    workgroupBarrier();
}
