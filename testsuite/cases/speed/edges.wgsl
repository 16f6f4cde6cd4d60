// Clamped, wrapped and tested neighbours, in a picture that fills neither its last workgroups nor its last boxes.
// src: 19 7 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4
// src: 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13
// src: 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4 10 7 18 20 13 20 18 7 10 4 12 11 1 5 0 9 9 0 5 1 11 12 4
// src: 10 7 18 20 13 20 18 7 10 4 12 11 1 5
// dst: 161 88 148 161 173 276 217 295 326 195 247 206 164 213 100 124 101 14 57 63 101 101 100 190 118 183
// dst: 201 218 326 272 240 276 150 207 171 134 111 67 108 91 72 144 54 101 101 100 190 118 183 201 218 326
// dst: 272 240 276 101 149 160 134 188 80 109 91 72 144 54 101 101 100 190 118 183 201 218 186 142 242 276
// dst: 150 207 171 134 188 80 109 91 72 144 54 101 101 100 190 90 161 193 218 326 272 240 276 150 207 171
// dst: 134 188 80 109 91 72 144 54 66 91 115 174 122 207 199 236 318 284 272 282 176 207 145 128 156 68 117
// dst: 73 26
// launch: main:10,4
// merge: 2,2 3,1 1,4 4,2
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

fn at(x: u32, y: u32) -> u32 {
    return src[2u + y * src[0] + x];
}

@compute @workgroup_size(2, 2)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = vec2u(src[0], src[1]);
    if any(id.xy >= size) { return; }
    var sum = at(u32(max(i32(id.x) - 1, 0)), id.y) + 2u * at(id.x, min(id.y + 1u, size.y - 1u));
    sum += 3u * at((id.x + 1u) % size.x, id.y) + 5u * at(id.x, (id.y + size.y - 1u) % size.y);
    if id.x + 2u < size.x { sum += 7u * at(id.x + 2u, id.y); }
    dst[id.y * size.x + id.x] = sum;
}
