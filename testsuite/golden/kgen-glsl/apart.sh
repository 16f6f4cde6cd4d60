# Stages that are compiled apart link, though they give one name to different things. Varyings that differ need both files.
# RUN: bash %s %t
set -e
cd "$1"
cat > a.vert <<'END'
#version 450
layout(binding = 0) uniform Settings { mat4 transform; } settings;
layout(binding = 1) uniform sampler3D map;
layout(location = 0) in vec4 normal;
layout(location = 1) out vec3 tint;
void main() { gl_Position = settings.transform * normal; tint = textureLod(map, normal.xyz, 0).rgb; }
END
cat > a.frag <<'END'
#version 450
layout(binding = 2) uniform Settings { float a; layout(offset = 32) float b; } settings;
layout(binding = 3) uniform sampler2D map;
layout(binding = 4) uniform sampler2D normal;
layout(location = 0) in vec2 unread;
layout(location = 1) in vec3 shade;
layout(location = 0) out vec4 tint;
void main() { tint = texture(map, shade.xy) * settings.b + textureOffset(normal, shade.yz, ivec2(1)); }
END
sed 's/in vec3 shade/flat in vec2 shade/; s/shade.yz/shade/' a.frag > b.frag
for version in 330 430 450 300es 310es; do
    for stage in vert frag; do
        flags=(--emit glsl --glsl-version "$version" --stage "$stage")
        kiln "a.$stage" "${flags[@]}" -o "$version.$stage" --reflect "$version.$stage.json"
        kiln a.vert b.frag "${flags[@]}" -o "both_$version.$stage" --reflect "both_$version.$stage.json"
    done
    programs+=("$version.vert+$version.frag" "both_$version.vert+both_$version.frag")
done
gl-check "${programs[@]}"
grep -h varying_ 300es.vert 300es.frag | grep //
