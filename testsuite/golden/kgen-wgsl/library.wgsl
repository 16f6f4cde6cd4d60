// Without an entry point: the exports that WGSL can declare. naga needs the return after `find`'s loop.
// RUN: kparse %s | kgen-wgsl --validate | tee %t/a.wgsl && cd %t && tint-check a.wgsl | tail -1
override scale = 2u;
override limit = scale * scale + 1u;

fn find(start: u32) -> u32 {
    var at = start;
    loop {
        at *= scale;
        if at > limit { return at; }
    }
}

fn clear(cell: ptr<workgroup, u32>) {
    *cell = 0u;
}
