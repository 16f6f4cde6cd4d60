#!/usr/bin/env bash
# The uniformity and alias analyses, which only `--strict` runs. Each line of a group is a module, after `PRELUDE`.
# RUN: ./%s explain failures
# RUN: ./%s judge refused
# RUN: ./%s judge filtered
# RUN: ./%s judge taken
# RUN: ./%s lenient failures refused filtered taken
# RUN: ./%s large

PRELUDE='enable subgroups; var<private> n: i32; var<workgroup> w: array<i32, 4>; var<workgroup> count: atomic<i32>;
@group(0) @binding(0) var<uniform> u: i32; @group(0) @binding(1) var<storage, read_write> data: array<i32>;
@group(0) @binding(2) var image: texture_storage_2d<r32sint, read_write>; fn sync() { workgroupBarrier(); }'

# Each kind of message and of note.
failures() {
    cat <<'END'
@compute @workgroup_size(8) fn f(@builtin(local_invocation_index) i: u32) { if i > 0 { sync(); storageBarrier(); } }
fn f() { var x = 0; if n > 0 { x = 1; } if x > 0 { _ = dpdx(1.0); } }
fn g(x: i32) { if x > 0 { sync(); } } fn h(y: i32) { g(y + 1); } fn f() { h(data[0]); }
fn g(p: ptr<function, i32>) { if *p > 0 { sync(); } *p = 0; } fn f() { var x = n; g(&x); }
fn g(p: ptr<function, i32>) { *p = w[0]; } fn f() { var x = 0; g(&x); if x > 0 { storageBarrier(); } }
fn g() -> i32 { return textureLoad(image, vec2(0)).x; } fn f() { _ = g() > 0 && dpdx(1.0) > 0; }
fn f() { if n > 0 { return; } if u > 0 { storageBarrier(); } textureBarrier(); }
fn f() { _ = workgroupUniformLoad(&w[n]); }
fn f() { if subgroupElect() { _ = subgroupAdd(1); } }
fn f() { _ = subgroupShuffleXor(1, u32(n)); }
fn f() { var x = n; x++; x++; x++; x++; x++; x++; if x > 0 { storageBarrier(); } }
@diagnostic(warning, derivative_uniformity) fn f() { if n > 0 { _ = dpdx(1.0); } }
fn g(p: ptr<function, i32>, q: ptr<function, i32>) { *p = *q; } fn f() { var x = array(1, 2); g(&x[0], &x[1]); }
fn h() -> i32 { return n; } fn g(p: ptr<private, i32>) { *p = h(); } fn f() { let p = &n; g(p); }
fn g(p: ptr<workgroup, atomic<i32>>) { atomicAdd(&count, atomicLoad(p)); } fn f() { g(&count); }
END
}

refused() {
    cat <<'END'
fn f() { loop { sync(); if n > 0 { break; } } }
fn f() { loop { if n > 0 { continue; } continuing { sync(); break if true; } } }
fn f() { loop { if u > 0 { return; } continuing { break if n > 0; } } sync(); }
fn f() { var x = 0; for (var i = 0; i < u; i++) { if x > 0 { sync(); } x = n; } }
fn f() { var x = 0; loop { var y = n; if u > 0 { continue; } y = 0; continuing { x = y; break if u > 1; } } if x > 0 { sync(); } }
fn f() { var x = n; switch u { case 0 { if u > 1 { break; } x = 0; } default { x = 1; } } if x > 0 { sync(); } }
fn f() { var v = vec3(n); v.xy = vec2(0); if v.x > 0 { sync(); } }
fn f() { var a = array(1, 2); var i = n; let p = &a[i]; i = 0; if *p > 0 { sync(); } }
fn g(p: ptr<function, i32>) { *p = 0; } fn f() { var a = array(n, n); g(&a[0]); if a[1] > 0 { sync(); } }
fn g(p: ptr<function, i32>) -> bool { *p = 0; return true; } fn f() { var x = n; _ = u > 0 && g(&x); if x > 0 { sync(); } }
fn g(p: ptr<workgroup, i32>) { _ = workgroupUniformLoad(p); } fn f() { g(&w[n]); }
fn f() { if atomicLoad(&count) > 0 { sync(); } }
fn f() { if subgroupAdd(1) > 0 { sync(); } }
@fragment fn f(@builtin(subgroup_size) size: u32) { if size > 4 { _ = dpdx(1.0); } }
struct In { @builtin(workgroup_id) a: vec3u, @builtin(local_invocation_id) b: vec3u } @compute @workgroup_size(8) fn f(i: In) { if i.a.x > 0 { sync(); } }
fn g(p: ptr<private, i32>) { n = *p; } fn h(p: ptr<private, i32>) { g(p); } fn f() { return; h(&n); }
END
}

