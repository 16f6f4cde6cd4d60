// Conditions on declarations, members, parameters, statements and clauses. Braces under one are no scope.
// args: -D Fast -D Slow=false -D Level=2
// src: 1 2 3
// dst: 2 20 7 300 4 3

struct Input {
    @if(Slow) skipped: u32,
    first: u32,
    @if(Fast && !Unset) second: u32,
    @else second: f32,
}

@group(0) @binding(0) var<storage, read> src: Input;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@if(Slow) const base = 10;
@elif(Level || false) {
    const base = 20;
    @if(true) const extra = 4;
}
@else const base = 30;

fn add(a: u32, @if(Slow) b: f32, @else b: u32) -> u32 { return a + b; }

@compute @workgroup_size(1)
fn main() {
    dst[0] = src.second;
    dst[1] = base;
    @if(Slow) { let sum = missing; } @else { let sum = add(3, 4); }
    dst[2] = sum;
    switch src.first {
        @if(Slow) case 1 { dst[3] = 100; }
        @else case 1 { dst[3] = 300; }
        default {}
    }
    dst[4] = extra;
    loop {
        dst[5]++;
        continuing {
            @if(Slow) break if true;
            @else break if dst[5] > constants::Level;
        }
    }
}
