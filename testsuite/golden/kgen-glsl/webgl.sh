# WebGL 2 in Chromium draws the interpreter's picture, from the reflection alone, and takes the other tests' 300es.
# RUN: bash %s %t
set -e
for stage in vert frag; do
    kiln readable.nzsl --emit glsl --glsl-version 300es --flip-y --stage $stage -o "$1/lit.$stage" --reflect "$1/lit.$stage.json"
done
others=(names layouts old_versions)
for name in "${others[@]}"; do
    kiln "$name.wgsl" -O0 --emit glsl --glsl-version 300es -o "$1/$name.frag"
    echo '#version 300 es
out vec2 varying_0; void main() { gl_Position = vec4(0); varying_0 = vec2(0); }' > "$1/$name.vert"
done
source=$PWD/readable.nzsl
cd "$1"
positions='[[-1,-1,0.5,1],[6,-2,1,2],[-1,3,0.5,1]]' normals='[[0,0,1],[1,0,1],[0,1,1]]'
light='{"direction":[0,0,-1],"strength":0.375}'
krun "$source" --draw 16x16 --depth-test --cull back --vertex "0=$positions" --vertex "1=$normals" \
    --bind "scene={\"lights\":[$light,$light,$light,$light],\"lightCount\":2}" \
    --bind 'albedo=[[[1,0,0,1],[0,1,0,1]],[[0,0,1,1],[1,1,1,1]]]' --texture albedo=rgba8unorm \
    --save scene=lit.scene.bin --save albedo=lit.albedo.bin --save color=expected.bin
echo "{\"size\":[16,16],\"vertices\":[$positions,$normals],\"indices\":[0,1,2],\"textures\":{\"albedo\":[2,2]}}" > lit.json
node "$CHECKOUT"/testsuite/web/browse.js webgl . lit
python3 -c '
expected, found = (open(name, "rb").read() for name in ("expected.bin", "lit.picture.bin"))
print(len(set(expected)) > 20, max(abs(a - b) for a, b in zip(expected, found, strict=True)) <= 2)'
node "$CHECKOUT"/testsuite/web/browse.js links . "${others[@]}"
