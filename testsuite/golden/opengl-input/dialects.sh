# Which API a shader is read for. Only for OpenGL is the depth halved.
# RUN: cd %t; bash "$CHECKOUT/testsuite/golden/opengl-input/dialects.sh" 2>&1
here=$CHECKOUT/testsuite/golden/opengl-input
vertex() { printf '#version %s\n%s\nvoid main() { gl_Position = vec4(%s); }\n' "$1" "$2" "${3:-0}" > a.vert; }
api() { if kiln "$@" --emit wgsl --message-format short | grep -q '0\.5'; then echo OpenGL; else echo Vulkan; fi; }
list() { kiln "$@" --emit json --message-format short | python3 -B "$here/interface.py"; }

echo '- by the version, where both would do'
vertex 330 'layout(location = 0) in vec4 p;' p && api a.vert && api a.vert --lang vulkan
vertex 450 'layout(location = 0) in vec4 p;' p && api a.vert && api a.vert --lang opengl
echo '- by the stage beside it'
printf '#version 450\nuniform vec4 tint;\nout vec4 c;\nvoid main() { c = tint; }\n' > a.frag
api a.vert a.frag
echo '- by what only one has'
vertex 330 '' gl_VertexIndex && api a.vert
vertex '310 es' 'uniform vec4 p;' p && api a.vert
echo "- the message is that of the dialect that gets farther"
vertex 450 'uniform vec4 p;' q && kiln a.vert --emit json --message-format short
vertex 450 'layout(set = 1, binding = 0) uniform A { vec4 a; };
uniform vec4 p;' p && kiln a.vert --emit json --message-format short

echo '- stated places stay, but for a number that an earlier kind has; a block is matched by its type'
vertex 430 'layout(location = 1) in vec4 p; in mat2 m; in float w;
layout(binding = 0) uniform Camera { vec4 eye; } camera;
layout(binding = 0) uniform sampler2D first;
layout(binding = 4) uniform sampler2D maps[2];
layout(location = 7) uniform float gain;
out Surface { vec3 normal; float depth; } given;
layout(location = 1) out vec2 uv;' 'p + camera.eye'
printf '#version 430
uniform Camera { vec4 eye; } view;
in vec2 uv;
in Surface { vec3 normal; float depth; } taken;
out vec4 b, a;
void main() { a = view.eye; b = vec4(uv, taken.depth, 0); }' > a.frag
list a.vert a.frag

echo '- an old desktop version, and a library in a version without compute'
printf '#version 120\nuniform sampler2DShadow map;\nvoid main() { gl_FragColor = shadow2D(map, vec3(0.5)); }' > a.frag
krun a.frag --draw 1x1 --bind 'map=[[0.75]]' --show color
printf '#version 330\nuniform float gain;\nfloat average(float x) { return x * gain; }' | kparse --lang glsl | grep -o 'link_name: "[a-z]*"'

echo '- refusals'
vertex '330 compatibility' '' gl_Vertex && kiln a.vert --emit json --message-format short
vertex 330 'struct S { sampler2D map; float x; }; uniform S a, b;' '(a.x > 0.0 ? a : b).x' && kiln a.vert --emit json --message-format short
vertex 330 'uniform float gain = 2.0;' gain && kiln a.vert --emit json
vertex 305 '' && kiln a.vert --emit json --message-format short
