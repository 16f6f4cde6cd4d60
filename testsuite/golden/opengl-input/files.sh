# RUN: cd %t; bash "$CHECKOUT/testsuite/golden/opengl-input/files.sh" 2>&1
echo '- a byte order mark, CRLF, accents and no last newline change nothing'
mkdir 'dé jà'
printf 'uniform vec4 tint; // é' > 'dé jà/tïnt.glsl'
printf '#version 300 es\nprecision highp float;\n#include "tïnt.glsl"\nout vec4 c; /* ü */\nvoid main() { c = tint; }\n' > 'dé jà/a.frag'
printf 'void mainImage(out vec4 c, vec2 p) {\n  c = vec4(iTime);\n} // ñ\n' > 'dé jà/a.glsl'
for file in a.frag a.glsl; do
    flags=(--emit wgsl)
    [[ $file == a.glsl ]] && flags+=(--lang shadertoy)
    { printf '\xef\xbb\xbf'; sed 's/$/\r/' "dé jà/$file" | head -c -2; } > "dé jà/odd-$file"
    kiln "dé jà/$file" "${flags[@]}" > clean.wgsl && kiln "dé jà/odd-$file" "${flags[@]}" | cmp - clean.wgsl && echo same
done
echo '- messages name the file and the line'
printf '\nuniform vec4 tint = 1;' > 'dé jà/tïnt.glsl'
kparse 'dé jà/odd-a.frag' --message-format short

echo '- with several files, --stage is only for one that does not tell its own'
printf '#version 450\nvoid main() { gl_Position = vec4(0); }' | tee a.vert > a.glsl
printf '#version 450\nvoid main() { discard; }' > a.frag
kiln a.vert a.frag --stage vert --emit ir | grep -o 'stage: [A-Za-z]*'
kiln a.glsl a.frag --stage vert --emit ir | grep -o 'stage: [A-Za-z]*'
kiln a.frag --stage vert --emit ir --message-format short

echo '- languages that come in as SPIR-V'
echo 'float4 main() : SV_Target { return 1; }' | tee a.hlsl > a.slang
kiln a.hlsl -o a.wgsl
krun a.slang
echo "OpCapability Shader" > a.spvasm && kparse a.spvasm
glslang -D -V -S frag -e main a.hlsl -o a.spv --quiet && kparse a.spv | grep -o 'stage: [A-Za-z]*'
