// Dawn takes each of these modules. With --pipelines the judge also finds a wrong reflection, and stages that disagree.
// RUN: kiln %s -o %t/a.wgsl --reflect %t/a.json && cd %t && tint-check --pipelines a.wgsl
// RUN: cd %t && for edit in 's/"ReadWrite"/"Read"/' 's/"binding": *3/"binding": 4/' 's/"bgra8unorm-storage"//'; do cp a.wgsl b.wgsl; sed "$edit" a.json > b.json; tint-check b.wgsl; tint-check --pipelines b.wgsl | sed 's/ - While.*//'; done
// RUN: kiln %s --entry place -o %t/v.wgsl --reflect %t/v.json && kiln %s --entry shade -o %t/f.wgsl --reflect %t/f.json && cd %t && tint-check --pipelines v.wgsl f.wgsl v.wgsl+f.wgsl
// RUN: cd %t && sed -i 's/@location(2)/@location(1)/' v.wgsl && tint-check v.wgsl && tint-check --pipelines v.wgsl+f.wgsl | sed 's/ - While.*//'

@group(0) @binding(3) var<storage, read_write> counts: array<u32>;
@group(1) @binding(0) var picture: texture_storage_2d<bgra8unorm, write>;

@compute @workgroup_size(1)
fn count() {
    counts[0] += 1;
    textureStore(picture, vec2(0), vec4(1.0));
}

struct Between {
    @builtin(position) position: vec4f,
    @location(2) tint: vec4f,
}

@vertex
fn place(@location(0) corner: vec4f) -> Between {
    return Between(corner, corner);
}

@fragment
fn shade(input: Between) -> @location(0) vec4f {
    return input.tint;
}
