// What a language lacks is named, with its place. The other language may have it.
// RUN: for entry in doubles counter wide tall; do for language in hlsl msl; do kiln %s --entry $entry --emit $language --message-format short > /dev/null; done; done
// RUN: sed 's|/[*]gap[*]/|@size(2000000)|' %s | kiln --lang wgsl --entry tall --emit hlsl --message-format short
// RUN: { echo '@group(0) @binding(0) var<storage, read_write> n: u32; @compute @workgroup_size(1) fn deep() {'; yes 'if n > 1 { n--;' | head -250; yes '} n++;' | head -250; echo '}'; } | kiln --lang wgsl -O0 --emit msl --message-format short
enable wgpu_f64;

struct Data { /*gap*/ word: u32, real: f32 }

@group(0) @binding(0) var<storage, read_write> data: Data;
@group(0) @binding(1) var<storage, read_write> total: atomic<u64>;

@compute @workgroup_size(1)
fn doubles() {
    data.real = f32(f64(data.word) * 2.1);
}

@compute @workgroup_size(1)
fn counter() {
    atomicAdd(&total, 1);
}

@compute @workgroup_size(64, 32)
fn wide() {
    data.word = 1;
}

@compute @workgroup_size(1, 1, 128)
fn tall() {
    data.word = 2;
}