# The filter that counts is the nearest to the built-in function. A barrier has none.
filtered() {
    cat <<'END'
diagnostic(off, derivative_uniformity); fn f() { if n > 0 { _ = dpdx(1.0); } }
diagnostic(off, derivative_uniformity); fn f() { if n > 0 @diagnostic(error, derivative_uniformity) { _ = dpdx(1.0); } }
diagnostic(off, derivative_uniformity); fn f() { if n > 0 { sync(); } }
diagnostic(off, derivative_uniformity); fn f() { if n > 0 { _ = subgroupAdd(1); } }
diagnostic(info, subgroup_uniformity); fn f() { if n > 0 { _ = subgroupAdd(1); } }
@diagnostic(off, derivative_uniformity) fn g() { _ = dpdx(1.0); } fn f() { if n > 0 { g(); } }
fn g() { _ = dpdx(1.0); } @diagnostic(off, derivative_uniformity) fn f() { if n > 0 { g(); } }
fn f() { @diagnostic(off, derivative_uniformity) while dpdx(1.0) > 0 {} }
fn f() { while dpdx(1.0) > 0 @diagnostic(off, derivative_uniformity) {} }
fn f() { loop @diagnostic(off, derivative_uniformity) { continuing { break if dpdx(1.0) > 0; } } }
@diagnostic(warning, derivative_uniformity) fn f() { if n > 0 { _ = dpdx(1.0); _ = subgroupAdd(1); } }
END
}

taken() {
    cat <<'END'
fn f() { if n > 0 { discard; } switch n { default { break; } } loop { if n > 0 { break; } } _ = dpdx(1.0); }
fn f() { loop { sync(); if n > 0 { break; } return; } }
fn f() { return; if n > 0 { sync(); } }
fn f() { var x = n; if u > 0 { x = 1; } else { x = 2; } if x > 0 { sync(); } }
fn f() { var x = 0; while u > 0 { if x > 0 { sync(); } if u > 1 { continue; } x = n; break; } }
fn f() { var v = vec2(n); v.yx = vec2(0); if v.x > 0 { sync(); } }
fn f() { var a = array(1, 2); var i = 0; let p = &a[i]; i = n; if *p > 0 { sync(); } }
fn g(p: ptr<function, i32>) { *p = 0; } fn f() { var x = n; g(&x); if x > 0 { sync(); } }
fn g(x: i32, y: i32) -> i32 { return x; } fn f() { if g(u, n) > 0 { sync(); } }
fn f() { if workgroupUniformLoad(&w[u]) > 0 && arrayLength(&data) > textureDimensions(image).x { sync(); } }
@compute @workgroup_size(8) fn f(@builtin(subgroup_id) id: u32) { if subgroupMax(id) > 0 { _ = subgroupAdd(1); } }
fn g(p: ptr<function, i32>, q: ptr<function, i32>) -> i32 { return *p + *q; } fn f() { var x = 0; _ = g(&x, &x); }
fn g(p: ptr<function, i32>, q: ptr<function, i32>) { *p = 1; } fn f() { var x = 0; g(&x, &x); }
fn g(p: ptr<storage, i32, read_write>) { *p = i32(arrayLength(&data)); } fn f() { g(&data[0]); }
END
}

# Parses a line. Its directive, if it has one, must come before the prelude.
parse() {
    local line=$1 directive=
    shift
    [[ $line == diagnostic* ]] && directive="${line%%;*};"
    printf '%s\n' "$directive$PRELUDE" "${line#"$directive"}" |
        { kparse --lang wgsl --message-format short "$@" >/dev/null; } 2>&1
}

explain() {
    "$1" | while read -r line; do
        echo "$line"
        parse "$line" --strict || true
    done
}

judge() {
    "$1" | while read -r line; do
        codes=$(parse "$line" --strict | grep -o '\[[EW][0-9]*\]' | tr -d '\n')
        echo "${codes:-taken} $line"
    done
}

# Prints nothing if all are taken without `--strict`.
lenient() {
    for group in "$@"; do "$group"; done | while read -r line; do
        parse "$line" || echo "refused: $line"
    done
}

# Many variables among many exits, and a long chain of calls: neither may take quadratic time.
large() {
    {
        echo 'var<private> n: i32; fn g0() { workgroupBarrier(); }'
        seq 3000 | awk '{ print "fn g" $1 "() { g" $1 - 1 "(); }" }'
        echo 'fn f(u: i32) {'
        seq 3000 | awk '{ print "var x" $1 " = 0;" }'
        echo 'loop {'
        seq 2999 | awk '{ print "x" $1 " = x" $1 + 1 "; if u > " $1 " { break; }" }'
        echo 'x3000 = n; } if x1 > 0 { g3000(); } }'
    } | kparse --strict --lang wgsl --message-format short
}

"$@"
