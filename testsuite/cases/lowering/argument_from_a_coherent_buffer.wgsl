// A struct and an array go to a function straight from a buffer through which invocations talk.
// dst: 1 2 3 4  10 20 30 40  100 10
struct Pair { x: u32, y: u32 }
struct Record { pair: Pair, list: array<u32, 2> }
struct Board { records: array<Record, 2>, totals: array<u32, 2> }
@group(0) @binding(1) var<storage, read_write> dst: Board;

fn total(pair: Pair, list: array<u32, 2>) -> u32 { return pair.x + pair.y + list[0] + list[1]; }

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) me: u32) {
    let unit = 1 + 9 * me;
    dst.records[me] = Record(Pair(unit, 2 * unit), array(3 * unit, 4 * unit));
    storageBarrier();
    dst.totals[me] = total(dst.records[1 - me].pair, dst.records[1 - me].list);
}
